package diff

import (
	"cmp"
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
)

// LacksPrograms reports whether a recording has no BPF program at work, or is measured by its waits,
// so that only all code can be compared.
func LacksPrograms(versions []runcost.Version) bool {
	isDriven := func(v runcost.Version) bool { return v.TestRun != nil || isCommand(v) }
	isUsers := func(s *runcost.Subject) bool { return !profile.IsWaitHook(s.Name) }
	hasNone := func(v runcost.Version) bool { return !slices.ContainsFunc(v.Subjects(), isUsers) || v.Event.HasWaits() }
	return !slices.ContainsFunc(versions, isDriven) && slices.ContainsFunc(versions, hasNone)
}

// IsAllCode reports whether it stands for whole recordings, and not for a BPF program.
func (p *Program) IsAllCode() bool { return p.Measured[0] != nil && p.Measured[0].IsAllCode() }

// namesakes are the names that several functions have in one version. Their binaries must tell those apart.
// All others match by name alone, since the versions' binaries may have different names.
func namesakes(p *Program, functionsOf func(*cost.Breakdown) []*cost.Function) map[string]bool {
	shared := map[string]bool{}
	for _, measured := range p.Measured {
		if measured == nil {
			continue
		}
		seen := map[string]bool{}
		for _, function := range functionsOf(measured.Breakdown) {
			shared[function.Name] = shared[function.Name] || seen[function.Name]
			seen[function.Name] = true
		}
	}
	return shared
}

// comparableLines matches the lines of a function that is not BPF code. Only those with samples are known, so none is
// added or removed. It has none unless every version's have their text: a line's number may have changed.
func comparableLines(same []*cost.Function) []*matchedLines {
	hasText := func(line *cost.Line) bool { return line.Source.Text != "" }
	for _, function := range same {
		if function != nil && !slices.ContainsFunc(function.Lines, hasText) {
			return nil
		}
	}
	rows := keepPlaces(matchLines(same))
	for _, row := range rows {
		for version, mark := range row.marks {
			if mark != Edited {
				row.marks[version] = Same
			}
		}
	}
	return rows
}

// keepPlaces parts lines that were paired for their likeness, though they are two lines of one file. All versions'
// text is read from the files as they are now, so neither is an edit of the other.
func keepPlaces(rows []*matchedLines) []*matchedLines {
	type stray struct {
		line    *cost.Line
		version int
		from    *matchedLines
	}
	var strays []stray
	for _, row := range rows {
		first := cmp.Or(row.lines...).Source
		for version, line := range row.lines {
			if line != nil && line.Source.File == first.File && line.Source.Line != first.Line {
				strays = append(strays, stray{line, version, row})
				row.lines[version], row.marks[version] = nil, Same
			}
		}
	}
	for _, s := range strays {
		home := slices.IndexFunc(rows, func(row *matchedLines) bool {
			return row.lines[s.version] == nil && cmp.Or(row.lines...).Source == s.line.Source
		})
		if home < 0 {
			home = slices.Index(rows, s.from) + 1
			row := &matchedLines{lines: make([]*cost.Line, len(s.from.lines)), marks: make([]Mark, len(s.from.lines))}
			rows = slices.Insert(rows, home, row)
		}
		rows[home].lines[s.version] = s.line
	}
	return rows
}
