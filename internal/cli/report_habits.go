package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/report"
	"hotbee/internal/base/duration"
	"hotbee/internal/view/text"
)

// formFlags choose among perf's other forms of report's tables.
type formFlags struct {
	inverted, verbose, hierarchy bool
	group, noGroup               bool
	maxStack                     int
	quantum                      string
}

// formFlagNames are those that ask for a table.
var formFlagNames = []string{"inverted", "verbose", "hierarchy", "group", "no-group", "max-stack", "time-quantum"}

func (f *formFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&f.inverted, "inverted", "G", false, "show call graphs that start at the callers: -g caller")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show the paths of shared objects, and where each symbol starts")
	flags.BoolVarP(&f.hierarchy, "hierarchy", "H", false, "nest the rows, with a level for each key")
	flags.BoolVar(&f.group, "group", false, "set the events of a group side by side, or all if there is no group")
	flags.BoolVar(&f.noGroup, "no-group", false, "give each event a table, which is also the default")
	flags.IntVar(&f.maxStack, "max-stack", 0, "use only this many innermost `frames` for children and call graphs")
	flags.StringVar(&f.quantum, "time-quantum", "100ms", "the `span` of time that a row has under the key time")
}

// apply changes what the other flags have chosen.
func (f *formFlags) apply(cmd *cobra.Command, options *report.Options, layout *text.ReportLayout) error {
	asJSON, _ := cmd.Flags().GetBool("json")
	switch {
	case f.maxStack < 0:
		return fmt.Errorf("--max-stack %d: expected a number of frames", f.maxStack)
	case asJSON && (f.hierarchy || f.group):
		return errors.New("--hierarchy and --group arrange text; the JSON has each event's rows, with all their keys")
	case cmd.Flags().Changed("time-quantum") && !report.NeedsOf(options.Keys).Any(report.NeedsTime):
		return errors.New("--time-quantum goes with --sort time")
	}
	if cmd.Flags().Changed("max-stack") {
		options.MaxStack = max(f.maxStack, 1) // a sample is always in its own function
	}
	options.FullPaths = f.verbose
	layout.Addresses = f.verbose
	layout.Hierarchy = f.hierarchy
	_, err := f.timeQuantum()
	return err
}

func (f *formFlags) arrangement() report.Arrangement {
	return report.Arrangement{Groups: f.group && !f.noGroup, Hierarchy: f.hierarchy}
}

// timeQuantum is in nanoseconds, as is a bare number in perf.
func (f *formFlags) timeQuantum() (uint64, error) {
	span, err := duration.Parse(f.quantum, time.Nanosecond)
	if err != nil || span < time.Microsecond {
		return 0, fmt.Errorf("--time-quantum %q: expected a length of time such as 10ms, of 1us or more", f.quantum)
	}
	return uint64(span), nil
}
