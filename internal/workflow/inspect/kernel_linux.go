package inspect

import "hotbee/internal/capture/procfs"

// KernelBuildID is that of the running kernel, or nil.
func KernelBuildID() []byte { return procfs.KernelBuildID() }
