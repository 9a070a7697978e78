package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/replay"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
	"hotbee/internal/workflow/run"
)

func init() { commands = append(commands, newRunCommand) }

// runPlugins lets other files add to run. Each is called with the new command, to add its flags.
var runPlugins []func(*app, *cobra.Command) runPlugin

// runPlugin has hooks, any of which may be nil.
type runPlugin struct {
	// options runs once the flags are parsed.
	options func(*run.Options) error
	// instead may do another job in place of measuring, and reports whether it did.
	instead func(context.Context, run.Options) (bool, error)
	// result gets each recording and its versions before anything is printed.
	result func(*replay.Recording, []runcost.Version) error
}

type runFlags struct {
	options        run.Options
	comparison     comparisonFlags
	watch, verbose bool
	plugins        []runPlugin
}

func newRunCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run FILE.c|FILE.o [FILE...]",
		Short: "Load a BPF program, feed it packets, and show what each line costs per run",
		Example: `  sudo hotbee run prog.bpf.c                      time per run, verdicts and hot lines
  sudo hotbee run prog.bpf.c --pcap traffic.pcap  on real packets
  sudo hotbee run prog.bpf.c --watch              again on each save, with the change
  sudo hotbee run old.bpf.c new.bpf.c             two versions, taking turns, and their diff
  sudo hotbee run prog.o --prog ingress --maps maps.json --set limit=100 -o v1.data`,
		Long: `The kernel runs the program on test input (BPF_PROG_TEST_RUN). Nothing is attached or pinned, and
its maps are its own. It takes XDP, tc, socket filter, cgroup skb, flow dissector, LWT, sk_lookup,
raw tracepoint and syscall programs. The packets take turns, and each run gets an unchanged one.
Without input, the packet is a TCP segment from 192.0.2.1:49152 to 198.51.100.1:80.

Several files, or several --prog of one file, are versions to compare with the first.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			f.options.Files = files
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
	flags, o := cmd.Flags(), &f.options
	flags.StringSliceVar(&o.Programs, "prog", nil, "run the program of this `name`")
	flags.StringVar(&o.Capture, "pcap", "", "feed the packets of this pcap or pcapng `file`, or - for standard input")
	flags.StringVar(&o.Data, "data", "", "feed the bytes of this `file` as one packet, from its Ethernet header on")
	flags.StringArrayVar(&o.Context, "ctx", nil, "the context: a `file` with its bytes, or fields as in mark=7,priority=1")
	flags.StringArrayVar(&o.Globals, "set", nil, "set a global, as in `NAME=VALUE`")
	flags.StringArrayVar(&o.MapFiles, "maps", nil, "fill maps from this `file`, as 'hotbee map dump --json' prints it")
	flags.DurationVarP(&o.Duration, "duration", "d", run.DefaultDuration, "how long each version runs")
	flags.Uint64VarP(&o.Record.Frequency, "freq", "F", 0, "sample at this many `Hz` (default up to 25000)")
	flags.StringVarP(&o.Record.Path, "output", "o", "", "keep the recording in this `file`")
	flags.BoolVarP(&f.watch, "watch", "w", false, "run again whenever a source file changes, and compare with the version before")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show the compiler's command line, and the verifier's whole log")
	addCompilerFlags(cmd, &o.Compiler)
	f.comparison.register(a, cmd)
	for _, plugin := range runPlugins {
		f.plugins = append(f.plugins, plugin(a, cmd))
	}
	return cmd
}

func (f *runFlags) check() error {
	o := &f.options
	var slip string
	output, err := os.Stat(o.Record.Path)
	switch files, programs := len(o.Files), len(o.Programs); {
	case o.Capture != "" && o.Data != "":
		slip = "choose one of --pcap and --data"
	case o.Duration <= 0:
		slip = "--duration must be above 0"
	case o.Record.Path == "-" || err == nil && !output.Mode().IsRegular():
		slip = "-o needs a regular file"
	case files > 1 && programs > 1 && files != programs:
		slip = fmt.Sprintf("there are %d files and %d --prog; give one for all files, or one for each", files, programs)
	case max(files, programs) == 1 && !f.watch && (f.comparison.failAbove.isSet || f.comparison.markdown):
		slip = "--fail-above and --markdown need two versions to compare, as in 'hotbee run old.c new.c'"
	default:
		return f.comparison.check()
	}
	return usageError(errors.New(slip))
}

func (f *runFlags) run(a *app, cmd *cobra.Command) error {
	f.options.Notify, f.options.Record.CommandLine = a.note, os.Args
	if f.verbose {
		f.options.Compiler.Verbose, f.options.Record.Verbose = a.note, a.note
	}
	for _, plugin := range f.plugins {
		if plugin.options != nil {
			if err := plugin.options(&f.options); err != nil {
				return err
			}
		}
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends hotbee at once, even while it waits for input.
	defer context.AfterFunc(ctx, stop)()
	for _, plugin := range f.plugins {
		if plugin.instead == nil {
			continue
		}
		if done, err := plugin.instead(ctx, f.options); done {
			return err
		}
	}
	if !f.watch {
		recording, err := run.Run(ctx, f.options)
		return f.show(a, recording, err)
	}
	return run.Watch(ctx, f.options, func(recording *replay.Recording, err error) error {
		if term.IsTerminal(a.stdout) {
			fmt.Fprintln(a.stdout)
		}
		if err := f.show(a, recording, err); err != nil {
			a.note(err.Error())
		}
		return nil
	})
}

func (f *runFlags) show(a *app, recording *replay.Recording, failure error) error {
	if failure != nil {
		if f.verbose {
			a.showVerifierLog(failure)
		}
		return failure
	}
	defer recording.Close()
	versions, err := versionsIn(recording)
	if err != nil {
		return err
	}
	var results []*runcost.TestRun
	var documents []jsonview.RunResult
	for _, version := range versions {
		result, err := runcost.Summarize(version)
		if err != nil {
			return err
		}
		results, documents = append(results, result), append(documents, jsonview.NewRunResult(result))
	}
	for _, plugin := range f.plugins {
		if plugin.result != nil {
			if err := plugin.result(recording, versions); err != nil {
				return err
			}
		}
	}
	if len(versions) > 1 {
		compared, err := diff.Compare(versions, diff.Options{})
		if err != nil {
			return err
		}
		return f.comparison.show(a, compared, documents)
	}
	if a.warn(versions[0].Warnings()); f.comparison.json {
		return jsonview.Write(a.stdout, documents[0])
	}
	return text.Run(a.stdout, term.StyleOf(a.stdout), results[0])
}
