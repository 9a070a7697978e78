package cli

import (
	"github.com/spf13/cobra"

	"hotbee/internal/workflow/record"
)

func init() {
	recordPlugins = append(recordPlugins, func(_ *app, cmd *cobra.Command) func(*record.Options) error {
		wanted := cmd.Flags().Bool("all-cgroups", false, "record each sample's cgroup, for 'report --sort cgroup'")
		return func(options *record.Options) error {
			if *wanted {
				options.Extensions = append(options.Extensions, record.Cgroups())
			}
			return nil
		}
	})
}
