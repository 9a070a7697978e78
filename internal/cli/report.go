package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/cost"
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
	event     eventFlags
	itrace    itraceFlag
	dump      bool
	table     tableFlags
	inline    inlineFlags

	stdio, tui, json, stats, header, headerOnly bool
}

func newReportCommand(a *app) *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show where the time went",
		Example: `  hotbee report                            which BPF programs cost what, and their hottest lines
  hotbee report --sort prog,helper         the helpers that each program spends its time in
  hotbee report --no-children --sort func  functions with their helpers, inlined ones too
  hotbee report --sort owner,attach        who holds the costly programs, and where they are attached
  hotbee report --prog split -g            one program's call graph
  hotbee report --no-children --sort sym   functions by their own time, as in perf
  hotbee report --sort prev_state          a tracepoint by one of its fields
  hotbee report -i fleet/ --since 1h --sort host,prog
                                           the last hour in a folder of recordings, by host`,
		Long: "Keys: " + strings.Join(report.KeyNames(), ", ") + `.
Under srcline and the keys after it, kernel code that a BPF program called is charged to
that program and to the line that made the call. func is sym as the source has it: inlined
functions have rows too. trace is a tracepoint's output, and each of its fields is a key
too, as FIELD or EVENT.FIELD.`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(a, cmd, args) },
	}
	f.input.register(cmd)
	f.input.registerDemangling(cmd)
	f.table.register(cmd)
	f.selection.register(cmd)
	f.event.register(cmd, "show only", "all")
	f.itrace.register(cmd)
	flags := cmd.Flags()
	f.inline.register(cmd, "the default for dwarf stacks, and under --sort func")
	flags.BoolVar(&f.stdio, "stdio", false, "print text, even on a terminal")
	flags.BoolVar(&f.tui, "tui", false, "browse the recording, which is also the default on a terminal")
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
	// Mistakes are told before the recording is read, but only it knows its tracepoints' fields.
	_, _, err := f.table.parse(cmd, args)
	if _, mayBeField := errors.AsType[*report.UnknownKeyError](err); err != nil && !mayBeField {
		return usageError(err)
	}
	unknownKey := err
	if f.tui && (f.stdio || f.json || f.dump || f.stats || f.header || f.headerOnly || f.table.given(cmd)) {
		return usageError(errors.New("--tui browses by itself, and cannot go with the flags that print text or tables"))
	}
	query, err := f.selection.query()
	if err != nil {
		return err
	}
	for _, flag := range []string{"header", "header-only", "dump-raw-trace", "stats"} {
		if !cmd.Flags().Changed(flag) {
			continue
		}
		if err := f.input.checkIsOne("--" + flag); err != nil {
			return err
		}
		if flag != "header" && f.event.isGiven() {
			return usageError(errors.New("--" + flag + " is about the whole file; leave out -e and --state"))
		}
	}
	set, err := f.input.open(a, &f.selection)
	if err != nil && unknownKey != nil {
		return usageError(errors.Join(err, unknownKey))
	}
	if err != nil {
		return err
	}
	defer set.Close()
	recording := set.First
	f.table.events = recording.Events()
	options, layout, err := f.table.parse(cmd, args)
	if err != nil {
		return usageError(err)
	}
	options.Filter = f.selection.filter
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
		return f.printStats(a, set, query)
	}
	if f.json || f.table.given(cmd) {
		return f.printTables(a, cmd, set, query, options, layout)
	}
	return f.showOverview(a, set, query)
}

func (f *reportFlags) showOverview(a *app, set *replay.Set, query replay.Query) error {
	interactive := !f.stdio && !f.header && tui.Possible(a.stdin, a.stdout)
	query.Stacks = true
	query.Itrace = f.itrace.forReport(a, set.First, true)
	query.UserLines = f.inline.wanted(false)
	query.Fields = report.FieldsOf([]report.Key{report.Trace})
	if interactive {
		return f.browse(a, set, query)
	}
	query.WholeFunctions = true
	query.OnlyNames = true // printOverview says so where it has no lines to show
	p, err := f.overviewProfile(set, query)
	if err != nil {
		return err
	}
	return printOverview(a, p, f.selection.filter)
}

func (f *reportFlags) overviewProfile(set *replay.Set, query replay.Query) (*profile.Profile, error) {
	p, _, err := f.selection.profile(set, query, f.inline)
	if err != nil {
		return nil, err
	}
	return f.event.apply(p)
}

func (f *reportFlags) printStats(a *app, set *replay.Set, query replay.Query) error {
	query.CountOnly = true
	p, err := set.Profile(query)
	if err != nil {
		return err
	}
	if f.json {
		return jsonview.Stats(a.stdout, set.First, p)
	}
	a.warn(p.Warnings)
	return text.Stats(a.stdout, set.First, p)
}

