package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/script"
	"hotbee/internal/view/text"
)

// shownRecords are the flags that add the kernel's records to the samples.
var shownRecords = []struct {
	flag, what string
	types      []perfdata.RecordType
}{
	{
		"show-bpf-events", "each load and unload of a BPF program",
		[]perfdata.RecordType{perfdata.RecordKsymbol, perfdata.RecordBPFEvent},
	},
	{
		"show-task-events", "forks, execs and exits",
		[]perfdata.RecordType{perfdata.RecordComm, perfdata.RecordFork, perfdata.RecordExit},
	},
	{"show-mmap-events", "mappings", []perfdata.RecordType{perfdata.RecordMmap, perfdata.RecordMmap2}},
	{"show-switch-events", "context switches", []perfdata.RecordType{perfdata.RecordSwitch, perfdata.RecordSwitchCPUWide}},
	{"show-lost-events", "where records were lost", []perfdata.RecordType{perfdata.RecordLost}},
}

type scriptFlags struct {
	input     inputFlags
	selection selectionFlags
	trace     traceViewFlags
	options   script.Options
	fields    []string
	inline    inlineFlags
	header    bool

	dump, sinceFirst, sincePrevious bool
}

func newScriptCommand(a *app) *cobra.Command {
	var f scriptFlags
	cmd := &cobra.Command{
		Use:   "script",
		Short: "Print every event as text, as perf script does",
		Example: `  hotbee script                            each sample with its stack
  hotbee script -F time,ip,sym,srcline -G  the source line of each sample
  hotbee script --show-bpf-events          with the loads and unloads of programs
  hotbee script --src-trace --fold         the C lines of a hardware trace, run by run
  hotbee script --insn-trace               its instructions`,
		Long: `Fields: comm, pid, tid, cpu, misc, time, period, event, prog, trace, addr, data_src, weight,
ip, sym, symoff, dso, srcline, srccode, iregs, uregs, brstack, brstacksym, phys_addr.
From a hardware trace also: insn, insnlen, disasm, flags, callindent.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	f.input.register(cmd)
	f.input.registerDemangling(cmd)
	f.selection.register(cmd)
	f.trace.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.fields, "fields", "F", nil,
		"the `fields` to print, or changes to the default such as +pid,-period")
	flags.BoolVarP(&f.options.HideStacks, "hide-call-graph", "G", false, "print only the sampled instruction")
	flags.IntVar(&f.options.MaxStack, "max-stack", 0, "print at most this many `frames`")
	f.inline.register(cmd, "the default for dwarf stacks")
	flags.BoolVar(&f.options.Nanoseconds, "ns", false, "print times to the nanosecond")
	flags.BoolVar(&f.sinceFirst, "reltime", false, "print times since the first event")
	flags.BoolVar(&f.sincePrevious, "deltatime", false, "print times since the event before")
	flags.BoolVar(&f.options.FullPaths, "full-source-path", false, "give the files of srcline with their folders")
	flags.BoolVarP(&f.dump, "dump-raw-trace", "D", false, "print every record as 'hotbee report -D' does, and stop")
	flags.BoolVar(&f.options.JSON, "json", false, "print one JSON object a line")
	flags.BoolVar(&f.header, "header", false, "first describe the recording")
	for _, shown := range shownRecords {
		flags.Bool(shown.flag, false, "also show "+shown.what)
	}
	return cmd
}

func (f *scriptFlags) run(a *app, cmd *cobra.Command) (err error) {
	options := f.options
	options.Fields, err = f.trace.fields(f.fields)
	if err != nil {
		return usageError(err)
	}
	if options.MaxStack < 0 {
		return usageError(fmt.Errorf("--max-stack %d: expected a number of frames", options.MaxStack))
	}
	options.Times, err = f.times()
	if err != nil {
		return usageError(err)
	}
	if f.dump {
		return f.dumpRecords(a)
	}
	options.Query, err = f.selection.query()
	if err != nil {
		return err
	}
	for _, shown := range shownRecords {
		if wanted, _ := cmd.Flags().GetBool(shown.flag); wanted {
			options.Records = append(options.Records, shown.types...)
		}
	}
	stream := f.openStream(a, &options.Query)
	if stream != nil {
		defer stream.Close()
	}
	set, err := f.open(a, stream)
	if err != nil {
		return err
	}
	defer set.Close()
	return f.print(a, set, options)
}

// openStream returns the input if it is standard input or a FIFO, unless a flag needs to know all of it first.
// It leaves errors to the ordinary way of opening.
func (f *scriptFlags) openStream(a *app, query *replay.Query) io.ReadCloser {
	needsEnd := f.header || query.NeedsEnd() || !f.selection.period.IsAll() || len(f.input.objects) > 0
	if needsEnd || len(f.input.paths) != 1 {
		return nil
	}
	path := f.input.paths[0]
	if path == "-" {
		return io.NopCloser(a.stdin)
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return nil
	}
	fifo, err := os.Open(path)
	if err != nil {
		return nil
	}
	return fifo
}

// open follows a stream, if there is one, as it arrives.
func (f *scriptFlags) open(a *app, stream io.Reader) (*replay.Set, error) {
	if stream == nil {
		return f.input.open(a, &f.selection)
	}
	path := f.input.paths[0]
	options, err := f.input.options(a, path)
	if err != nil {
		return nil, err
	}
	recording, err := replay.Follow(path, stream, options)
	if err != nil {
		return nil, err
	}
	return replay.SetOf(recording), nil
}

func (f *scriptFlags) times() (script.Times, error) {
	switch {
	case f.sinceFirst && f.sincePrevious:
		return 0, errors.New("choose either --reltime or --deltatime")
	case (f.sinceFirst || f.sincePrevious) && (f.options.JSON || f.dump || f.trace.lines):
		return 0, errors.New("--reltime and --deltatime cannot go with --json, -D or --src-trace")
	case f.sinceFirst:
		return script.SinceFirst, nil
	case f.sincePrevious:
		return script.SincePrevious, nil
	}
	return script.Absolute, nil
}

func (f *scriptFlags) dumpRecords(a *app) error {
	recording, err := f.input.openOne(a, "--dump-raw-trace")
	if err != nil {
		return err
	}
	defer recording.Close()
	return dumpRecords(a, recording, f.options.JSON)
}

// print passes over the recordings that lack the chosen programs, unless all do.
func (f *scriptFlags) print(a *app, set *replay.Set, options script.Options) error {
	options.Filter = f.selection.filter
	var noSuchProgram error
	isAnyPrinted := false
	warnings, err := set.Each(options.Query, func(r *replay.Recording, query replay.Query) ([]profile.Notice, error) {
		if err := options.Filter.CheckPrograms(r.Loads()); err != nil && !set.IsSingle() {
			noSuchProgram = err
			return r.Warnings(), nil
		}
		isAnyPrinted = true
		if f.header && !options.JSON {
			if err := text.Header(a.stdout, r); err != nil {
				return nil, err
			}
		}
		options.Query = query
		options.Inline = f.inline.wanted(r.CopiesStacks())
		options.Files = filesOf(replay.SetOf(r))
		return f.trace.write(a, r, options)
	})
	a.warn(warnings)
	if err == nil && !isAnyPrinted {
		return noSuchProgram
	}
	return err
}
