package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/base/cpulist"
	"hotbee/internal/base/duration"
	"hotbee/internal/base/outfile"
	"hotbee/internal/base/signals"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
	"hotbee/internal/workflow/filtering"
	"hotbee/internal/workflow/stat"
)

type statFlags struct {
	options                   stat.Options
	view                      text.StatOptions
	filters                   *filtering.Request
	events, raw, perfPrograms []string
	cpus, duration, interval  string
	separator, output         string
	json, verbose             bool
	repeat                    int
	habits                    statHabits
	// doubts are warnings about the command line.
	doubts []profile.Notice
}

func newStatCommand(a *app) *cobra.Command {
	f := &statFlags{}
	cmd := &cobra.Command{
		Use:   "stat [flags] [-- COMMAND [ARG...]]",
		Short: "Count events per call of a function, per run of a BPF program, or in all",
		Long: `With --func, reads the counters at each entry and return of a function in an ordinary program,
and shows their distribution. Counts belong to the calling thread alone, and the probes' own cost
is measured and subtracted. A function is FILE:NAME, or NAME alone in the target's own binary.
kernel:NAME is one of the kernel or a module, as is a name that only the kernel has.
NAME may be demangled, a glob or an address.

With --prog, does the same for each run of a BPF program or of one of its functions. Where the
host refuses fentry, it gives run counts and mean times.

With neither, counts a command, processes or CPUs as perf stat does. Events may then be
probes, or be filtered by BPF, as in record.

It ends with the command, the processes, --duration, Ctrl-C or SIGTERM. The exit status is the command's.`,
		Example: `  sudo hotbee stat --func parse -e cycles,instructions -- ./app
  sudo hotbee stat --func libc:malloc -p 1234 --histogram
  sudo hotbee stat --func kernel:vfs_read -- ./app
  sudo hotbee stat --func 'main.*' -I 1000 -- ./server
  sudo hotbee stat --prog xdp_balancer --duration 5s
  sudo hotbee stat -e syscalls:sys_enter_write --filter 'count > 900' -- ./app
  hotbee stat --repeat 5 -- ./app
  hotbee stat -x, -- make`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(args); err != nil {
				return usageError(err)
			}
			if f.verbose {
				f.options.Verbose = a.note
			}
			err := f.run(a, cmd)
			if f.verbose {
				a.showVerifierLog(err)
			}
			return err
		},
	}
	o := &f.options
	flags := cmd.Flags()
	declareWorkload(cmd)
	flags.StringArrayVar(&o.Funcs, "func", nil,
		"count per call of this `FUNCTION`: [FILE:]NAME, a glob or an address; repeats")
	declareFiles(cmd, fileUse{paths: stat.FilesOf}, "func")
	flags.StringSliceVar(&o.Programs, "prog", nil,
		"count per run of this BPF program or function (`NAME|ID`), or its tag or pin; repeats")
	flags.StringSliceVarP(&f.perfPrograms, "bpf-prog", "b", nil, "the same as --prog `NAME|ID`")
	flags.StringArrayVarP(&f.events, "event", "e", nil, "count this `EVENT`, as perf spells it; repeats")
	flags.StringSliceVarP(&f.raw, "raw", "r", nil, "count the hardware event with this hex `CODE`, as -e rCODE does")
	flags.IntVar(&f.repeat, "repeat", 1,
		"run the command `N` times, and print the means and their spread, as perf's -r does")
	flags.BoolVar(&o.ReturnProbes, "return-probes", false,
		"see returns more cheaply, on your word that the target neither switches stacks nor unwinds them; not for Go")
	f.filters = addFilterFlags(cmd)
	flags.BoolVarP(&f.verbose, "verbose", "v", false,
		"show each attempt to open an event, and the verifier's whole log if it rejects a filter")
	flags.BoolVar(&o.UserOnly, "user", false, "count in user mode only, as :u does")
	flags.BoolVar(&o.UserOnly, "all-user", false, "the same as --user")
	flags.IntSliceVarP(&o.Pids, "pid", "p", nil, "count these running processes (`PID,...`)")
	flags.IntSliceVarP(&o.Tids, "tid", "t", nil, "count these running threads (`TID,...`)")
	flags.BoolVarP(&o.AllCPUs, "all-cpus", "a", false, "count every process")
	flags.StringVarP(&f.cpus, "cpu", "C", "", "count every task on these `CPUS`, such as 0,2-3")
	flags.BoolVarP(&o.NoInherit, "no-inherit", "i", false,
		"leave out processes that are started later, and in plain counting threads too")
	flags.StringVar(&f.duration, "duration", "", "stop after this `TIME`, such as 10s or 1m30s")
	flags.StringVarP(&f.interval, "interval-print", "I", "",
		"print the counts of each interval of this `TIME`, in milliseconds or with a unit")
	flags.BoolVar(&o.PerThread, "per-thread", false, "show each thread")
	flags.BoolVar(&f.view.Histogram, "histogram", false, "show how each counter is distributed over the calls")
	flags.IntVar(&f.view.Slowest, "slowest", 3, "show the `N` slowest calls, up to "+strconv.Itoa(counts.SlowestKept))
	flags.StringVarP(&f.separator, "field-separator", "x", "", "print fields with this `SEPARATOR`: -x, gives CSV")
	flags.StringVarP(&f.output, "output", "o", "", "write the result to this `FILE`")
	declareFiles(cmd, writesResult, "output")
	flags.BoolVar(&f.json, "json", false, "print JSON; with -I, a line for each interval and one for the sum")
	f.habits.register(cmd, f)
	return cmd
}

