package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/base/cpulist"
	"hotbee/internal/base/duration"
	"hotbee/internal/workflow/filtering"
	"hotbee/internal/workflow/objects"
	"hotbee/internal/workflow/record"
	"hotbee/internal/workflow/runcounts"
	"hotbee/internal/workflow/waiting"
)

type recordFlags struct {
	target                          record.Target
	trace                           traceFlags
	sampling                        samplingFlags
	waits                           waitFlags
	filters                         *filtering.Request
	events, objects                 []string
	cpus, frequency, callGraph      string
	pages, output, switchOutput     string
	duration                        string
	period                          uint64
	compression, maxFiles, verbose  int
	quiet, json, failOnLoss, stacks bool
	cgroups, bpfStats               bool
}

func addRecordFlags(cmd *cobra.Command) *recordFlags {
	f := &recordFlags{}
	flags := cmd.Flags()
	declareWorkload(cmd)
	flags.BoolVarP(&f.target.AllCPUs, "all-cpus", "a", false, "sample every task on every CPU")
	flags.StringVarP(&f.cpus, "cpu", "C", "", "sample every task on these `CPUS`, such as 0,2-3")
	flags.IntSliceVarP(&f.target.Pids, "pid", "p", nil, "sample these running processes (`PID,...`)")
	flags.IntSliceVarP(&f.target.Tids, "tid", "t", nil, "sample these running threads (`TID,...`)")
	flags.BoolVarP(&f.target.NoInherit, "no-inherit", "i", false, "leave out threads and processes that are started later")
	flags.BoolVar(&f.target.PerThread, "per-thread", false,
		"use a ring for each thread, not each CPU; implies --no-inherit")
	flags.StringVar(&f.duration, "duration", "", "stop after this `TIME`, such as 10s or 1m30s")
	flags.StringArrayVarP(&f.events, "event", "e", nil,
		"sample this `EVENT`, as perf spells it; repeats (default cycles, or else cpu-clock)")
	flags.StringVarP(&f.frequency, "freq", "F", "", "take this many samples a second (`HZ` or max; default 4000)")
	flags.Uint64VarP(&f.period, "count", "c", 0, "take a sample every `N` events")
	flags.BoolVarP(&f.stacks, "stacks", "g", false, "take stacks, which is the default")
	flags.StringVar(&f.callGraph, "call-graph", "fp",
		"take user stacks by this `METHOD`: fp, dwarf[,BYTES], or none for no stacks at all")
	flags.StringVarP(&f.pages, "mmap-pages", "m", "",
		"give each ring this `SIZE`, in pages or with K, M or G (default 512K); after a comma, a hardware trace's (4M)")
	flags.StringVarP(&f.output, "output", "o", "perf.data", "write to this `FILE`, or to standard output if it is -")
	declareFiles(cmd, writesRecording, "output")
	flags.IntVarP(&f.compression, "compression-level", "z", 0, "compress with zstd, at a `LEVEL` from 1 to 22")
	flags.Lookup("compression-level").NoOptDefVal = "1"
	acceptJoinedLevel(cmd, &f.compression)
	flags.StringVar(&f.switchOutput, "switch-output", "",
		"start a new file on SIGUSR2, and at each size (100M) or time (30s) in `WHEN`")
	flags.Lookup("switch-output").NoOptDefVal = "signal"
	flags.IntVar(&f.maxFiles, "switch-max-files", 0, "keep only the newest `N` of those files")
	flags.BoolVar(&f.failOnLoss, "fail-on-loss", false, "exit with status 3 if any sample or BPF program was lost")
	flags.BoolVar(&f.json, "json", false, "print the summary as JSON")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print nothing but errors")
	flags.CountVarP(&f.verbose, "verbose", "v", "show each attempt to open an event")
	flags.BoolVar(&f.cgroups, "all-cgroups", false, "record each sample's cgroup, for 'report --sort cgroup'")
	flags.BoolVar(&f.bpfStats, "bpf-stats", false,
		"count the runs of BPF programs, so that 'hotbee diff' can compare the cost per run; "+
			"makes -F 8000 the default for a command")
	flags.StringArrayVar(&f.objects, "object", nil,
		"keep the inlined calls and the source files of the programs from this BPF object `FILE`")
	declareFiles(cmd, readsFile, "object")
	f.filters = addFilterFlags(cmd)
	f.trace.register(cmd)
	f.sampling.register(cmd)
	f.waits.register(cmd)
	return f
}

