//go:build !linux

package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/inventory"
)

func liveCommands(*app) []*cobra.Command { return nil }

func loadedPrograms(string, bool) (*inventory.Programs, error) {
	return nil, usageError(errors.New("only Linux has programs loaded; name a recording with -i"))
}
