package names

import (
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/base/wording"
)

// maxListed is how many binaries a warning names.
const maxListed = 4

func (s *Sources) note(problem error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.problems = append(s.problems, problem)
}

// Warnings words what could not be loaded so far.
func (s *Sources) Warnings() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var warnings []string
	for _, problem := range s.problems {
		warnings = append(warnings, problem.Error())
	}
	for _, binary := range s.opened {
		for _, problem := range binary.Problems() {
			warnings = append(warnings, problem.Error())
		}
	}
	slices.Sort(warnings)
	warnings = slices.Compact(warnings)
	if unlisted := len(warnings) - maxListed; unlisted > 1 {
		warnings = append(warnings[:maxListed], fmt.Sprintf("%d more binaries have such faults", unlisted))
	}
	if len(s.missing) > 0 {
		count, list := listBinaries(s.missing)
		warnings = append(warnings, fmt.Sprintf("addresses are shown without names for %s "+
			"not found on this machine (%s); --symfs names a folder to look in", count, list))
	}
	if len(s.unverified) > 0 {
		count, list := listBinaries(s.unverified)
		warnings = append(warnings, fmt.Sprintf("names may be wrong for %s (%s): "+
			"the recording is from another host and has no build ID to check this machine's copy against", count, list))
	}
	return warnings
}

func listBinaries(names []string) (count, list string) {
	distinct := slices.Compact(slices.Sorted(slices.Values(names)))
	count = wording.Counted(len(distinct), "binary", "binaries")
	if len(distinct) > maxListed {
		return count, strings.Join(distinct[:maxListed], ", ") + ", …"
	}
	return count, strings.Join(distinct, ", ")
}