func (f *statFlags) complete(command []string) (err error) {
	o := &f.options
	o.Command = command
	o.Programs = slices.Concat(o.Programs, f.perfPrograms)
	if (f.json || f.habits.perfJSON) && !f.writesFile() {
		o.Stdout = os.Stderr
	}
	f.separator = strings.ReplaceAll(f.separator, `\t`, "\t")
	for _, code := range f.raw {
		digits := strings.TrimPrefix(code, "0x")
		if _, err := strconv.ParseUint(digits, 16, 64); err != nil {
			return fmt.Errorf("-r takes the code of a hardware event in hex, not %q", code)
		}
		f.events = append(f.events, "r"+digits)
		if _, err := strconv.Atoi(code); err == nil && len(f.raw) == 1 && code[0] != '0' && f.repeat == 1 {
			f.doubts = append(f.doubts, profile.Notice{Kind: profile.RawIsNoRepeat, Names: []string{code}})
		}
	}
	o.Events = *f.filters
	o.Events.Events = f.events
	o.CPUs, err = cpulist.Parse(f.cpus)
	if err != nil {
		return fmt.Errorf("-C: %w", err)
	}
	o.Duration, err = parseTimeLimit(f.duration)
	if err != nil {
		return err
	}
	if f.interval != "" {
		o.Interval, err = duration.Parse(f.interval, time.Millisecond)
		if err != nil || o.Interval < time.Millisecond {
			return fmt.Errorf("-I takes a time of 1 ms or more, such as 1000 or 2s, not %q", f.interval)
		}
	}
	if err := f.habits.apply(f); err != nil {
		return err
	}
	return f.check()
}

