package diff

import (
	"slices"
	"strings"

	"hotbee/internal/analysis/estimate"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
)

// skid is how many nanoseconds per run slip from one line to another when code moves by a few bytes.
const skid = 1

// dismissSkid calls a smaller change noise, on a line or a function that was not touched.
func (p *Program) dismissSkid(function *Function) {
	if !p.PerRun || p.Unit != Nanoseconds {
		return
	}
	for change := range function.Changes {
		anyTouched := false
		for _, line := range function.Lines {
			if p.isTouched(line, change+1) {
				anyTouched = true
			} else {
				dismissSmall(line.Changes[change])
			}
		}
		if !anyTouched {
			dismissSmall(function.Changes[change])
			dismissSmall(function.Total.Changes[change])
		}
	}
}

func dismissSmall(change *estimate.Change) {
	if change != nil {
		change.Dismiss(skid)
	}
}

// isTouched looks in the source for a line that has code in only one version, which may be the compiler's doing.
func (p *Program) isTouched(line *Line, version int) bool {
	switch line.Marks[version-1] {
	case Added:
		return !hasText(p.Measured[0], line.Sources[version])
	case Removed:
		return !hasText(p.Measured[version], line.Sources[0])
	default:
		return line.Marks[version-1] == Edited
	}
}

func hasText(program *runcost.Program, line profile.SourceLine) bool {
	text := strings.TrimSpace(line.Text)
	if program == nil || text == "" {
		return false
	}
	isSame := func(other string) bool { return strings.TrimSpace(other) == text }
	for _, load := range program.Loads {
		if load.Source == nil {
			continue
		}
		for _, lines := range load.Source.Files {
			if slices.ContainsFunc(lines, isSame) {
				return true
			}
		}
	}
	return false
}
