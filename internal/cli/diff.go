package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/replay"
)

type diffFlags struct {
	input      inputFlags
	selection  selectionFlags
	event      eventFlags
	comparison comparisonFlags
	options    diff.Options
	split      time.Time
}

func newDiffCommand(a *app) *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [A B [C...]]",
		Short: "Compare recordings of versions of a program, by function and by source line",
		Example: `  hotbee diff v1.data v2.data                   what changed, and what is only noise
  hotbee diff v1.data v2.data v3.data           later versions against the first
  hotbee diff main.data pr.data --fail-above 5% --markdown
  hotbee diff /var/lib/hotbee --split 14:05     before and after a deployment`,
		Long: `Programs and functions match by name, and lines by their text and order. Recordings from
'hotbee run' or 'hotbee record --bpf-stats' are compared by their cost per run. Others are
compared by their totals, which assumes that they did equal work. If one has no BPF program, all
its code is compared: user and kernel functions, and their lines.

Without arguments, perf.data.old is compared with perf.data. One argument is a recording in
which 'hotbee run A B -o' or 'hotbee bench -o' kept several versions. A folder stands for the sum
of the recordings in it.`,
		RunE: func(_ *cobra.Command, paths []string) error { return f.run(a, paths) },
	}
	f.input.registerSymbols(cmd)
	f.selection.registerTime(cmd)
	f.event.register(cmd, "compare", "the first that has samples")
	f.comparison.register(cmd)
	flags := cmd.Flags()
	flags.Var(momentFlag{&f.split}, "split", "compare one recording or folder before and after this `time`")
	flags.StringVarP(&f.comparison.page, "output", "o", "", "also write the comparison to this HTML `file`")
	declareFiles(cmd, writesResult, "output")
	flags.StringSliceVar(&f.options.Programs, "prog", nil, "compare only these BPF `programs`")
	flags.BoolVar(&f.options.AllCode, "all-code", false,
		"compare user, kernel and BPF code alike, and not the BPF programs")
	flags.BoolVar(&f.comparison.sameWork, "same-work", false, "promise that recordings without run counts did equal work")
	return cmd
}

func (f *diffFlags) check(paths []string) error {
	period := f.selection.period
	switch {
	case f.options.AllCode && len(f.options.Programs) > 0:
		return usageError(errors.New("choose one of --prog and --all-code"))
	case f.split.IsZero():
		return nil
	case len(paths) != 1:
		return usageError(errors.New("--split takes one recording or folder"))
	case f.selection.times != "":
		return usageError(errors.New("--split goes with --since and --until, and not with --time"))
	case !f.split.After(period.Since), !period.Until.IsZero() && !f.split.Before(period.Until):
		return usageError(errors.New("--split must lie between --since and --until"))
	}
	return nil
}

func (f *diffFlags) run(a *app, paths []string) error {
	if err := f.comparison.check(); err != nil {
		return err
	}
	if err := f.check(paths); err != nil {
		return err
	}
	if len(paths) == 0 {
		paths = []string{defaultRecording + ".old", defaultRecording}
	}
	query, err := f.selection.query()
	if err != nil {
		return err
	}
	var sets []*replay.Set
	for _, path := range paths {
		set, err := f.input.openSet(a, []string{path}, f.selection.period)
		if err != nil {
			return err
		}
		defer set.Close()
		sets = append(sets, set)
	}
	if !f.split.IsZero() {
		before, after := sets[0].Split(f.split)
		sets = []*replay.Set{before, after}
	}
	f.options.AllCode = f.options.AllCode || f.surelyLacksPrograms(sets, query)
	versions, err := f.versionsToCompare(sets, query)
	if err != nil {
		return err
	}
	if len(versions) < 2 {
		return usageError(fmt.Errorf("%s holds one version; name another recording to compare it with, "+
			"or a time to --split it at", paths[0]))
	}
	if !f.split.IsZero() {
		versions[0].Name, versions[1].Name = "before", "after"
	}
	result, err := diff.Compare(versions, f.options)
	if err != nil {
		return err
	}
	return f.comparison.show(a, result, nil)
}

