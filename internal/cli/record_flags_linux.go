package cli

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/base/cpulist"
	"hotbee/internal/workflow/record"
)

type recordFlags struct {
	target                          record.Target
	trace                           traceFlags
	events                          []string
	cpus, frequency, callGraph      string
	pages, output, switchOutput     string
	duration                        string
	period                          uint64
	compression, maxFiles, verbose  int
	quiet, json, failOnLoss, stacks bool
}

func addRecordFlags(cmd *cobra.Command) *recordFlags {
	f, flags := &recordFlags{}, cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVarP(&f.target.AllCPUs, "all-cpus", "a", false, "sample every task on every CPU")
	flags.StringVarP(&f.cpus, "cpu", "C", "", "sample every task on these `CPUS`, such as 0,2-3")
	flags.IntSliceVarP(&f.target.Pids, "pid", "p", nil, "sample these running processes (`PID,...`)")
	flags.IntSliceVarP(&f.target.Tids, "tid", "t", nil, "sample these running threads (`TID,...`)")
	flags.BoolVarP(&f.target.NoInherit, "no-inherit", "i", false, "leave out threads and processes that are started later")
	flags.BoolVar(&f.target.PerThread, "per-thread", false, "use a ring for each thread, not each CPU; implies --no-inherit")
	flags.StringVar(&f.duration, "duration", "", "stop after this `TIME`, such as 10s or 1m30s")
	flags.StringArrayVarP(&f.events, "event", "e", nil, "sample this `EVENT`, as perf spells it; repeats (default cycles, or else cpu-clock)")
	flags.StringVarP(&f.frequency, "freq", "F", "", "take this many samples a second (`HZ` or max; default 4000)")
	flags.Uint64VarP(&f.period, "count", "c", 0, "take a sample every `N` events")
	flags.BoolVarP(&f.stacks, "stacks", "g", false, "take stacks, which is the default")
	flags.StringVar(&f.callGraph, "call-graph", "fp", "take user stacks by this `METHOD`: fp, dwarf[,BYTES], or none for no stacks at all")
	flags.StringVarP(&f.pages, "mmap-pages", "m", "", "give each ring this `SIZE`, in pages or with K, M or G (default 512K); after a comma, a hardware trace's (4M)")
	flags.StringVarP(&f.output, "output", "o", "perf.data", "write to this `FILE`, or to standard output if it is -")
	flags.IntVarP(&f.compression, "compression-level", "z", 0, "compress with zstd, at a `LEVEL` from 1 to 22")
	flags.Lookup("compression-level").NoOptDefVal = "1"
	acceptJoinedLevel(cmd, &f.compression)
	flags.StringVar(&f.switchOutput, "switch-output", "", "start a new file on SIGUSR2, and at each size (100M) or time (30s) in `WHEN`")
	flags.Lookup("switch-output").NoOptDefVal = "signal"
	flags.IntVar(&f.maxFiles, "switch-max-files", 0, "keep only the newest `N` of those files")
	flags.BoolVar(&f.failOnLoss, "fail-on-loss", false, "exit with status 3 if any sample or BPF program was lost")
	flags.BoolVar(&f.json, "json", false, "print the summary as JSON")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print nothing but errors")
	flags.CountVarP(&f.verbose, "verbose", "v", "show each attempt to open an event")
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
	if f.output == "-" {
		options.Path, options.Pipe = "", os.Stdout
	}
	if f.output == "-" || f.json {
		options.Command.Stdout = os.Stderr
	}
	for _, parse := range []func(*record.Options) error{f.check, f.parseTarget, f.parseRate, f.parseCallGraph, f.parsePages, f.parseWindows, f.trace.apply} {
		if err := parse(&options); err != nil {
			return options, err
		}
	}
	return options, nil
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
	case f.output == "-" && f.json:
		return errors.New("-o - and --json both need standard output")
	case f.output == "-" && f.switchOutput != "":
		return errors.New("--switch-output needs a file, not -o -")
	case f.compression < 0 || f.compression > 22:
		return fmt.Errorf("-z takes a level from 1 to 22, not %d", f.compression)
	case f.maxFiles < 0 || f.maxFiles > 0 && f.switchOutput == "":
		return errors.New("--switch-max-files takes a positive number, and needs --switch-output")
	}
	return nil
}

