package cli

import (
	"github.com/spf13/cobra"

	"hotbee/internal/analysis/runcost"
	"hotbee/internal/replay"
)

func init() { runPlugins = append(runPlugins, addRunPage) }

// addRunPage writes the page of a single version. Several make a comparison, which is addDiffPage's.
func addRunPage(a *app, cmd *cobra.Command) runPlugin {
	return runPlugin{result: func(recording *replay.Recording, versions []runcost.Version) error {
		if len(versions) != 1 {
			return nil
		}
		return a.exportPage(cmd.Flag(htmlFlag).Value.String(), recording)
	}}
}