// surelyLacksPrograms spares long recordings a reading for their programs, where a glance shows that one has none.
// It leaves errors to that reading.
func (f *diffFlags) surelyLacksPrograms(sets []*replay.Set, query replay.Query) bool {
	mayBeDriven := func(set *replay.Set) bool { return !set.IsSingle() || set.First.IsDriven() }
	if len(f.options.Programs) > 0 || !isLong(sets[0]) || slices.ContainsFunc(sets, mayBeDriven) {
		return false
	}
	if len(sets[0].First.Loads()) == 0 {
		return true
	}
	p, err := sets[0].Profile(glanceOf(query))
	if err != nil {
		return false
	}
	versions := runcost.VersionsOf(sets[0].Name, p)
	return f.chooseEvent(versions) == nil && diff.LacksPrograms(versions)
}

// versionsToCompare turns to all code if a recording has no BPF program.
func (f *diffFlags) versionsToCompare(sets []*replay.Set, query replay.Query) (versions []runcost.Version, err error) {
	options := &f.options
	query.UserLines = options.AllCode
	for _, set := range sets {
		isBench := set.IsSingle() && set.First.Bench() != nil
		read := versionsInSet
		if isBench {
			read = commandsInSet
		}
		query.ExactIn = nil
		if options.AllCode && set.IsSingle() && !isBench {
			query.ExactIn = filesOf(set).WorthLines()
		}
		found, err := read(set, query)
		if err != nil {
			return nil, err
		}
		if err := f.chooseEvent(found); err != nil {
			return nil, fmt.Errorf("%s: %w", set.Name, err)
		}
		if options.AllCode && !isBench {
			annotate.FillSourceTexts(found[0].Profile, filesOf(set))
		}
		if isBench && len(sets) > 1 {
			nameByFile(found, set.Name)
		}
		versions = append(versions, found...)
	}
	if options.AllCode || len(options.Programs) > 0 || !diff.LacksPrograms(versions) {
		return versions, nil
	}
	options.AllCode = true
	return f.versionsToCompare(sets, query)
}

// chooseEvent also makes each wait the own cost of the function that waited, and not of the kernel's.
func (f *diffFlags) chooseEvent(versions []runcost.Version) error {
	first := &versions[0]
	p, err := f.event.apply(first.Profile)
	if err != nil {
		return err
	}
	if event := p.MainEvent(); event.HasWaits() {
		p = p.ChargedToWaiters()
	}
	if p == first.Profile {
		return nil
	}
	if first.TestRun != nil || first.Command != nil {
		return errors.New("it has one measure of its versions; leave out -e and --state")
	}
	first.Account = cost.Main(p)
	return nil
}

// nameByFile tells the commands of several benchmarks apart.
func nameByFile(versions []runcost.Version, file string) {
	for i := range versions {
		versions[i].Name = file + ": " + versions[i].Name
	}
	if len(versions) == 1 {
		versions[0].Name = file
	}
}

func commandsInSet(set *replay.Set, query replay.Query) ([]runcost.Version, error) {
	if len(query.OnlyTimes) > 0 || !set.Period().IsAll() {
		return nil, fmt.Errorf("%s comes from 'hotbee bench', which times whole runs; leave out %s", set.Name, timeFlags)
	}
	return commandsIn(set.First, query)
}

const timeFlags = "--time, --since, --until and --split"

// commandsIn reads a recording from 'hotbee bench' once for each command.
func commandsIn(recording *replay.Recording, query replay.Query) (versions []runcost.Version, err error) {
	if recording.Bench() == nil {
		return nil, fmt.Errorf("%s lacks the runs of its commands", recording.Name)
	}
	for _, command := range runcost.CommandsOf(recording.Bench()) {
		p, err := recording.Profile(command.Query())
		if err != nil {
			return nil, err
		}
		annotate.FillSourceTexts(p, filesOf(replay.SetOf(recording)))
		versions = append(versions, command.Version(p))
	}
	return versions, nil
}

func versionsIn(recording *replay.Recording, query replay.Query) ([]runcost.Version, error) {
	return versionsInSet(replay.SetOf(recording), query)
}

func versionsInSet(set *replay.Set, query replay.Query) ([]runcost.Version, error) {
	query.Stacks = true
	query.PairsRuns = true
	if !query.UserLines {
		query.Buckets = runcost.Buckets // all code is compared without time
	}
	p, err := set.Profile(query)
	if err != nil {
		return nil, err
	}
	if len(p.TestRuns) > 0 && len(p.OnlyTimes) > 0 {
		return nil, fmt.Errorf("%s comes from 'hotbee run', which times a program as a whole; leave out %s",
			set.Name, timeFlags)
	}
	return runcost.VersionsOf(set.Name, p), nil
}
