package cli

import (
	"github.com/spf13/cobra"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/workflow/inspect"
)

// liveCommands need a running Linux kernel. liveCommandNames names them for other systems.
func liveCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		newAgentCommand(a),
		newBenchCommand(a),
		newDemoCommand(a),
		newDoctorCommand(a),
		newListCommand(a),
		newMapCommand(a),
		newRecordCommand(a),
		newRunCommand(a),
		newStatCommand(a),
		newTopCommand(a),
	}
}

// loadedPrograms reads the running kernel.
func loadedPrograms(name string, forCode bool) (*inventory.Programs, error) {
	return inspect.Programs(name, forCode)
}

func runningKernelBuildID() []byte { return inspect.KernelBuildID() }
