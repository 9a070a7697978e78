package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/workflow/record"
)

func init() { commands = append(commands, newRecordCommand) }

// recordPlugins lets other files add to record. Each is called with the new command, to add its flags,
// and returns what runs once they are parsed, to change the options or add a record.Extension.
var recordPlugins []func(*app, *cobra.Command) func(*record.Options) error

func newRecordCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record [flags] [-- COMMAND [ARG...]]",
		Short: "Sample a command, processes or the whole host, and keep every BPF program",
		Long: `Writes a perf.data file that holds the samples with their stacks, the code and source of every
BPF program that was loaded before or during the recording, and all symbol names. It can be read
after the programs are gone, on another machine and without root.

The recording ends with the command, the processes, --duration, Ctrl-C or SIGTERM. A BPF program
runs in the context of whatever task triggers it, so use -a if that is not the command.
The exit status is the command's.`,
		Example: `  sudo hotbee record -- ./test                 a command, and the programs that run for it
  sudo hotbee record -a --duration 10s         the whole host
  sudo hotbee record -p 1234 -F 999            a running process, until Ctrl-C
  sudo hotbee record -e sched:sched_switch -- make
  sudo hotbee record -a -z --switch-output=1m  a compressed file each minute`,
	}
	flags := addRecordFlags(cmd)
	var plugins []func(*record.Options) error
	for _, plugin := range recordPlugins {
		plugins = append(plugins, plugin(a, cmd))
	}
	flags.trace.register(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		options, err := flags.options(args)
		if err != nil {
			return usageError(err)
		}
		if options.Pipe != nil && xterm.IsTerminal(int(os.Stdout.Fd())) {
			return usageError(errors.New("-o - would write a recording to the terminal; pipe it into 'hotbee report -i -'"))
		}
		if !flags.quiet {
			options.Notify = a.note
			options.Windows.Done = func(window record.Window) {
				if flags.switchOutput != "" {
					a.note(fmt.Sprintf("wrote %s (%s)", window.Path, term.Bytes(window.Size)))
				}
			}
		}
		if flags.verbose > 0 {
			options.Verbose = a.note
		}
		for _, plugin := range plugins {
			if err := plugin(&options); err != nil {
				return err
			}
		}
		return runRecord(a, flags, options)
	}
	return cmd
}

func runRecord(a *app, flags *recordFlags, options record.Options) error {
	signals := make(chan os.Signal, 4)
	// With SIGPIPE caught, a reader that leaves is an error like any other, and the workload is ended properly.
	caught := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE}
	if !signal.Ignored(syscall.SIGHUP) {
		caught = append(caught, syscall.SIGHUP)
	}
	if options.Windows.OnRequest || options.Trace.Snapshot {
		caught = append(caught, syscall.SIGUSR2)
	}
	signal.Notify(signals, caught...)
	defer signal.Stop(signals)

	session, err := record.Start(options)
	if err != nil {
		return err
	}
	if !flags.quiet && len(options.Command.Args) == 0 && options.Duration == 0 {
		a.note("recording; Ctrl-C ends it")
	}
	interrupted, err := awaitRecording(session, signals, options.Windows.OnRequest)
	if err != nil {
		return err
	}
	signal.Stop(signals)
	summary, err := session.Wait()
	if err != nil {
		return err
	}
	if flags.json {
		if err := jsonview.Write(a.stdout, newRecordJSON(summary, len(options.Command.Args) > 0)); err != nil {
			return err
		}
	} else if !flags.quiet {
		for _, line := range recordSummary(summary, flags) {
			a.note(line)
		}
	}
	if flags.failOnLoss && summary.HasLoss() {
		return thresholdError(errors.New("--fail-on-loss: " + strings.Join(recordLosses(summary), "; ")))
	}
	if interrupted && summary.Status > 128 {
		return nil // Ctrl-C reaches the command too
	}
	return workloadStatus(summary.Status)
}

