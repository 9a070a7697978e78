package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/replay"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

func init() { commands = append(commands, newDiffCommand) }

// diffPlugins lets other files add views of a diff, to both diff and run. Each is called with the
// new command, to add its flags, and returns what gets the result before it is printed.
var diffPlugins []func(*app, *cobra.Command) func(*diff.Result) error

func newDiffCommand(a *app) *cobra.Command {
	var input inputFlags
	var comparison comparisonFlags
	var options diff.Options
	cmd := &cobra.Command{
		Use:   "diff [A B [C...]]",
		Short: "Compare recordings of versions of a program, by function and by source line",
		Example: `  hotbee diff v1.data v2.data                   what changed, and what is only noise
  hotbee diff v1.data v2.data v3.data           later versions against the first
  hotbee diff main.data pr.data --fail-above 5% --markdown`,
		Long: `Programs and functions match by name, and lines by their text and order. Recordings from
'hotbee run' or 'hotbee record --bpf-stats' are compared by their cost per run. Others are
compared by their totals, which assumes that they did equal work.

Without arguments, perf.data.old is compared with perf.data. One argument is a recording in
which 'hotbee run A B -o' kept several versions.`,
		RunE: func(_ *cobra.Command, paths []string) error {
			if err := comparison.check(); err != nil {
				return err
			}
			if len(paths) == 0 {
				paths = []string{defaultRecording + ".old", defaultRecording}
			}
			var versions []runcost.Version
			for _, path := range paths {
				recording, err := input.openPath(a, path)
				if err != nil {
					return err
				}
				defer recording.Close()
				found, err := versionsIn(recording)
				if err != nil {
					return err
				}
				versions = append(versions, found...)
			}
			if len(versions) < 2 {
				return usageError(fmt.Errorf("%s holds one version; name another recording to compare it with", paths[0]))
			}
			result, err := diff.Compare(versions, options)
			if err != nil {
				return err
			}
			return comparison.show(a, result, nil)
		},
	}
	input.registerSymbols(cmd)
	comparison.register(a, cmd)
	cmd.Flags().StringSliceVar(&options.Programs, "prog", nil, "compare only these BPF `programs`")
	cmd.Flags().BoolVar(&comparison.sameWork, "same-work", false, "promise that recordings without run counts did equal work")
	return cmd
}

func versionsIn(recording *replay.Recording) ([]runcost.Version, error) {
	p, err := recording.Profile(replay.Query{Stacks: true, Buckets: runcost.Buckets})
	if err != nil {
		return nil, err
	}
	testRuns, err := replay.Annexes[annex.TestRun](recording)
	if err != nil {
		return nil, err
	}
	stats, err := replay.Annexes[annex.RunStats](recording)
	return runcost.VersionsOf(recording.Name, p, testRuns, stats), err
}

// comparisonFlags are those of every command that prints a diff.
type comparisonFlags struct {
	view                     text.DiffOptions
	json, markdown, sameWork bool
	failAbove                percentFlag
	plugins                  []func(*diff.Result) error
}

func (f *comparisonFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&f.failAbove, "fail-above", "exit with status 3 if a program got significantly slower, by more than this `percentage`")
	flags.BoolVar(&f.view.All, "all", false, "show every line of a diff, and not only those that changed or cost much")
	flags.BoolVar(&f.markdown, "markdown", false, "print a diff as Markdown, for a pull request")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	for _, plugin := range diffPlugins {
		f.plugins = append(f.plugins, plugin(a, cmd))
	}
}

func (f *comparisonFlags) check() error {
	if f.json && f.markdown {
		return usageError(errors.New("choose one of --json and --markdown"))
	}
	return nil
}

// show prints a diff and judges it. runs are the versions' own results, for JSON.
func (f *comparisonFlags) show(a *app, result *diff.Result, runs []jsonview.RunResult) error {
	if f.failAbove.isSet && !f.sameWork && result.AssumesEqualWork() {
		return usageError(errors.New("--fail-above needs run counts, which these recordings lack: record with --bpf-stats, " +
			"or add --same-work if each did the same amount of work, and not merely for the same time"))
	}
	a.warn(result.Warnings)
	for _, plugin := range f.plugins {
		if err := plugin(result); err != nil {
			return err
		}
	}
	var err error
	switch {
	case f.json:
		document := jsonview.NewDiffResult(result)
		document.Results = runs
		err = jsonview.Write(a.stdout, document)
	case f.markdown:
		err = text.DiffMarkdown(a.stdout, result, f.view)
	default:
		err = text.Diff(a.stdout, term.StyleOf(a.stdout), result, f.view)
	}
	if err != nil || !f.failAbove.isSet {
		return err
	}
	return f.judge(a, result)
}

func (f *comparisonFlags) judge(a *app, result *diff.Result) error {
	for _, p := range result.Programs {
		for i, change := range p.Changes {
			if change != nil && !change.Significant && change.Percent > f.failAbove.percent {
				a.note(fmt.Sprintf("warning: %s is %.1f%% slower in %s, but that is within noise, so it passes; record for longer to settle it",
					term.Clean(p.Name), change.Percent, term.Clean(result.Versions[i+1].Name)))
			}
		}
	}
	var failures []string
	for _, found := range result.Regressions(f.failAbove.percent) {
		by := fmt.Sprintf("%.1f%% ", found.Change.Percent)
		if math.IsNaN(found.Change.Percent) {
			by = ""
		}
		failures = append(failures, term.Clean(fmt.Sprintf("%s is %sslower in %s", found.Program.Name, by, result.Versions[found.Version].Name)))
	}
	if len(failures) == 0 {
		return nil
	}
	return thresholdError(fmt.Errorf("--fail-above %s: %s", &f.failAbove, strings.Join(failures, "; ")))
}

// percentFlag takes 5% or 5.
type percentFlag struct {
	percent float64
	isSet   bool
}

func (p *percentFlag) Set(text string) error {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(percent >= 0) || math.IsInf(percent, 0) {
		return errors.New("expected a percentage such as 5%")
	}
	p.percent, p.isSet = percent, true
	return nil
}

func (p *percentFlag) String() string {
	if !p.isSet {
		return ""
	}
	return strconv.FormatFloat(p.percent, 'f', -1, 64) + "%"
}

func (*percentFlag) Type() string { return "percentage" }
