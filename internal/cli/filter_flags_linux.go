package cli

import (
	"github.com/spf13/cobra"

	"hotbee/internal/workflow/filtering"
	"hotbee/internal/workflow/record"
)

func init() {
	recordPlugins = append(recordPlugins, func(a *app, cmd *cobra.Command) func(*record.Options) error {
		request := addFilterFlags(a, cmd)
		cmd.Example += `
  sudo hotbee record -e syscalls:sys_enter_write --filter 'count > 900' -- ./app
  sudo hotbee record -e filter.c -- ./app      keep the events for which C code returns true`
		return func(options *record.Options) error {
			request.Notify, request.Compiler.Verbose = options.Notify, options.Verbose
			return filtering.AddTo(options, *request)
		}
	})
}

// addFilterFlags is for commands whose -e, a string array named event, can be filtered.
// Under -v, it also shows the verifier's log when the command fails for a rejection.
func addFilterFlags(a *app, cmd *cobra.Command) *filtering.Request {
	request, flags := &filtering.Request{}, cmd.Flags()
	flags.Func("filter", "keep only the events of the -e before it for which this `EXPRESSION` holds", func(text string) error {
		events, err := flags.GetStringArray("event")
		request.Filters = append(request.Filters, filtering.Expression{Spec: len(events) - 1, Text: text})
		return err
	})
	flags.StringArrayVar(&request.Globals, "set", nil, "set a global of a filter in C, as `NAME=VALUE`; repeats")
	addCompilerFlags(cmd, &request.Compiler)
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if run := cmd.RunE; flags.Changed("verbose") {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				err := run(cmd, args)
				a.showVerifierLog(err)
				return err
			}
		}
	}
	return request
}