// acceptJoinedLevel makes perf's -z19 work, which the flag parser reads as -z -1 -9.
func acceptJoinedLevel(cmd *cobra.Command, level *int) {
	digits := 0
	for digit := range 10 {
		name := "level-digit-" + strconv.Itoa(digit)
		cmd.Flags().BoolFuncP(name, strconv.Itoa(digit), "", func(string) error {
			if *level == 0 {
				return errors.New("a digit can only follow -z")
			}
			digits = min(10*digits+digit, 1000)
			*level = digits
			return nil
		})
		cmd.Flags().Lookup(name).Hidden = true
	}
}

func (f *recordFlags) options(command []string) (record.Options, error) {
	options := record.Options{
		Target: f.target, Command: record.Command{Args: command}, Events: f.events, Period: f.period,
		Path: f.output, Compression: f.compression, CommandLine: os.Args,
	}
	if isStdout(f.output) {
		options.Path = ""
		options.Pipe = os.Stdout
	}
	if options.Pipe != nil || f.json {
		options.Command.Stdout = os.Stderr
	}
	steps := []func(*record.Options) error{
		f.check, f.sampling.apply, f.parseTarget, f.parseRate, f.parseCallGraph, f.parsePages, f.parseWindows, f.trace.apply,
		f.waits.apply,
	}
	for _, parse := range steps {
		if err := parse(&options); err != nil {
			return options, err
		}
	}
	return options, nil
}

// addExtensions adds what is recorded beside the samples. It may compile filters and read object files.
func (f *recordFlags) addExtensions(options *record.Options) error {
	f.filters.Diagnostics = options.Progress
	f.filters.Compiler.Verbose = options.Verbose
	if err := filtering.AddTo(options, *f.filters); err != nil {
		return err
	}
	waiting.AddTo(options, f.waits.request)
	if f.cgroups {
		options.Extensions = append(options.Extensions, record.Cgroups())
	}
	options.Extensions = append(options.Extensions, record.Holders())
	if f.bpfStats {
		runcounts.Add(options)
	}
	if len(f.objects) > 0 {
		set, err := objects.Open(f.objects)
		if err != nil {
			return err
		}
		options.Extensions = append(options.Extensions, set.Extension())
	}
	return nil
}

var looksLikeValue = regexp.MustCompile(`^[0-9]+(ms|[BKMGsmhd])?$`)

func (f *recordFlags) check(options *record.Options) error {
	// A flag whose value is optional does not take the next word, which then passes for the command.
	stray := ""
	if args := options.Command.Args; len(args) > 0 && looksLikeValue.MatchString(args[0]) {
		stray = args[0]
	}
	switch {
	case stray != "" && f.switchOutput == "signal":
		return fmt.Errorf("%s is no command; write --switch-output=%[1]s", stray)
	case stray != "" && f.compression == 1:
		return fmt.Errorf("%s is no command; write -z%[1]s", stray)
	case f.output == "":
		return errors.New("-o needs a file name")
	case options.Pipe != nil && f.json:
		return fmt.Errorf("-o %s and --json both need standard output", f.output)
	case options.Pipe != nil && f.switchOutput != "":
		return fmt.Errorf("--switch-output needs a file, not -o %s", f.output)
	case f.compression < 0 || f.compression > 22:
		return fmt.Errorf("-z takes a level from 1 to 22, not %d", f.compression)
	case f.maxFiles < 0 || f.maxFiles > 0 && f.switchOutput == "":
		return errors.New("--switch-max-files takes a positive number, and needs --switch-output")
	}
	return nil
}

