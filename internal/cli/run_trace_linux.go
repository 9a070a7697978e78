package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"hotbee/internal/view/srctrace"
	"hotbee/internal/view/term"
	"hotbee/internal/workflow/run"
)

func init() { runPlugins = append(runPlugins, addSoftwareTrace) }

func addSoftwareTrace(a *app, cmd *cobra.Command) runPlugin {
	var trace bool
	var view srctrace.SoftwareOptions
	flags := cmd.Flags()
	flags.BoolVar(&trace, "trace", false, "instead of timing, run an instrumented copy once on each input, and show what it executed")
	flags.IntVar(&view.Paths, "paths", 3, "with --trace, show the `N` most taken paths; 0 shows only the counts")
	flags.BoolVar(&view.LinesOnly, "lines-only", false, "with --trace, leave the BPF instructions out of paths")
	flags.BoolVar(&view.Fold, "fold", true, "with --trace, show each loop once, with its count")
	cmd.Example += "\n  sudo hotbee run prog.bpf.c --trace              the lines that ran, in order, with exact counts"
	return runPlugin{
		options: func(options *run.Options) error { return checkSoftwareTrace(cmd, trace, view.Paths, options) },
		instead: func(ctx context.Context, options run.Options) (bool, error) {
			if !trace {
				return false, nil
			}
			result, err := run.Trace(ctx, options)
			if err != nil {
				if cmd.Flag("verbose").Value.String() == "true" {
					a.showVerifierLog(err)
				}
				return true, err
			}
			view.Style, view.JSON = term.StyleOf(a.stdout), cmd.Flag("json").Value.String() == "true"
			return true, srctrace.Software(a.stdout, result, view)
		},
	}
}

func checkSoftwareTrace(cmd *cobra.Command, trace bool, paths int, options *run.Options) error {
	misplaced, why := []string{"paths", "lines-only", "fold"}, "goes with --trace"
	if trace {
		misplaced, why = []string{"watch", "output", "duration", "freq", htmlFlag}, "does not go with --trace, which runs each input once and samples nothing"
	}
	for _, name := range misplaced {
		if cmd.Flags().Changed(name) {
			return usageError(fmt.Errorf("--%s %s", name, why))
		}
	}
	switch {
	case trace && max(len(options.Files), len(options.Programs)) > 1:
		return usageError(errors.New("--trace takes one file and one program"))
	case paths < 0:
		return usageError(errors.New("--paths cannot be negative"))
	}
	return nil
}