// awaitRecording serves signals until the recording is complete, and reports whether one ended it.
func awaitRecording(session *record.Session, signals <-chan os.Signal, rotates bool) (interrupted bool, err error) {
	// sudo and timeout deliver one signal twice, so only a much later one means that the user has lost patience.
	const patience = 2 * time.Second
	var first time.Time
	for {
		select {
		case <-session.Done():
			return interrupted || len(signals) > 0, nil
		case received := <-signals:
			switch received {
			case syscall.SIGUSR2:
				if rotates {
					go func() { _ = session.Rotate() }() // Wait reports a failure
				} else {
					session.Snapshot()
				}
			case syscall.SIGPIPE:
			default:
				if !interrupted {
					interrupted, first = true, time.Now()
				} else if time.Since(first) > patience {
					return true, errors.New("interrupted again while writing, so the recording is unfinished")
				}
				session.Interrupt()
			}
		}
	}
}

func recordSummary(s *record.Summary, flags *recordFlags) []string {
	where := flags.output
	if flags.output == "-" {
		where = "the pipe"
	} else if flags.switchOutput != "" {
		where = term.Plural(s.Windows, "file")
	}
	what := term.Plural(s.Samples, "sample")
	if slices.ContainsFunc(s.Events, record.IsTrace) {
		what = term.Bytes(s.TraceBytes) + " of hardware trace, " + what
	}
	lines := []string{fmt.Sprintf("recorded %s and %s in %s to %s (%s)", what,
		term.Plural(s.Programs, "BPF program"), term.Duration(float64(s.Duration)), where, term.Bytes(s.Bytes))}
	lines = append(append(lines, s.Lines...), recordLosses(s)...)
	if s.Throttled > 0 {
		lines = append(lines, fmt.Sprintf("the kernel throttled sampling %s, which leaves gaps; lower the rate with -F or -c", term.Plural(s.Throttled, "time")))
	}
	return lines
}

func recordLosses(s *record.Summary) (lines []string) {
	if s.Lost > 0 {
		lines = append(lines, fmt.Sprintf("lost %s (%s); try a lower rate (-F), larger rings (-m) or a faster disk",
			term.Plural(s.Lost, "sample"), term.Percent(100*float64(s.Lost)/float64(s.Lost+s.Samples))))
	}
	if s.TraceGaps > 0 {
		lines = append(lines, fmt.Sprintf("the hardware trace has %s where its buffer was full; try a larger one (-m ,SIZE), --filter or --snapshot", term.Plural(s.TraceGaps, "gap")))
	}
	if s.MissedPrograms > 0 {
		lines = append(lines, fmt.Sprintf("missed the code of %s, of which only the name is kept", term.Plural(s.MissedPrograms, "BPF program")))
	}
	if s.LostProgramEvents > 0 {
		lines = append(lines, fmt.Sprintf("lost %s of BPF loads and unloads, so some programs may lack even a name", term.Plural(s.LostProgramEvents, "record")))
	}
	return lines
}

type recordJSON struct {
	Path              string   `json:"path"`
	Files             int      `json:"files"`
	Bytes             int64    `json:"bytes"`
	Duration          int64    `json:"duration"`
	Events            []string `json:"events"`
	Samples           uint64   `json:"samples"`
	Lost              uint64   `json:"lost"`
	Throttled         uint64   `json:"throttled"`
	Programs          uint64   `json:"programs"`
	MissedPrograms    uint64   `json:"missed_programs"`
	LostProgramEvents uint64   `json:"lost_program_events"`
	TraceBytes        int64    `json:"trace_bytes"`
	TraceGaps         uint64   `json:"trace_gaps"`
	Status            *int     `json:"status"`
	Warnings          []string `json:"warnings"`
	Details           []string `json:"details"`
}

func newRecordJSON(s *record.Summary, hasCommand bool) recordJSON {
	document := recordJSON{
		Path: s.Last.Path, Files: s.Windows, Bytes: s.Bytes, Duration: s.Duration.Nanoseconds(), Events: s.Events,
		Samples: s.Samples, Lost: s.Lost, Throttled: s.Throttled, TraceBytes: s.TraceBytes, TraceGaps: s.TraceGaps,
		Programs: s.Programs, MissedPrograms: s.MissedPrograms, LostProgramEvents: s.LostProgramEvents,
		Warnings: jsonview.List(s.Notes), Details: jsonview.List(s.Lines),
	}
	if hasCommand {
		document.Status = &s.Status
	}
	return document
}
