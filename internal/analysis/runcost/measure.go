package runcost

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"hotbee/internal/profile"
)

type functionSums struct {
	series series
	lines  map[profile.SourceLine]*lineSums
	// files ranks the source files by their first appearance in the code.
	files map[string]int
}

type lineSums struct {
	series        series
	calls         map[Call]profile.Weight
	locations     map[profile.LocationID]uint64
	interruptsOff profile.Weight
}

// Measure takes Total, or the subject's own Basis. Counted and Sampled may stand in for each other.
func (s *Subject) Measure(basis Basis) *Program {
	p, scale := s.version.Profile, s.scaleFor(basis)
	functions := s.listFunctions()
	var whole series
	for _, sample := range s.samples {
		slice := scale.sliceOf(p, sample.Sample)
		if slice < 0 {
			continue
		}
		id := sample.Stack[sample.charge.Frame]
		function := functions.named(p.Locations[id].Function.Name)
		line := function.line(p.Locations[id].Source)
		for _, sums := range []*series{&whole, &function.series, &line.series} {
			scale.add(sums, slice, sample.Sample)
		}
		line.locations[id] += sample.Period
		s.addCall(line, sample)
	}

	program := &Program{Cost: scale.whole(whole), Name: s.Name, Loads: s.loads, Basis: basis}
	for name, sums := range functions {
		function := &Function{Cost: scale.cost(sums.series, whole), Name: name}
		for _, source := range sums.sortedLines() {
			function.Lines = append(function.Lines, sums.lines[source].finish(p, source, scale.cost(sums.lines[source].series, whole)))
		}
		program.Functions = append(program.Functions, function)
	}
	slices.SortFunc(program.Functions, func(a, b *Function) int {
		return cmp.Or(cmp.Compare(b.Weight.Period, a.Weight.Period), cmp.Compare(a.Name, b.Name))
	})
	s.addCounts(program)
	return program
}

func (s *Subject) addCall(line *lineSums, sample charged) {
	if s.version.Profile.UnlockedBy(sample.Sample, sample.charge) != nil {
		line.interruptsOff.Add(sample.Sample)
	} else if helper := s.sites.Helper(sample.Sample, sample.charge); helper != "" {
		call := Call{Helper: helper}
		call.Map, _ = s.sites.Map(sample.Sample, sample.charge)
		line.calls[call] = line.calls[call].Plus(profile.Weight{Count: sample.Count, Period: sample.Period})
	}
}

func (s *Subject) addCounts(program *Program) {
	if program.Basis == Timed {
		for _, verdict := range s.version.TestRun.Verdicts {
			program.Runs += verdict.Runs
		}
	} else if program.Basis != Total {
		counted := s.counted()
		program.Runs, program.CountedTime = counted.Runs, counted.Time
		program.Disagrees = s.version.Event().IsTime && disagree(program, s.version.Event())
	}
}

// disagree allows for the counting itself, part of which the kernel counts as the program's time.
func disagree(program *Program, event profile.Event) bool {
	const tolerance, countingCost = 0.2, 60
	sampled, counted := float64(program.Weight.Period), float64(program.CountedTime)
	period := float64(event.Period) / float64(max(event.Samples, 1))
	slack := tolerance*counted + 4*math.Sqrt(max(counted, sampled)*period)
	return sampled > counted+slack || sampled < counted-slack-countingCost*float64(program.Runs)
}

type functionSet map[string]*functionSums

// listFunctions starts from the code, so that a line without samples can still be matched with another version's.
func (s *Subject) listFunctions() functionSet {
	functions, listed := functionSet{}, map[string]bool{}
	for _, load := range s.loads {
		if load.Code == nil || listed[load.Name+load.Tag] {
			continue
		}
		listed[load.Name+load.Tag] = true
		for _, code := range load.Code.Funcs {
			if code.Name == "" {
				continue
			}
			function := functions.named(code.Name)
			for _, record := range code.Lines() {
				function.line(profile.SourceLine{File: record.File, Line: record.Number, Text: record.Text})
			}
		}
	}
	return functions
}

func (set functionSet) named(name string) *functionSums {
	if set[name] == nil {
		set[name] = &functionSums{lines: map[profile.SourceLine]*lineSums{}, files: map[string]int{}}
	}
	return set[name]
}

func (f *functionSums) line(source profile.SourceLine) *lineSums {
	if source.Line == 0 {
		source = profile.SourceLine{}
	}
	if f.lines[source] == nil {
		f.lines[source] = &lineSums{calls: map[Call]profile.Weight{}, locations: map[profile.LocationID]uint64{}}
		if _, ranked := f.files[source.File]; !ranked {
			f.files[source.File] = len(f.files)
		}
	}
	return f.lines[source]
}

func (f *functionSums) sortedLines() []profile.SourceLine {
	f.files[""] = math.MaxInt
	return slices.SortedFunc(maps.Keys(f.lines), func(a, b profile.SourceLine) int {
		return cmp.Or(cmp.Compare(f.files[a.File], f.files[b.File]), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
}

func (sums *lineSums) finish(p *profile.Profile, source profile.SourceLine, cost Cost) *Line {
	line := &Line{Cost: cost, Source: source, InterruptsOff: sums.interruptsOff}
	for call, weight := range sums.calls {
		call.Weight = weight
		line.Calls = append(line.Calls, call)
	}
	slices.SortFunc(line.Calls, func(a, b Call) int {
		return cmp.Or(cmp.Compare(b.Weight.Period, a.Weight.Period), cmp.Compare(a.Helper, b.Helper), cmp.Compare(a.Map, b.Map))
	})
	if len(sums.locations) > 0 && source.Line != 0 {
		costliest := slices.MaxFunc(slices.Collect(maps.Keys(sums.locations)), func(a, b profile.LocationID) int {
			return cmp.Or(cmp.Compare(sums.locations[a], sums.locations[b]), cmp.Compare(p.Locations[a].Addr, p.Locations[b].Addr))
		})
		line.Inlined = p.Locations[costliest].Inlined
	}
	return line
}
