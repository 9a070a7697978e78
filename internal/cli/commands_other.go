//go:build !linux

package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/replay"
)

func liveCommands(*app) []*cobra.Command { return nil }

func loadedPrograms(string, bool) (*inventory.Programs, error) {
	return nil, usageError(errors.New("only Linux has programs loaded; name a recording with -i"))
}

func (*verifyFlags) verifyObjects(*app, []string) (*replay.Recording, error) {
	return nil, errors.New("only Linux has a verifier; this build reads what 'hotbee verify -o' kept there")
}

func runningKernelBuildID() []byte { return nil }
