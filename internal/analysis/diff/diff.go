package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/estimate"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
)

// Options narrow a comparison.
type Options struct {
	// Programs, if there are any, are Selectors of the only ones to compare.
	Programs []string
	// AllCode compares the recordings as wholes, by their totals, and not their BPF programs.
	AllCode bool
}

// Compare takes two or more versions.
func Compare(versions []runcost.Version, options Options) (*Result, error) {
	if slices.ContainsFunc(versions, isCommand) {
		return compareCommands(versions, options)
	}
	r := &Result{Versions: versions, Interleaved: true}
	for i, v := range versions {
		if err := checkEvent(versions[0], v); err != nil {
			return nil, err
		}
		r.Interleaved = r.Interleaved && r.sharesRounds(i)
	}
	if options.AllCode {
		return r, r.compareAllCode()
	}
	subjects := runcost.SubjectsOf(versions)
	matched := r.match(subjects)
	if err := r.checkCommon(subjects, matched); err != nil {
		return nil, err
	}
	matched, err := choose(matched, options.Programs)
	if err != nil {
		return nil, err
	}
	for _, same := range matched {
		program, err := r.compareProgram(same)
		if err != nil {
			return nil, err
		}
		r.Programs = append(r.Programs, program)
	}
	if !slices.ContainsFunc(r.Programs, (*Program).isCompared) {
		return nil, fmt.Errorf("%s is not at work in both %s and a later recording", r.Programs[0].Name, versions[0].Name)
	}
	r.arrange(options)
	r.explain()
	r.explainAttached()
	return r, nil
}

func (r *Result) compareAllCode() error {
	for _, v := range r.Versions {
		switch {
		case v.TestRun != nil:
			return fmt.Errorf("%s comes from 'hotbee run', whose totals mean nothing", v.Name)
		case v.Event.Samples == 0:
			return fmt.Errorf("%s has no samples", v.Name)
		}
	}
	program, err := r.compareProgram(runcost.AllCode(r.Versions))
	if err != nil {
		return err
	}
	r.Programs = []*Program{program}
	for i, v := range r.Versions {
		r.addWarnings(v)
		if i > 0 {
			r.explainConditions(r.Versions[0], v)
		}
	}
	r.note(profile.Notice{Kind: profile.AllCodeCompared})
	return nil
}

func (r *Result) sharesRounds(version int) bool {
	first := r.Versions[0]
	v := r.Versions[version]
	return v.Profile == first.Profile && v.TestRun != nil && first.TestRun != nil && !v.IsVerified()
}

func checkEvent(first, v runcost.Version) error {
	if len(v.Profile.Events) == 0 {
		return fmt.Errorf("%s has no events", v.Name)
	}
	a, b := first.Event, v.Event
	if first.IsVerified() != v.IsVerified() {
		return fmt.Errorf("only one of %s and %s is from 'hotbee verify', so they cannot be compared", first.Name, v.Name)
	}
	if first.IsExact() != v.IsExact() {
		const text = "only one of %s and %s is from 'hotbee run --count', so they cannot be compared"
		return fmt.Errorf(text, first.Name, v.Name)
	}
	// A test run is timed whatever is sampled.
	if bareName(a) == bareName(b) || a.IsTime && b.IsTime || first.TestRun != nil && v.TestRun != nil {
		return nil
	}
	return fmt.Errorf("%s samples %s and %s samples %s, which cannot be compared; record both with the same -e",
		first.Name, a.Name, v.Name, b.Name)
}

// bareName drops modifiers such as precision, which do not change what is counted.
func bareName(event profile.Event) string {
	if i := strings.LastIndexAny(event.Name, ":/"); i > 0 && strings.Trim(event.Name[i+1:], "ukhpPGH") == "" {
		return event.Name[:i]
	}
	return event.Name
}

