package diff

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"hotbee/internal/analysis/estimate"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/base/spelling"
	"hotbee/internal/profile"
)

// Options narrow a comparison.
type Options struct {
	// Programs, if not empty, are the only ones to compare.
	Programs []string
}

// Compare takes two or more versions.
func Compare(versions []runcost.Version, options Options) (*Result, error) {
	r := &Result{Versions: versions, Interleaved: true}
	subjects := make([][]*runcost.Subject, len(versions))
	for i, v := range versions {
		if err := checkEvent(versions[0], v); err != nil {
			return nil, err
		}
		r.Interleaved = r.Interleaved && r.sharesRounds(i)
		subjects[i] = v.Subjects()
	}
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
	slices.SortStableFunc(r.Programs, func(a, b *Program) int { return cmp.Compare(b.burden(), a.burden()) })
	r.explain()
	return r, nil
}

func (r *Result) sharesRounds(version int) bool {
	first, v := r.Versions[0], r.Versions[version]
	return v.Profile == first.Profile && v.TestRun != nil && first.TestRun != nil
}

func checkEvent(first, v runcost.Version) error {
	if len(v.Profile.Events) == 0 {
		return fmt.Errorf("%s has no events", v.Name)
	}
	// Modifiers such as precision do not change what is counted, and a test run is timed whatever is sampled.
	bare := func(event profile.Event) string {
		if i := strings.LastIndexAny(event.Name, ":/"); i > 0 && strings.Trim(event.Name[i+1:], "ukhpPGH") == "" {
			return event.Name[:i]
		}
		return event.Name
	}
	a, b := first.Event(), v.Event()
	if bare(a) == bare(b) || a.IsTime && b.IsTime || first.TestRun != nil && v.TestRun != nil {
		return nil
	}
	return fmt.Errorf("%s samples %s and %s samples %s, which cannot be compared; record both with the same -e", first.Name, a.Name, v.Name, b.Name)
}

// matchedSubjects has a program of each version, or nil.
type matchedSubjects []*runcost.Subject

func (m matchedSubjects) name() string { return cmp.Or(m...).Name }

func (r *Result) match(subjects [][]*runcost.Subject) []matchedSubjects {
	var matched []matchedSubjects
	byName := map[string]matchedSubjects{}
	for version, list := range subjects {
		for _, subject := range list {
			// Programs that were run against each other are meant to be compared, whatever their names.
			name := subject.Name
			if r.Interleaved {
				name = ""
			}
			if byName[name] == nil {
				byName[name] = make(matchedSubjects, len(subjects))
				matched = append(matched, byName[name])
			}
			byName[name][version] = subject
		}
	}
	return matched
}

func (r *Result) checkCommon(subjects [][]*runcost.Subject, matched []matchedSubjects) error {
	has := func(version int) string {
		var names []string
		for _, subject := range subjects[version] {
			names = append(names, subject.Name)
		}
		if len(names) == 0 {
			return r.Versions[version].Name + " has no samples in any BPF program"
		}
		return r.Versions[version].Name + " has " + list(names)
	}
	for version := 1; version < len(subjects); version++ {
		if !slices.ContainsFunc(matched, func(m matchedSubjects) bool { return m[0] != nil && m[version] != nil }) {
			return fmt.Errorf("the recordings have no BPF program in common: %s, and %s. Programs match by name", has(0), has(version))
		}
	}
	return nil
}

func choose(matched []matchedSubjects, wanted []string) ([]matchedSubjects, error) {
	if len(wanted) == 0 {
		return matched, nil
	}
	var names []string
	for _, m := range matched {
		names = append(names, m.name())
	}
	is := func(m matchedSubjects, name string) bool {
		return slices.ContainsFunc(m, func(s *runcost.Subject) bool { return s != nil && s.Matches(name) })
	}
	for _, name := range wanted {
		if !slices.ContainsFunc(matched, func(m matchedSubjects) bool { return is(m, name) }) {
			return nil, fmt.Errorf("no recording has samples of a BPF program named %q%s", name, spelling.Hint(name, names))
		}
	}
	return slices.DeleteFunc(matched, func(m matchedSubjects) bool {
		return !slices.ContainsFunc(wanted, func(name string) bool { return is(m, name) })
	}), nil
}

