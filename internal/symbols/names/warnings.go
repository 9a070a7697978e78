package names

import (
	"maps"
	"slices"

	"hotbee/internal/profile"
)

// maxListed is how many faults are given one by one.
const maxListed = 4

func (s *Sources) note(problem error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.problems[problem.Error()] = true
}

// Warnings says what could not be loaded so far.
func (s *Sources) Warnings() (warnings []profile.Notice) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	faults := s.faults()
	for i, fault := range faults {
		if unlisted := len(faults) - i; i == maxListed && unlisted > 1 {
			warnings = append(warnings, profile.Notice{Kind: profile.MoreSymbolFaults, Count: uint64(unlisted)})
			break
		}
		warnings = append(warnings, profile.Notice{Kind: profile.SymbolFault, Cause: fault})
	}
	if len(s.missing) > 0 {
		warnings = append(warnings, profile.Notice{Kind: profile.MissingBinaries, Names: distinct(s.missing)})
	}
	if len(s.unverified) > 0 {
		warnings = append(warnings, profile.Notice{Kind: profile.UncheckedBinaries, Names: distinct(s.unverified)})
	}
	return warnings
}

func (s *Sources) faults() []string {
	faults := slices.Collect(maps.Keys(s.problems))
	for _, binary := range s.opened {
		for _, problem := range binary.Problems() {
			faults = append(faults, problem.Error())
		}
	}
	return distinct(faults)
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