// compareProgram measures every version on the best basis that they all have.
func (r *Result) compareProgram(same matchedSubjects) (*Program, error) {
	bases := map[cost.Basis]bool{}
	for _, subject := range same {
		if subject != nil {
			bases[subject.Basis()] = true
		}
	}
	p := &Program{Name: same.name(), PerRun: !bases[cost.Total], Unit: Nanoseconds}
	p.PerCommand = !p.PerRun && isCommand(r.Versions[0])
	p.Measured = make([]*runcost.Program, len(same))
	costs := make([]*runcost.Cost, len(same))
	event := r.Versions[0].Event
	var measuring sync.WaitGroup
	defer measuring.Wait()
	for i, subject := range same {
		if subject == nil {
			continue
		}
		basis := subject.Basis()
		switch {
		case !p.PerRun && basis == cost.Timed:
			return nil, fmt.Errorf("%s comes from 'hotbee run', whose totals mean nothing, and another recording has "+
				"no run counts for %s; record that one with --bpf-stats", r.Versions[i].Name, p.Name)
		case !p.PerRun:
			basis = cost.Total
		case basis == cost.Sampled && (bases[cost.Counted] || bases[cost.Timed] && !event.IsTime):
			basis = cost.Counted
		}
		if !event.InNanoseconds() && (basis == cost.Total || basis == cost.Sampled) {
			p.Unit = event.Name
		}
		if basis == cost.Exact {
			p.Unit = Instructions
		}
		if basis == cost.Verifier {
			p.Unit = Visits
		}
		measure := func() {
			p.Measured[i] = subject.Measure(basis)
			costs[i] = &p.Measured[i].Cost
		}
		// All code takes long, and its versions share nothing.
		if len(subject.Loads) == 0 {
			measuring.Go(measure)
		} else {
			measure()
		}
	}
	measuring.Wait()
	p.Row = r.row(p, costs)
	r.compareFirstPasses(p)
	r.compareAllFunctions(p)
	if r.Versions[0].IsAttached() && p.lacksSamples() {
		p.Functions, p.Compiled = nil, nil
	}
	r.compareLoading(p)
	p.judge()
	return p, nil
}

// compareFirstPasses is for test runs that all know their first pass, where some version changes its maps.
func (r *Result) compareFirstPasses(p *Program) {
	var costs []*runcost.Cost
	var differs, anyState bool
	for i, v := range r.Versions {
		first := v.FirstPass()
		if first == nil || p.Measured[i] == nil {
			return
		}
		costs = append(costs, &runcost.Cost{Estimate: first.Estimate})
		differs = differs || first.Differs
		anyState = anyState || !v.TestRun.Stateless
	}
	if anyState {
		p.FirstPass = &FirstPass{Row: r.row(p, costs), Differs: differs}
	}
}

// arrange puts the costliest programs first, and drops those that were not asked for and show no cost at all.
func (r *Result) arrange(options Options) {
	slices.SortStableFunc(r.Programs, func(a, b *Program) int { return cmp.Compare(b.burden(), a.burden()) })
	isEmpty := func(p *Program) bool { return p.burden() == 0 && p.Peak() == 0 && !p.IsAllCode() }
	kept := slices.DeleteFunc(slices.Clone(r.Programs), isEmpty)
	if len(options.Programs) == 0 && r.Versions[0].TestRun == nil && len(kept) > 0 {
		r.Programs = kept
	}
}

// burden orders programs by their samples, since a cheap one may run far more often.
func (p *Program) burden() (most uint64) {
	for _, measured := range p.Measured {
		if measured != nil {
			most = max(most, measured.Weight.Period)
		}
	}
	return most
}

func (r *Result) row(p *Program, costs []*runcost.Cost) Row {
	row := Row{Costs: costs, Changes: make([]*estimate.Change, len(costs)-1)}
	for version := 1; version < len(costs); version++ {
		if p.Measured[0] == nil || p.Measured[version] == nil {
			continue
		}
		row.Changes[version-1] = r.change(costs, version, p.Unit)
	}
	return row
}

func (r *Result) change(costs []*runcost.Cost, version int, unit string) *estimate.Change {
	first := cmp.Or(costs[0], &runcost.Cost{})
	later := cmp.Or(costs[version], &runcost.Cost{})
	compare := estimate.Compare
	if r.sharesRounds(version) || r.tookTurns(version) && gaugesDrift(first, later) {
		compare = estimate.CompareInterleaved
	}
	if IsExact(unit) {
		compare = estimate.CompareExact
	}
	return new(compare(first.Estimate, later.Estimate))
}

// gaugesDrift reports whether a first cost shows the drift that a later one shares. One of a few samples does not,
// nor does a fitful one that is a fraction of the later: to scale those up would only magnify their noise.
func gaugesDrift(first, later *runcost.Cost) bool {
	const farLarger = 4
	isFitful := first.Margin() > first.Value
	return first.IsResolved() && (!isFitful || later.Value < farLarger*first.Value)
}
