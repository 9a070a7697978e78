package text

import (
	"fmt"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/format/annex"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// BehaviourDetails has the lines that go under a headline of different behaviour: its bytes, and what else differs.
// They are clean.
func BehaviourDetails(r *diff.Result, version int) []string {
	b := r.Behaviour(version)
	if b == nil || !b.Differs() {
		return nil
	}
	names := VersionNames(r)
	lines := byteDiff(b.First, term.Clean(names[0]), term.Clean(names[version]))
	for _, detail := range sentence.BehaviourDetails(b) {
		lines = append(lines, term.Clean(detail)+".")
	}
	return lines
}

// byteDiff sets the rows that differ above each other, and marks the bytes.
func byteDiff(d annex.Difference, before, after string) (lines []string) {
	const perRow = 16
	rowOf := func(data []byte, from int) []byte { return data[min(from, len(data)):min(from+perRow, len(data))] }
	for from := 0; from < max(len(d.BeforeBytes), len(d.AfterBytes)); from += perRow {
		first := rowOf(d.BeforeBytes, from)
		second := rowOf(d.AfterBytes, from)
		marks := ""
		for i := range max(len(first), len(second)) {
			if i < len(first) && i < len(second) && first[i] == second[i] {
				marks += "   "
			} else {
				marks += "^^ "
			}
		}
		marks = strings.TrimRight(marks, " ")
		if marks == "" {
			continue
		}
		const width = 3*perRow - 1
		lines = append(lines,
			fmt.Sprintf("%4d  %-*s  %s", d.ExcerptOffset+uint64(from), width, fmt.Sprintf("% x", first), before),
			fmt.Sprintf("      %-*s  %s", width, fmt.Sprintf("% x", second), after),
			"      "+marks)
	}
	return lines
}
