package runcost

import (
	"cmp"
	"slices"

	"hotbee/internal/analysis/callsite"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
)

// Subject is a program of a version whose samples have been gathered, and can be measured on any basis that it has.
type Subject struct {
	Name string

	version Version
	loads   []*profile.Program
	samples []charged
	counts  []interval
	sites   *callsite.Index
}

type charged struct {
	*profile.Sample
	charge profile.Charge
}

// interval is a program's runs in a span of time.
type interval struct {
	start, end uint64
	annex.Timing
}

// Subjects lists the programs that the recording saw at work, by name.
func (v Version) Subjects() []*Subject {
	var subjects []*Subject
	if v.TestRun != nil {
		subjects = v.testedSubject()
	} else {
		subjects = v.namedSubjects()
	}
	p, event, sites := v.Profile, v.Profile.MainEvent(), callsite.NewIndex(v.Profile)
	subjectOf := map[*profile.Program]*Subject{}
	for _, subject := range subjects {
		subject.version, subject.sites = v, sites
		for _, load := range subject.loads {
			subjectOf[load] = subject
		}
	}
	for i := range p.Samples {
		if s := &p.Samples[i]; s.Event == event {
			charge := p.Charge(s)
			if subject := subjectOf[charge.Program]; subject != nil {
				subject.samples = append(subject.samples, charged{s, charge})
			}
		}
	}
	// The few runs with which a loader tries the kernel out are not work.
	const fewestRuns = 100
	return slices.DeleteFunc(subjects, func(s *Subject) bool {
		return v.TestRun == nil && len(s.samples) == 0 && s.counted().Runs < fewestRuns
	})
}

func (v Version) testedSubject() []*Subject {
	subject := &Subject{}
	for _, id := range append([]uint32{v.TestRun.ProgramID}, v.TestRun.TailCallIDs...) {
		if i := slices.IndexFunc(v.Profile.Programs, func(p *profile.Program) bool { return p.ID == id }); i >= 0 {
			subject.loads = append(subject.loads, v.Profile.Programs[i])
		} else if len(subject.loads) == 0 {
			return nil
		}
	}
	subject.Name = subject.loads[0].Name
	return []*Subject{subject}
}

func (v Version) namedSubjects() []*Subject {
	var subjects []*Subject
	byName, byID := map[string]*Subject{}, map[uint32]*Subject{}
	sampled := map[*profile.Program]bool{}
	for i := range v.Profile.Locations {
		sampled[v.Profile.Locations[i].Function.Program] = true
	}
	for _, load := range v.Profile.Programs {
		// The kernel counts for the whole host, where another process may run a program of the same name.
		if !v.Profile.SystemWide && !load.ByWorkload && !sampled[load] {
			continue
		}
		if byName[load.Name] == nil {
			byName[load.Name] = &Subject{Name: load.Name}
			subjects = append(subjects, byName[load.Name])
		}
		byID[load.ID] = byName[load.Name]
		byID[load.ID].loads = append(byID[load.ID].loads, load)
	}
	for _, stats := range v.Stats {
		for _, runs := range stats.Programs {
			if subject := byID[runs.ID]; subject != nil && runs.Runs > 0 {
				subject.counts = append(subject.counts, interval{cmp.Or(runs.Since, stats.Start), stats.End, annex.Timing{Runs: runs.Runs, Time: runs.Time}})
			}
		}
	}
	slices.SortFunc(subjects, func(a, b *Subject) int { return cmp.Compare(a.Name, b.Name) })
	return foldTailCalls(subjects)
}

// foldTailCalls joins a program without counts to its caller, since the kernel counts only the program that is
// entered. The caller is known if it alone, of all counted programs of that type, has a program array.
func foldTailCalls(subjects []*Subject) []*Subject {
	callers := map[string][]*Subject{}
	for _, s := range subjects {
		if len(s.counts) > 0 && slices.ContainsFunc(s.loads[0].Maps, func(m annex.Map) bool { return bpfprog.MapTypeName(m.Type) == "prog_array" }) {
			callers[s.loads[0].Type] = append(callers[s.loads[0].Type], s)
		}
	}
	return slices.DeleteFunc(subjects, func(s *Subject) bool {
		candidates := callers[s.loads[0].Type]
		if len(s.counts) > 0 || len(candidates) != 1 || candidates[0].loads[0].ByWorkload != s.loads[0].ByWorkload {
			return false
		}
		candidates[0].loads = append(candidates[0].loads, s.loads...)
		return true
	})
}

// Matches reports whether a user means this program.
func (s *Subject) Matches(name string) bool {
	return slices.ContainsFunc(s.loads, func(load *profile.Program) bool { return load.Matches(name) })
}

// Basis is the best one that the subject has.
func (s *Subject) Basis() Basis {
	switch {
	case s.version.TestRun != nil:
		return Timed
	case len(s.counts) == 0:
		return Total
	}
	var sampled profile.Weight
	for _, sample := range s.samples {
		sampled.Add(sample.Sample)
	}
	// Preemption can make the counted time some times too long, but hardly this much.
	const missedFactor = 20
	if sampled.Count == 0 || s.version.Event().IsTime && sampled.Period < s.counted().Time/missedFactor {
		return Counted
	}
	return Sampled
}

func (s *Subject) counted() (all annex.Timing) {
	for _, count := range s.counts {
		all.Add(count.Timing)
	}
	return all
}