func (f *recordFlags) parseTarget(options *record.Options) (err error) {
	target := &options.Target
	if target.CPUs, err = cpulist.Parse(f.cpus); err != nil {
		return fmt.Errorf("-C: %w", err)
	}
	hasTasks, hasCPUs := len(target.Pids)+len(target.Tids) > 0, target.AllCPUs || len(target.CPUs) > 0
	switch {
	case !hasTasks && !hasCPUs && len(options.Command.Args) == 0:
		return errors.New("say what to record: a command after --, -p PID, or -a for the whole host")
	case hasTasks && target.AllCPUs:
		return errors.New("-a samples every task, so it cannot go with -p or -t")
	case hasCPUs && target.PerThread:
		return errors.New("--per-thread cannot go with -a or -C")
	}
	if f.duration != "" {
		if options.Duration, err = parseTimeSpan(f.duration); err != nil {
			return fmt.Errorf("--duration: %w", err)
		}
	}
	return nil
}

func (f *recordFlags) parseRate(options *record.Options) (err error) {
	switch {
	case f.frequency == "":
	case f.period != 0:
		return errors.New("-F and -c both set the rate; give one")
	case f.frequency == "max":
		options.Frequency = record.MaxFrequency
	default:
		if options.Frequency, err = strconv.ParseUint(f.frequency, 10, 32); err != nil || options.Frequency == 0 {
			return fmt.Errorf("-F takes a positive number of samples a second, or max, not %q", f.frequency)
		}
	}
	return nil
}

func (f *recordFlags) parseCallGraph(options *record.Options) error {
	// A sample's size has 16 bits, and the kernel wants whole words.
	const largestStack = 1<<16 - 8
	switch method, size, hasSize := strings.Cut(f.callGraph, ","); {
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
	records, trace, _ := strings.Cut(f.pages, ",")
	if options.RingPages, err = parsePageCount(records); err == nil {
		options.Trace.RingPages, err = parsePageCount(trace)
	}
	return err
}

// parsePageCount rounds up to a power of two. Nothing is 0.
func parsePageCount(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	pageSize := int64(os.Getpagesize())
	pages, err := strconv.ParseInt(text, 10, 32)
	if size, ok := parseByteSize(text); ok {
		pages, err = (size+pageSize-1)/pageSize, nil
	}
	if err != nil || pages <= 0 || pages > 1<<31/pageSize {
		return 0, fmt.Errorf("-m takes a number of pages or a size such as 8M, up to 2G, not %q", text)
	}
	return 1 << bits.Len64(uint64(pages-1)), nil
}

func (f *recordFlags) parseWindows(options *record.Options) error {
	if f.switchOutput == "" {
		return nil
	}
	windows := &options.Windows
	windows.OnRequest, windows.MaxFiles = true, f.maxFiles
	for when := range strings.SplitSeq(f.switchOutput, ",") {
		_, notNumber := strconv.ParseFloat(when, 64)
		if size, ok := parseByteSize(when); ok {
			windows.Bytes = size
		} else if every, err := parseTimeSpan(when); err == nil && notNumber != nil {
			windows.Every = every
		} else if when != "signal" {
			return fmt.Errorf("--switch-output takes signal, a size such as 100M or a time such as 30s, not %q", when)
		}
	}
	return nil
}

// parseByteSize reads a positive number with one of perf's units: B, K, M or G.
func parseByteSize(text string) (int64, bool) {
	for i, unit := range []string{"B", "K", "M", "G"} {
		if digits, ok := strings.CutSuffix(strings.Replace(text, "k", "K", 1), unit); ok {
			n, err := strconv.ParseInt(digits, 10, 32)
			return n << (10 * i), err == nil && n > 0
		}
	}
	return 0, false
}

// parseTimeSpan reads a positive time such as 1m30s or 2d. A bare number is seconds.
func parseTimeSpan(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		span = time.Duration(n) * 24 * time.Hour
	} else if _, notNumber := strconv.ParseFloat(text, 64); notNumber == nil {
		span, err = time.ParseDuration(text + "s")
	}
	if err != nil || span <= 0 {
		return 0, fmt.Errorf("%q is not a time such as 500ms, 10s or 1m30s", text)
	}
	return span, nil
}
