package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"hotbee/internal/view/text"
)

func newEvlistCommand(a *app) *cobra.Command {
	var input inputFlags
	var options text.EventListOptions
	cmd := &cobra.Command{
		Use:   "evlist",
		Short: "List the events of a recording",
		Example: `  hotbee evlist                  their names
  hotbee evlist -v               all their settings
  hotbee evlist --trace-fields   the fields of tracepoints`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if options.Groups && (options.Rates || options.Attrs || options.Fields) {
				return usageError(errors.New("-g cannot go with -F, -v or --trace-fields"))
			}
			recording, err := input.openOne(a, "evlist")
			if err != nil {
				return err
			}
			defer recording.Close()
			return text.EventList(a.stdout, recording, options)
		},
	}
	input.registerOne(cmd, "the recording `file`, or - for standard input")
	flags := cmd.Flags()
	flags.BoolVarP(&options.Rates, "freq", "F", false, "show each event's frequency or period")
	flags.BoolVarP(&options.Groups, "group", "g", false, "show each group on one line")
	flags.BoolVarP(&options.Attrs, "verbose", "v", false, "show all settings of each event")
	flags.BoolVar(&options.Fields, "trace-fields", false, "show the fields of tracepoints")
	return cmd
}