func (f *recordFlags) parseTarget(options *record.Options) (err error) {
	target := &options.Target
	target.CPUs, err = cpulist.Parse(f.cpus)
	if err != nil {
		return fmt.Errorf("-C: %w", err)
	}
	hasTasks := len(target.Pids)+len(target.Tids) > 0 || target.UID != nil
	hasCPUs := target.AllCPUs || len(target.CPUs) > 0
	switch {
	case !hasTasks && !hasCPUs && len(options.Command.Args) == 0:
		return errors.New("say what to record: a command after --, -p PID, or -a for the whole host")
	case hasTasks && target.AllCPUs:
		return errors.New("-a samples every task, so it cannot go with -p, -t or -u")
	case len(target.Cgroups) > 0 && (hasTasks || !hasCPUs):
		return errors.New("-G picks a cgroup's tasks from whole CPUs, so it needs -a or -C, and no -p, -t or -u")
	case hasCPUs && target.PerThread:
		return errors.New("--per-thread cannot go with -a or -C")
	}
	options.Duration, err = parseTimeLimit(f.duration)
	return err
}

func (f *recordFlags) parseRate(options *record.Options) (err error) {
	switch {
	case f.frequency == "":
	case f.period != 0:
		return errors.New("-F and -c both set the rate; give one")
	case f.frequency == "max":
		options.Frequency = record.MaxFrequency
	default:
		options.Frequency, err = strconv.ParseUint(f.frequency, 10, 32)
		if err != nil || options.Frequency == 0 {
			return fmt.Errorf("-F takes a positive number of samples a second, or max, not %q", f.frequency)
		}
	}
	return nil
}

func (f *recordFlags) parseCallGraph(options *record.Options) error {
	// A sample's size has 16 bits, and the kernel wants whole words.
	const largestStack = 1<<16 - 8
	method, size, hasSize := strings.Cut(f.callGraph, ",")
	switch {
	case f.callGraph == "fp":
	case f.callGraph == "none" || f.callGraph == "no":
		options.CallGraph.Off = true
	case method != "dwarf":
		return fmt.Errorf("--call-graph takes fp, dwarf[,BYTES] or none, not %q", f.callGraph)
	case !hasSize:
		options.CallGraph.StackBytes = record.DefaultStackBytes
	default:
		bytes, err := strconv.ParseUint(size, 10, 32)
		if err != nil || bytes == 0 || bytes > largestStack {
			return fmt.Errorf("--call-graph dwarf copies from 8 to %d bytes of the stack, not %q", largestStack, size)
		}
		options.CallGraph.StackBytes = uint32(bytes+7) &^ 7
	}
	return nil
}

func (f *recordFlags) parsePages(options *record.Options) (err error) {
	options.RingPages, options.Trace.RingPages, err = parseRingPages(f.pages)
	return err
}

func (f *recordFlags) parseWindows(options *record.Options) error {
	if f.switchOutput == "" {
		return nil
	}
	windows := &options.Windows
	windows.OnRequest = true
	windows.MaxFiles = f.maxFiles
	for when := range strings.SplitSeq(f.switchOutput, ",") {
		// A bare number could be a size or a time.
		_, numberErr := strconv.ParseFloat(when, 64)
		hasUnit := numberErr != nil
		if size, ok := parseByteSize(when); ok {
			windows.Bytes = size
		} else if every, err := duration.Parse(when, time.Second); err == nil && every > 0 && hasUnit {
			windows.Every = every
		} else if when != "signal" {
			return fmt.Errorf("--switch-output takes signal, a size such as 100M or a time such as 30s, not %q", when)
		}
	}
	return nil
}
