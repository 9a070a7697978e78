package cli

import (
	"github.com/spf13/cobra"

	"hotbee/internal/workflow/objects"
	"hotbee/internal/workflow/record"
	"hotbee/internal/workflow/runcounts"
)

func init() { recordPlugins = append(recordPlugins, addTuningFlags) }

func addTuningFlags(_ *app, cmd *cobra.Command) func(*record.Options) error {
	counts := cmd.Flags().Bool("bpf-stats", false, "count the runs of BPF programs, so that 'hotbee diff' can compare the cost per run; makes -F 8000 the default for a command")
	paths := cmd.Flags().StringArray("object", nil, "keep the inlined calls and the source files of the programs from this BPF object `FILE`")
	return func(options *record.Options) error {
		if *counts {
			runcounts.Add(options)
		}
		if len(*paths) == 0 {
			return nil
		}
		set, err := objects.Open(*paths)
		if err == nil {
			options.Extensions = append(options.Extensions, set.Extension())
		}
		return err
	}
}
