package diff

import (
	"cmp"
	"slices"
	"strings"

	"hotbee/internal/analysis/cost"
)

// matchedLines is one line in each version.
type matchedLines struct {
	lines []*cost.Line
	marks []Mark
	// text is that of the earliest version, without white space.
	text string
}

// matchLines follows a function's lines through its versions, of which some may be nil.
func matchLines(functions []*cost.Function) []*matchedLines {
	var rows []*matchedLines
	lineless := &matchedLines{lines: make([]*cost.Line, len(functions)), marks: make([]Mark, len(functions))}
	for version, function := range functions {
		if function == nil {
			continue
		}
		lines := function.Lines
		if last := len(lines) - 1; last >= 0 && lines[last].Source.Line == 0 {
			lineless.lines[version] = lines[last]
			lines = lines[:last]
		}
		rows = merge(rows, lines, version, len(functions))
	}
	for _, row := range rows {
		for version, line := range row.lines {
			if line != nil && row.lines[0] == nil {
				row.marks[version] = Added
			} else if line == nil && row.lines[0] != nil {
				row.marks[version] = Removed
			}
		}
	}
	if slices.ContainsFunc(lineless.lines, func(line *cost.Line) bool { return line != nil }) {
		rows = append(rows, lineless)
	}
	return rows
}

// merge adds a version's lines to the rows.
func merge(rows []*matchedLines, lines []*cost.Line, version, versions int) []*matchedLines {
	before, after := make([]string, len(rows)), make([]string, len(lines))
	for i, row := range rows {
		before[i] = row.text
	}
	for i, line := range lines {
		// An object may have been built without its sources' text.
		after[i] = cmp.Or(strings.Join(strings.Fields(line.Source.Text), ""), line.Source.String())
	}
	// added has the new rows that go before each old one, and last those that go at the end.
	added := make([][]*matchedLines, len(rows)+1)
	var waiting []*matchedLines
	for i, pair := range align(before, after) {
		if pair.partner < 0 {
			row := &matchedLines{lines: make([]*cost.Line, versions), marks: make([]Mark, versions), text: after[i]}
			row.lines[version] = lines[i]
			waiting = append(waiting, row)
			continue
		}
		rows[pair.partner].lines[version] = lines[i]
		rows[pair.partner].marks[version] = pair.mark
		if pair.mark != Moved {
			added[pair.partner] = waiting
			waiting = nil
		}
	}
	added[len(rows)] = waiting
	var merged []*matchedLines
	for i, row := range rows {
		merged = append(append(merged, added[i]...), row)
	}
	return append(merged, added[len(rows)]...)
}

// pairing says which earlier line a later one is. Its partner is -1 for a new line.
type pairing struct {
	partner int
	mark    Mark
}

// align pairs equal lines that keep their order, then equal lines that moved, then similar lines in the same place.
func align(before, after []string) []pairing {
	pairs := make([]pairing, len(after))
	taken := make([]bool, len(before))
	for i := range pairs {
		pairs[i].partner = -1
	}
	pair := func(earlier, later int, mark Mark) { pairs[later], taken[earlier] = pairing{earlier, mark}, true }
	anchors := bestPairs(len(before), len(after), func(i, j int) float32 {
		if before[i] == after[j] {
			return 1
		}
		return 0
	})
	for _, anchor := range anchors {
		pair(anchor[0], anchor[1], Same)
	}
	free := map[string][]int{}
	for i, text := range before {
		if !taken[i] {
			free[text] = append(free[text], i)
		}
	}
	for j, text := range after {
		if pairs[j].partner < 0 && len(free[text]) > 0 {
			pair(free[text][0], j, Moved)
			free[text] = free[text][1:]
		}
	}
	var from [2]int
	for _, to := range append(anchors, [2]int{len(before), len(after)}) {
		const similarEnough = 0.5
		score := func(i, j int) float32 {
			earlier, later := from[0]+i, from[1]+j
			if taken[earlier] || pairs[later].partner >= 0 {
				return 0
			}
			return similarity(before[earlier], after[later]) - similarEnough
		}
		for _, edit := range bestPairs(to[0]-from[0], to[1]-from[1], score) {
			pair(from[0]+edit[0], from[1]+edit[1], Edited)
		}
		from = [2]int{to[0] + 1, to[1] + 1}
	}
	return pairs
}

// bestPairs picks pairs that keep their order and have the highest sum of scores, each above 0.
// Beyond any real function's size it gives up, and equal lines then pass for moved ones.
func bestPairs(rows, columns int, score func(i, j int) float32) [][2]int {
	const maxCells = 16 << 20
	if rows == 0 || columns == 0 || rows > maxCells/columns {
		return nil
	}
	width := columns + 1
	best := make([]float32, (rows+1)*width)
	for i := rows - 1; i >= 0; i-- {
		for j := columns - 1; j >= 0; j-- {
			at := i*width + j
			best[at] = max(best[at+width], best[at+1], best[at+width+1]+score(i, j))
		}
	}
	var pairs [][2]int
	for i, j := 0, 0; i < rows && j < columns; {
		switch at, gain := i*width+j, score(i, j); {
		case gain > 0 && best[at] == best[at+width+1]+gain:
			pairs = append(pairs, [2]int{i, j})
			i++
			j++
		case best[at] == best[at+width]:
			i++
		default:
			j++
		}
	}
	return pairs
}

// similarity is the share of their pairs of neighbouring characters that two texts have in common (Dice's coefficient).
func similarity(a, b string) float32 {
	const longest = 255
	a = a[:min(len(a), longest)]
	b = b[:min(len(b), longest)]
	if len(a) < 2 || len(b) < 2 {
		return 0
	}
	var counts [1024]uint8
	slot := func(text string, i int) int { return (int(text[i-1])*97 + int(text[i])) % len(counts) }
	for i := 1; i < len(a); i++ {
		counts[slot(a, i)]++
	}
	common := 0
	for i := 1; i < len(b); i++ {
		if counts[slot(b, i)] > 0 {
			counts[slot(b, i)]--
			common++
		}
	}
	return 2 * float32(common) / float32(len(a)+len(b)-2)
}