// compareProgram measures every version on the best basis that they all have.
func (r *Result) compareProgram(same matchedSubjects) (*Program, error) {
	bases := map[runcost.Basis]bool{}
	for _, subject := range same {
		if subject != nil {
			bases[subject.Basis()] = true
		}
	}
	p := &Program{Name: same.name(), PerRun: !bases[runcost.Total], Unit: Nanoseconds, Measured: make([]*runcost.Program, len(same))}
	event := r.Versions[0].Event()
	for i, subject := range same {
		if subject == nil {
			continue
		}
		basis := subject.Basis()
		switch {
		case !p.PerRun && basis == runcost.Timed:
			return nil, fmt.Errorf("%s comes from 'hotbee run', whose totals mean nothing, and another recording has no run counts for %s; record that one with --bpf-stats",
				r.Versions[i].Name, p.Name)
		case !p.PerRun:
			basis = runcost.Total
		case basis == runcost.Sampled && (bases[runcost.Counted] || bases[runcost.Timed] && !event.IsTime):
			basis = runcost.Counted
		}
		if !event.IsTime && (basis == runcost.Total || basis == runcost.Sampled) {
			p.Unit = event.Name
		}
		p.Measured[i] = subject.Measure(basis)
	}
	p.Row = r.row(p, costsOf(p.Measured, func(m *runcost.Program) *runcost.Cost { return &m.Cost }))
	r.compareFunctions(p)
	for i := range p.Changes {
		p.Causes = append(p.Causes, p.findCauses(i))
	}
	return p, nil
}

// findCauses also makes the program's change significant where it finds any. A function that doubles is plain to see,
// even on a machine whose drift hides the tenth that it adds to the program.
func (p *Program) findCauses(change int) (names []string) {
	whole := p.Changes[change]
	if whole == nil || len(p.Functions) < 2 {
		return nil
	}
	var delta, margin float64
	largestFirst := func(a, b *Function) int {
		return cmp.Compare(math.Abs(b.Changes[change].Delta), math.Abs(a.Changes[change].Delta))
	}
	for _, function := range slices.SortedStableFunc(slices.Values(p.Functions), largestFirst) {
		if c := function.Changes[change]; c.Significant {
			// The margins add up, since drift moves all functions together.
			if delta, margin = delta+c.Delta, margin+c.Margin; c.Delta*whole.Delta > 0 {
				names = append(names, function.Name)
			}
		}
	}
	if !whole.Significant {
		margin *= 2 // a function that is barely significant may be the one false alarm among many
	}
	if share := delta / whole.Delta; math.Abs(delta) <= margin || share < 0.5 || share > 2 {
		return nil
	}
	whole.Significant = true
	return names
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

func (r *Result) compareFunctions(p *Program) {
	var names []string
	byName := map[string][]*runcost.Function{}
	for version, measured := range p.Measured {
		if measured == nil {
			continue
		}
		for _, function := range measured.Functions {
			name := function.Name
			if name == measured.Name {
				name = p.Name
			}
			if byName[name] == nil {
				byName[name], names = make([]*runcost.Function, len(p.Measured)), append(names, name)
			}
			byName[name][version] = function
		}
	}
	for _, name := range names {
		same := byName[name]
		function := &Function{Name: name, Row: r.row(p, costsOf(same, func(f *runcost.Function) *runcost.Cost { return &f.Cost }))}
		for _, lines := range matchLines(same) {
			function.Lines = append(function.Lines, r.compareLine(p, lines))
		}
		p.Functions = append(p.Functions, function)
	}
	slices.SortStableFunc(p.Functions, func(a, b *Function) int { return cmp.Compare(b.Peak(), a.Peak()) })
}

func (r *Result) compareLine(p *Program, matched *matchedLines) *Line {
	line := &Line{Row: r.row(p, costsOf(matched.lines, func(l *runcost.Line) *runcost.Cost { return &l.Cost })), Marks: matched.marks[1:]}
	line.Sources = make([]profile.SourceLine, len(matched.lines))
	for version, l := range matched.lines {
		if l != nil {
			line.Sources[version] = l.Source
		}
	}
	return line
}

func costsOf[T any](things []*T, cost func(*T) *runcost.Cost) []*runcost.Cost {
	costs := make([]*runcost.Cost, len(things))
	for i, thing := range things {
		if thing != nil {
			costs[i] = cost(thing)
		}
	}
	return costs
}

func (r *Result) row(p *Program, costs []*runcost.Cost) Row {
	row := Row{Costs: costs, Changes: make([]*estimate.Change, len(costs)-1)}
	for version := 1; version < len(costs); version++ {
		if p.Measured[0] == nil || p.Measured[version] == nil {
			continue
		}
		compare := estimate.Compare
		if r.sharesRounds(version) {
			compare = estimate.CompareInterleaved
		}
		change := compare(cmp.Or(costs[0], &runcost.Cost{}).Estimate, cmp.Or(costs[version], &runcost.Cost{}).Estimate)
		row.Changes[version-1] = &change
	}
	return row
}

func list(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
