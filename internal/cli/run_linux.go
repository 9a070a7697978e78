package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/base/outfile"
	"hotbee/internal/base/signals"
	"hotbee/internal/replay"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
	"hotbee/internal/workflow/run"
)

type runFlags struct {
	options        run.Options
	comparison     comparisonFlags
	vary           []string
	watch, verbose bool
	trace          softwareTraceFlags
	behaviour      behaviourFlags
	count          countFlags
	attached       attachedFlags
}

func newRunCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run FILE.c|FILE.o [FILE...] [-- COMMAND...]",
		Short: "Load a BPF program, feed it packets or attach it, and show what each line costs per run",
		Example: `  sudo hotbee run prog.bpf.c                      time per run, verdicts and hot lines
  sudo hotbee run prog.bpf.c --pcap traffic.pcap  on real packets
  sudo hotbee run prog.bpf.c --watch              again on each save, with the change
  sudo hotbee run old.bpf.c new.bpf.c             two versions, taking turns, and their diff
  sudo hotbee run prog.bpf.c --against main       the work tree against a git revision
  sudo hotbee run prog.bpf.c --against main --fail-above 5% --fail-on-change      for CI
  sudo hotbee run prog.bpf.c --vary RULES=1,100   a version for each value of a macro or global
  sudo hotbee run prog.o --prog ingress --maps maps.json --set limit=100 -o v1.data
  sudo hotbee run prog.bpf.c --count              exact instructions per line, and coverage
  sudo hotbee run prog.bpf.c --trace              the lines that ran, in order, with exact counts
  sudo hotbee run trace.bpf.c -- ./app            a tracing, LSM or cgroup program, attached for ./app alone`,
		Long: `The kernel runs the program on test input (BPF_PROG_TEST_RUN). Nothing is attached or pinned, and
its maps are its own. It takes XDP, tc, socket filter, cgroup skb, flow dissector, LWT, sk_lookup,
netfilter, raw tracepoint and syscall programs. The packets take turns, and each run gets an unchanged
one. Without input, the packet is a TCP segment from 192.0.2.1:49152 to 198.51.100.1:80.

With a command, the programs are attached as their sections say while it runs, and act for its
processes alone. That is for tracepoints, kprobes, uprobes, USDT, fentry, fexit, LSM, perf_event
and cgroup hooks. The exit status is then the command's, unless hotbee fails or there is a gate.

Several files, or several --prog of one file, are versions to compare with the first. -I, -D, --cflags
and --clang are for all versions, or for one if its number comes first, as in -I 1:old -I 2:new.
Versions are also compared by what they do: verdicts, output bytes, events and final maps.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.attached.split(cmd, args, &f.options); err != nil {
				return err
			}
			f.count.settle(a, &f.options)
			if err := f.check(); err != nil {
				return err
			}
			err := f.run(a, cmd)
			if _, unclear := errors.AsType[*run.ChoiceError](err); unclear {
				return usageError(err)
			}
			return err
		},
	}
	flags := cmd.Flags()
	o := &f.options
	flags.StringSliceVar(&o.Programs, "prog", nil, "run the program of this `name`")
	flags.StringArrayVar(&o.Against, "against", nil, againstUsage)
	flags.StringArrayVar(&f.vary, "vary", nil, varyUsage)
	flags.StringArrayVar(&o.Compilers, "clang", nil, clangUsage)
	flags.StringArrayVar(&o.Captures, "pcap", nil,
		"feed the packets of this pcap or pcapng `file`, or - for standard input")
	flags.StringVar(&o.Data, "data", "", "feed the bytes of this `file` as one packet, from its Ethernet header on")
	flags.StringArrayVar(&o.Context, "ctx", nil, "the context: a `file` with its bytes, or fields as in mark=7,priority=1")
	flags.StringArrayVar(&o.Globals, "set", nil, "set a global, as in `NAME=VALUE`")
	flags.StringArrayVar(&o.MapFiles, "maps", nil,
		"fill maps from this JSON `file`, as 'hotbee map dump' or bpftool prints it; MAP=FILE names its map")
	flags.StringVar(&o.MapsFrom, "maps-from", "", "start from a copy of the maps and globals of this loaded `program`")
	flags.IntVar(&o.CPUs, "cpus", 1, "feed from `N` CPUs at once, each flow from one, to show contention on shared maps")
	flags.VarP(newDurationFlag(&o.Duration, run.DefaultDuration), "duration", "d", "how long each version runs")
	flags.Uint64VarP(&o.Record.Frequency, "freq", "F", 0, "sample at this many `Hz` (default up to 25000)")
	flags.StringVarP(&o.Record.Path, "output", "o", "", "keep the recording in this `file`")
	flags.BoolVarP(&f.watch, "watch", "w", false,
		"run again whenever a source file changes, and compare with the version before")
	flags.BoolVarP(&f.verbose, "verbose", "v", false,
		"show the compiler's command line and warnings, and the verifier's whole log")
	flags.StringVar(&f.comparison.page, htmlFlag, "", "also write the result to this HTML `file`")
	addCompilerFlags(cmd, &o.Compiler)
	f.comparison.register(cmd)
	f.behaviour.register(cmd, o)
	f.count.register(cmd, o)
	f.trace.register(cmd)
	f.attached.register(cmd, o)
	declareFiles(cmd, readsFile, "pcap", "data", "ctx")
	declareFiles(cmd, fileUse{paths: fileOfMap}, "maps")
	declareFiles(cmd, writesRecording, "output")
	declareFiles(cmd, writesResult, htmlFlag)
	return cmd
}

// fileOfMap takes FILE or MAP=FILE.
func fileOfMap(value string) []string {
	_, afterName, _ := strings.Cut(value, "=")
	return []string{value, afterName}
}

func (f *runFlags) check() error {
	o := &f.options
	output, err := os.Stat(o.Record.Path)
	files, programs := len(o.Files), len(o.Programs)
	o.Vary = strings.Join(f.vary, "")
	slip := checkVersionFlags(f.vary, o.Against, max(files, programs))
	switch {
	case slip != "":
	case len(o.Captures) > 0 && o.Data != "":
		slip = "choose one of --pcap and --data"
	case o.CPUs < 1:
		slip = "--cpus must be at least 1"
	case o.Duration <= 0:
		slip = "--duration must be above 0"
	case o.Record.Path == "-" || outfile.IsStream(o.Record.Path) || err == nil && output.IsDir():
		slip = "-o needs a regular file"
	case files > 1 && programs > 1 && files != programs:
		slip = fmt.Sprintf("there are %d files and %d --prog; give one for all files, or one for each", files, programs)
	case o.Versions() == 1 && o.Vary == "" && !f.watch && (f.comparison.failAbove.isSet || f.comparison.markdown):
		slip = "--fail-above and --markdown need two versions to compare, as in 'hotbee run old.c new.c'"
	case o.Versions() == 1 && o.Vary == "" && !f.watch && (f.comparison.failOnChange || len(o.Ignored) > 0):
		slip = "--fail-on-change and --ignore need two versions to compare, as in 'hotbee run old.c new.c'"
	default:
		return f.comparison.check()
	}
	return usageError(errors.New(slip))
}

func (f *runFlags) run(a *app, cmd *cobra.Command) error {
	f.options.Notify = a.notifyOfRun
	f.options.Progress = a.note
	f.options.MayHurry = !cmd.Flags().Changed("duration")
	f.options.Measuring = term.NewProgress(a.stderr, "measuring a long capture")
	f.options.Record.CommandLine = os.Args
	f.options.KeepStdout = f.comparison.json || f.comparison.markdown
	if f.verbose {
		f.options.Compiler.Verbose = a.note
		f.options.Record.Verbose = a.note
	}
	if err := f.trace.check(cmd, &f.options); err != nil {
		return err
	}
	if err := f.count.check(cmd, &f.options); err != nil {
		return err
	}
	if err := f.behaviour.connect(a, &f.options); err != nil {
		return err
	}
	ctx, stop := signals.Context(cmd.Context())
	defer stop()
	// A second signal ends hotbee at once, even while it waits for input.
	defer context.AfterFunc(ctx, stop)()
	if f.trace.wanted {
		return f.showTrace(ctx, a)
	}
	if !f.watch {
		recording, err := run.Run(ctx, f.options)
		err = f.show(a, recording, err)
		if !f.options.Attaches() {
			return err
		}
		return f.attached.outcome(err, ctx.Err() != nil, f.comparison.failAbove.isSet)
	}
	return run.Watch(ctx, f.options, func(recording *replay.Recording, err error) error {
		if term.IsTerminal(a.stdout) {
			fmt.Fprintln(a.stdout)
		}
		if err := f.show(a, recording, err); err != nil {
			a.fail(err)
		}
		return nil
	})
}

// explain returns a failure, after showing the verifier's log if -v asks for it.
func (f *runFlags) explain(a *app, failure error) error {
	if f.verbose {
		a.showVerifierLog(failure)
	}
	return failure
}

func (f *runFlags) show(a *app, recording *replay.Recording, failure error) error {
	if failure != nil {
		return f.explain(a, failure)
	}
	defer recording.Close()
	versions, err := versionsIn(recording, replay.Query{})
	if err != nil {
		return err
	}
	var results []*runcost.TestRun
	var documents []jsonview.VersionResult
	for _, version := range versions {
		result, err := runcost.Summarize(version)
		if err != nil {
			return err
		}
		results = append(results, result)
		documents = append(documents, jsonview.NewVersionResult(result))
	}
	if err := f.count.writeCoverage(a, versions[len(versions)-1]); err != nil {
		return err
	}
	if len(versions) > 1 {
		compared, err := diff.Compare(versions, diff.Options{})
		if err != nil {
			return err
		}
		return f.comparison.show(a, compared, documents)
	}
	if err := a.exportRunPage(f.comparison.page, recording, results[0]); err != nil {
		return err
	}
	a.warn(versions[0].Warnings())
	if f.comparison.json {
		return jsonview.Write(a.stdout, documents[0])
	}
	if results[0].IsAttached() {
		return text.Attached(a.stdout, term.StyleOf(a.stdout), results[0], f.comparison.view.All)
	}
	if results[0].IsExact() {
		return text.Count(a.stdout, term.StyleOf(a.stdout), results[0], f.comparison.view.All)
	}
	return text.Run(a.stdout, term.StyleOf(a.stdout), results[0])
}