func (f *statFlags) check() error {
	o := &f.options
	hasFuncs, hasPrograms := len(o.Funcs) > 0, len(o.Programs) > 0
	hasTasks := len(o.Pids)+len(o.Tids) > 0
	hasCPUs := o.AllCPUs || len(o.CPUs) > 0
	switch {
	case hasFuncs && hasPrograms:
		return errors.New("--func and --prog cannot go together")
	case hasPrograms && (hasTasks || len(o.CPUs) > 0):
		return errors.New("--prog counts every run of a program, so it cannot go with -p, -t or -C")
	case hasPrograms && o.UserOnly:
		return errors.New("BPF programs run in the kernel, so --user would count nothing")
	case hasFuncs && len(o.Tids)+len(o.CPUs) > 0:
		return errors.New("--func measures whole processes: use -p, with --per-thread")
	case !hasPrograms && !hasTasks && !hasCPUs && len(o.Command) == 0:
		return errors.New("say what to count: a command after --, -p PID, -a for the whole host, or --prog NAME")
	case hasTasks && hasCPUs:
		return errors.New("-a and -C count every task, so they cannot go with -p or -t")
	case !hasFuncs && !hasPrograms && o.PerThread && !hasTasks:
		return errors.New("--per-thread needs -p, -t, --func or --prog")
	case !hasFuncs && !hasPrograms && f.view.Histogram:
		return errors.New("--histogram needs --func or --prog")
	case f.view.Slowest < 0 || f.view.Slowest > counts.SlowestKept:
		return fmt.Errorf("--slowest takes a number from 0 to %d", counts.SlowestKept)
	case o.ReturnProbes && !hasFuncs:
		return errors.New("--return-probes needs --func")
	case o.ReturnProbes && o.AllCPUs:
		return errors.New("--return-probes would change the stacks of every process, so it cannot go with -a")
	case f.repeat < 1:
		return errors.New("--repeat takes a number of 1 or more; for perf's 0, give a large one and end it with Ctrl-C")
	case f.repeat > 1 && len(o.Command) == 0:
		return errors.New("--repeat needs a command to repeat")
	case f.repeat > 1 && (hasFuncs || hasPrograms || o.PerThread || o.Interval > 0):
		return errors.New("--repeat averages plain counts, so it cannot go with --func, --prog, --per-thread or -I")
	case f.json && f.separator != "":
		return errors.New("--json and -x cannot go together")
	}
	return nil
}

func (f *statFlags) writesFile() bool { return f.output != "" && !isStdout(f.output) }

func (f *statFlags) run(a *app, cmd *cobra.Command) error {
	if f.output == "" || f.output == "-" {
		return f.count(a, cmd, func(result *counts.Result) error { return f.print(a.stdout, result) })
	}
	open := outfile.Open
	if f.habits.appends {
		open = outfile.Append
	}
	file, err := open(f.output, outfile.Shared, perfdata.IsRecording)
	if err != nil {
		return err
	}
	defer file.Close()
	// With intervals, the file appears with the first, so that it can be followed.
	err = f.count(a, cmd, func(result *counts.Result) error {
		if err := f.print(file.File, result); err != nil {
			return err
		}
		return file.Publish()
	})
	return cmp.Or(file.Diverted(), err)
}

func (f *statFlags) count(a *app, cmd *cobra.Command, show func(*counts.Result) error) (err error) {
	ctx, stopSignals := signals.Context(cmd.Context())
	defer stopSignals()
	f.options.OnInterval = show
	a.warn(f.doubts) // at once, since the event that was not meant may well fail
	var result *counts.Result
	if f.repeat > 1 {
		result, err = stat.Repeat(ctx, f.options, f.repeat)
	} else {
		var session *stat.Session
		session, err = stat.Start(ctx, f.options)
		if err != nil {
			return err
		}
		defer session.Close() // after the result, since removing probes can be slow
		if len(f.options.Command) == 0 && f.options.Duration == 0 {
			a.note("counting; Ctrl-C ends it")
		}
		result, err = session.Wait(ctx)
	}
	interrupted := ctx.Err() != nil
	stopSignals()
	if err != nil {
		return err
	}
	if f.json {
		result.Warnings = slices.Concat(f.doubts, result.Warnings)
	}
	if err := show(result); err != nil {
		return err
	}
	if !f.json {
		a.warn(result.Warnings)
	}
	if result.Command == nil || interrupted && result.Command.Status > 128 {
		return nil // Ctrl-C reaches the command too
	}
	return workloadStatus(result.Command.Status)
}

func (f *statFlags) print(out io.Writer, r *counts.Result) error {
	isStreamed := f.options.Interval > 0
	switch {
	case f.json:
		return jsonview.Stat(out, r, f.view.Histogram, isStreamed)
	case isStreamed && !r.IsInterval && (f.separator != "" || r.Mode == counts.Plain):
		return nil // as in perf, the intervals are all
	case f.habits.perfJSON:
		return jsonview.PerfStat(out, r)
	case f.separator != "":
		return text.StatCSV(out, r, f.separator)
	case r.IsInterval:
		return text.StatInterval(out, r, f.view, term.StyleOf(out))
	case isStreamed:
		fmt.Fprintln(out)
	}
	return text.Stat(out, r, f.view, term.StyleOf(out))
}
