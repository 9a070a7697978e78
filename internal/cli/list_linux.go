package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/eventlist"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
	"hotbee/internal/workflow/listing"
)

type listFlags struct {
	pmu, output              string
	details, json, onlyNames bool
}

func newListCommand(a *app) *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "list [PATTERN...]",
		Short: "List this host's events, or a binary's probes",
		Example: `  sudo hotbee list                         all events of this host
  sudo hotbee list -v 'sched:sched_wak*'   some tracepoints, with their fields
  hotbee list ./app                        a binary's USDT probes, with the types of their arguments
  hotbee list 'uprobe:libc:*alloc'         functions that can be probed`,
		Long: `A pattern is a part of a name, a glob, or a kind: hw, sw, cache, pmu or tracepoint.
A path or usdt:FILE lists a binary's USDT probes, uprobe:FILE its functions, and kprobe:GLOB
the kernel's. Each name is printed as -e takes it.`,
		RunE: func(_ *cobra.Command, args []string) error { return f.run(a, args) },
	}
	flags := cmd.Flags()
	flags.BoolVarP(&f.details, "long-desc", "v", false, "add each event's encoding and fields, and each probe's sites")
	flags.BoolVar(&f.details, "details", false, "the same as -v")
	flags.StringVar(&f.pmu, "unit", "", "only the events of this `PMU`")
	flags.BoolVar(&f.onlyNames, "raw-dump", false, "print only the names, on one line")
	flags.BoolVarP(&f.json, "json", "j", false, "print JSON, with all details")
	flags.StringVarP(&f.output, "output", "o", "-", "write to this `file`")
	declareFiles(cmd, writesResult, "output")
	return cmd
}

func (f *listFlags) run(a *app, patterns []string) error {
	if f.onlyNames && (f.json || f.details) {
		return usageError(errors.New("--raw-dump prints only names, so it goes with neither --json nor -v"))
	}
	list, err := listing.Events(listing.Request{Patterns: patterns, PMU: f.pmu, Details: f.details || f.json})
	if errors.Is(err, listing.ErrPattern) {
		return usageError(err)
	}
	if err != nil {
		return err
	}
	err = a.writeOutput(f.output, func(w io.Writer) error { return f.print(w, list) })
	if f.json {
		return err
	}
	for _, warning := range list.Warnings {
		a.note("warning: " + warning)
	}
	if len(list.Events) == 0 {
		a.note(explainEmptyList(patterns))
	}
	return err
}

func (f *listFlags) print(w io.Writer, list *eventlist.List) error {
	switch {
	case f.json:
		return jsonview.OfferedEvents(w, list)
	case f.onlyNames:
		return text.EventNames(w, list.Events)
	}
	return text.OfferedEvents(w, term.StyleOf(w), list.Events, f.details)
}

func explainEmptyList(patterns []string) string {
	if len(patterns) == 0 {
		return "that PMU names no events"
	}
	return "nothing matches " + strings.Join(patterns, " or ") +
		"; usdt:FILE lists a binary's USDT probes, uprobe:FILE its functions, and 'hotbee doctor' what this host lacks"
}