// tableQuery adds to a query what the tables need, and says whether they show inlined frames.
func (f *reportFlags) tableQuery(
	a *app, cmd *cobra.Command, recording *replay.Recording, query *replay.Query, options report.Options,
) (inline bool) {
	needs := report.NeedsOf(options.Keys)
	isTable := f.table.given(cmd)
	charges := !isTable || options.Filter.ChoosesPrograms() || needs.Any(report.NeedsCharge)
	query.Stacks = charges || f.json || options.Children || options.Graph != nil
	query.Itrace = f.itrace.forReport(a, recording, charges || cmd.Flags().Changed("call-graph") || f.table.form.inverted)
	query.Threads = query.Threads || needs.Any(report.NeedsTaskIDs)
	query.CPUs = needs.Any(report.NeedsCPU)
	query.Fields = report.FieldsOf(options.Keys)
	query.WholeFunctions = !needs.Any(report.NeedsAddresses)
	if needs.Any(report.NeedsTime) {
		query.BucketWidth, _ = f.table.form.timeQuantum() // parse has checked it
	}
	// JSON has each program's lines, and only its code says which map a call used.
	query.OnlyNames = !f.json && !slices.Contains(options.Keys, report.Map)

	asInPerf := isTable && options.Children && recording.CopiesStacks()
	inline = f.inline.wanted(asInPerf || needs.Any(report.NeedsInlinedFrames))
	query.UserLines = inline || needs.Any(report.NeedsUserLines)
	return inline
}

func (f *reportFlags) printTables(
	a *app, cmd *cobra.Command, set *replay.Set,
	query replay.Query, options report.Options, layout text.ReportLayout,
) error {
	inline := f.tableQuery(a, cmd, set.First, &query, options)
	p, namesInlined, err := f.selection.profile(set, query, f.inline)
	if err != nil {
		return err
	}
	p, err = f.event.apply(p)
	if err != nil {
		return err
	}
	if f.inline.wanted(inline || namesInlined) {
		p = p.WithInlinedFrames()
	}
	if f.json {
		return jsonview.Report(a.stdout, cost.New(p, p.MainEvent(), options.Filter), options)
	}
	if !slices.ContainsFunc(p.Events, func(e profile.Event) bool { return e.HasStacks }) && len(f.table.fields) == 0 {
		layout.Fields = slices.DeleteFunc(layout.Fields, func(field text.Field) bool { return field == text.FieldChildren })
	}
	// The advice takes a pass over the stacks on one core, as do some steps of the tables.
	advice := make(chan []profile.Notice, 1)
	go func() {
		switch {
		case layout.Quiet:
			advice <- nil
		case query.Stacks && report.ConcernsBPF(p):
			advice <- report.Advice(cost.New(p, p.MainEvent(), options.Filter))
		default:
			advice <- report.Hints(p, p.MainEvent())
		}
	}()
	tables := report.Arrange(p, p.JoinedEvents(), options, f.table.form.arrangement())
	err = text.Report(a.stdout, term.StyleOf(a.stdout), layout, p, tables)
	a.advise(<-advice)
	a.warn(p.Warnings)
	return err
}

// printOverview prints the overview of each event that has samples, and what to make of the first.
func printOverview(a *app, p *profile.Profile, filter profile.Filter) error {
	style := term.StyleOf(a.stdout)
	var advice []profile.Notice
	for i, event := range p.SampledEvents() {
		account := cost.New(p, event, filter)
		if i == 0 {
			advice = append(report.Advice(account), report.WithoutLines(account)...)
		} else {
			fmt.Fprintln(a.stdout)
		}
		if err := printAccount(a, style, account); err != nil {
			return err
		}
	}
	adviceErr := text.Notes(a.stdout, style, "Note", advice)
	warningsErr := text.Notes(a.stderr, term.StyleOf(a.stderr), "Warning", p.Warnings)
	return errors.Join(adviceErr, warningsErr)
}

func printAccount(a *app, style term.Style, account *cost.Account) error {
	if account.Event.HasWaits() {
		return text.WaitsOverview(a.stdout, style, account)
	}
	elsewhere := report.ByOutput(account, text.OverviewRows)
	if elsewhere == nil && !account.HasSampledPrograms() {
		options := report.Options{Keys: []report.Key{report.DSO, report.Symbol}, Filter: account.Filter()}
		elsewhere = new(report.TableOf(account.Profile, account.Event, options))
	}
	return text.Overview(a.stdout, style, account, elsewhere)
}
