package cli

import "hotbee/internal/workflow/inspect"

func init() { loadedPrograms = inspect.Programs }
