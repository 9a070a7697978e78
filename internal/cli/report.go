package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
	"hotbee/internal/view/tui"
)

type reportFlags struct {
	input     inputFlags
	selection selectionFlags
	itrace    itraceFlag
	dump      bool
	table     tableFlags

	stdio, json, stats, header, headerOnly, inline, noInline bool
}

func newReportCommand(a *app) *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show where the time went",
		Example: `  hotbee report                            which BPF programs cost what, and their hottest lines
  hotbee report --sort prog,helper         the helpers that each program spends its time in
  hotbee report --sort owner,attach        who holds the costly programs, and where they are attached
  hotbee report --prog split -g            one program's call graph
  hotbee report --no-children --sort sym   functions by their own time, as in perf`,
		Long: `Keys: comm, pid, tid, cpu, cgroup, dso, sym, srcline, prog, helper, map, owner, attach.
Under srcline and the keys after it, kernel code that a BPF program called is charged to
that program and to the line that made the call.`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(a, cmd, args) },
	}
	f.input.register(cmd)
	f.table.register(cmd)
	f.selection.register(cmd)
	f.itrace.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.inline, "inline", false, "give inlined functions frames of their own (the default for dwarf stacks)")
	flags.BoolVar(&f.noInline, "no-inline", false, "never do that")
	flags.BoolVar(&f.stdio, "stdio", false, "print text, even on a terminal")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	flags.BoolVarP(&f.dump, "dump-raw-trace", "D", false,
		"print every record, and the packets of a hardware trace, and stop")
	flags.BoolVar(&f.stats, "stats", false, "count the records by type, and stop")
	flags.BoolVar(&f.header, "header", false, "first describe the recording")
	flags.BoolVar(&f.headerOnly, "header-only", false,
		"describe the recording, with each BPF program and BTF object, and stop")
	return cmd
}

func (f *reportFlags) run(a *app, cmd *cobra.Command, args []string) error {
	options, layout, err := f.table.parse(cmd, args)
	if err != nil {
		return usageError(err)
	}
	options.Filter = f.selection.filter
	query, err := f.selection.query()
	if err != nil {
		return err
	}
	recording, err := f.input.open(a)
	if err != nil {
		return err
	}
	defer recording.Close()
	if f.headerOnly && f.json {
		return jsonview.Header(a.stdout, recording)
	}
	if f.headerOnly || f.header && !f.json {
		if err := text.Header(a.stdout, recording); err != nil || f.headerOnly {
			a.warn(recording.Warnings())
			return err
		}
	}
	if f.dump {
		return dumpRecords(a, recording, f.json)
	}
	if f.stats {
		return f.printStats(a, recording, query)
	}

	overview := !f.table.given(cmd)
	needs := func(keys ...report.Key) bool {
		return slices.ContainsFunc(options.Keys, func(key report.Key) bool { return slices.Contains(keys, key) })
	}
	attributes := slices.ContainsFunc(options.Keys, report.Key.Attributes)
	query.Stacks = query.Stacks || overview || f.json || options.Children || options.Graph != nil || attributes
	charges := overview || cmd.Flags().Changed("call-graph") || len(options.Filter.Programs) > 0 || attributes
	query.Itrace = f.itrace.forReport(a, recording, charges)
	query.Threads = query.Threads || needs(report.Pid, report.Tid)
	inline := !f.noInline && (f.inline || !overview && query.Stacks && options.Children && recording.CopiesStacks())
	query.CPUs = needs(report.CPU)
	query.UserLines = inline || needs(report.SourceLine)
	keyboard, _ := a.stdin.(io.Writer)
	onTerminal := term.IsTerminal(keyboard) && term.IsTerminal(a.stdout)
	interactive := onTerminal && overview && !f.stdio && !f.json && !f.header
	query.WholeFunctions = !interactive
	p, err := recording.Profile(query)
	if err != nil {
		return err
	}
	if inline {
		p = p.WithInlinedFrames()
	}
	if err := options.Filter.Check(p); err != nil {
		return err
	}
	switch {
	case f.json:
		summary := report.Summarize(p, p.MainEvent(), options.Filter)
		return jsonview.Report(a.stdout, p, options.Keys, report.Tables(p, options), summary, report.Advice(p, summary))
	case interactive:
		return browseReport(a, recording, p, options.Filter)
	case overview:
		return printOverview(a, p, options.Filter)
	}
	return f.printTables(a, p, options, layout, query.Stacks)
}

func (f *reportFlags) printStats(a *app, recording *replay.Recording, query replay.Query) error {
	query.CountOnly = true
	p, err := recording.Profile(query)
	if err != nil {
		return err
	}
	if f.json {
		return jsonview.Stats(a.stdout, recording, p)
	}
	a.warn(p.Warnings)
	return text.Stats(a.stdout, recording, p)
}

func (f *reportFlags) printTables(
	a *app, p *profile.Profile, options report.Options, layout text.ReportLayout, attributed bool,
) error {
	if !slices.ContainsFunc(p.Events, func(e profile.Event) bool { return e.HasStacks }) && len(f.table.fields) == 0 {
		layout.Fields = slices.DeleteFunc(layout.Fields, func(field text.Field) bool { return field == text.FieldChildren })
	}
	err := text.Report(a.stdout, term.StyleOf(a.stdout), layout, p, report.Tables(p, options))
	if attributed && !layout.Quiet && report.ConcernsBPF(p) {
		for _, sentence := range report.Advice(p, report.Summarize(p, p.MainEvent(), options.Filter)) {
			a.note("note: " + term.Clean(sentence))
		}
	}
	a.warn(p.Warnings)
	return err
}

// printOverview prints the overview of each event that has samples, and what to make of it.
func printOverview(a *app, p *profile.Profile, filter profile.Filter) error {
	style := term.StyleOf(a.stdout)
	var elsewhere []report.Table
	var advice []string
	for i := range p.Events {
		event := int32(i)
		if event != p.MainEvent() && p.Events[i].Samples == 0 {
			continue
		}
		overview := report.Summarize(p, event, filter)
		if len(overview.Programs) == 0 && elsewhere == nil {
			elsewhere = report.Tables(p, report.Options{Keys: []report.Key{report.DSO, report.Symbol}, Filter: filter})
		}
		var table *report.Table
		if at := slices.IndexFunc(elsewhere, func(t report.Table) bool { return t.Event == overview.Event }); at >= 0 {
			table = &elsewhere[at]
		}
		if event == p.MainEvent() {
			advice = report.Advice(p, overview)
		} else {
			fmt.Fprintln(a.stdout)
		}
		if err := text.Overview(a.stdout, style, p, overview, table); err != nil {
			return err
		}
	}
	adviceErr := text.Notes(a.stdout, style, "Note", advice)
	warningsErr := text.Notes(a.stderr, term.StyleOf(a.stderr), "Warning", p.Warnings)
	return errors.Join(adviceErr, warningsErr)
}

// browseReport shows a profile that has stacks and exact addresses interactively.
func browseReport(a *app, r *replay.Recording, p *profile.Profile, filter profile.Filter) error {
	if !tui.Possible(a.stdin, a.stdout) || p.Events[p.MainEvent()].Samples == 0 {
		return printOverview(a, p, filter)
	}
	err := tui.Report(context.Background(), a.stdin, a.stdout, tui.Recording{
		Name: r.Name, Profile: p, Filter: filter, Files: annotate.Disk{Open: r.Binary, SymFS: r.SymFS()},
	})
	// The screen is gone now, and these should outlast it.
	a.warn(p.Warnings)
	return err
}
