package text

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// Count prints what a version executes per run, and what of it never ran. all lifts the limits of one screen.
func Count(w io.Writer, style term.Style, r *runcost.TestRun, all bool) error {
	// Writing to a buffer cannot fail.
	var out bytes.Buffer
	p := r.Program
	writeCountHead(&out, style, r)
	writeRunFunctions(&out, style, p)
	writeRunLines(&out, style, p)
	writeHelperCalls(&out, style, r)
	writeCoverage(&out, style, runcost.CoverageOf(&r.TestRun.Exact), all)
	_ = Notes(&out, style, "Note", r.Notes)
	_, err := out.WriteTo(w)
	return err
}

func writeCountHead(out *bytes.Buffer, style term.Style, r *runcost.TestRun) {
	writeCountHeadline(out, style, r)
	fmt.Fprintln(out, style.Wrap(fmt.Sprintf("Exact, for %s on %s, from the maps as given.",
		term.Plural(r.Program.Runs, "run"), term.Clean(r.TestRun.Input)), ""))
	writeVerdicts(out, style, r.Verdicts)
}

func countPerRun(p *runcost.Program, count uint64) string {
	return Amount(float64(count)/float64(p.Runs), diff.Instructions)
}

func writeCountHeadline(out *bytes.Buffer, style term.Style, r *runcost.TestRun) {
	p := r.Program
	_, calls := runcost.HelperCallsOf(&r.TestRun.Exact, nil)
	helperCalls := countPerRun(p, calls) + " helper calls"
	if calls == p.Runs {
		helperCalls = "1 helper call"
	}
	headline := fmt.Sprintf("%s: %s instructions and %s per run", p.Name, countPerRun(p, p.Weight.Period), helperCalls)
	fmt.Fprintln(out, style.Bold(term.Clean(headline)))
}

func writeHelperCalls(out *bytes.Buffer, style term.Style, r *runcost.TestRun) {
	helpers, _ := runcost.HelperCallsOf(&r.TestRun.Exact, nil)
	if len(helpers) == 0 {
		return
	}
	table := term.Table{Indent: "  ", Columns: []term.Column{{Title: "Per run", Right: true}, {Title: "Helper"}}}
	for _, helper := range helpers {
		table.Add(countPerRun(r.Program, helper.Calls), helper.Helper)
	}
	out.WriteString("\n")
	_ = table.Write(out, style)
}

func writeCoverage(out *bytes.Buffer, style term.Style, c runcost.Coverage, all bool) {
	if c.Known == 0 {
		return
	}
	share := func(part, whole int, noun string) string {
		percent := verdictShare(100 * float64(part) / float64(whole))
		if part == 0 {
			percent = "0%"
		}
		return fmt.Sprintf("%s of %s (%s of %s)", percent, noun, term.Count(part), term.Count(whole))
	}
	heading := "Coverage: " + share(c.Ran, c.Known, "lines")
	if c.Ways > 0 {
		heading += ", " + share(c.WaysTaken, c.Ways, "branches")
	}
	fmt.Fprintln(out, "\n"+style.Bold(heading))
	neverRan := func(line annex.CountedLine) bool { return line.Executions == 0 && !line.Merged }
	isMerged := func(line annex.CountedLine) bool { return line.Merged }
	writePlaces(out, style, "Never ran", lineRanges(c.Lines, neverRan), all)
	writePlaces(out, style, "Has a jump that went only one way", oneWayLines(c), all)
	writePlaces(out, style, "Unknown: merged with its condition", lineRanges(c.Lines, isMerged), all)
}

func oneWayLines(c runcost.Coverage) (rows [][2]string) {
	for _, line := range c.Lines {
		isOnLine := func(branch annex.CountedBranch) bool { return branch.File == line.File && branch.Line == line.Line }
		if slices.ContainsFunc(c.OneWay, isOnLine) {
			rows = append(rows, [2]string{placeOfCounted(line), strings.TrimSpace(line.Text)})
		}
	}
	return rows
}

func placeOfCounted(line annex.CountedLine) string {
	return profile.SourceLine{File: line.File, Line: int(line.Line)}.String()
}

// lineRanges joins the chosen lines that have no other code between them, and quotes the first of each range.
func lineRanges(lines []annex.CountedLine, isChosen func(annex.CountedLine) bool) (rows [][2]string) {
	for first := 0; first < len(lines); first++ {
		if !isChosen(lines[first]) {
			continue
		}
		start := lines[first]
		for first+1 < len(lines) && lines[first+1].File == start.File && isChosen(lines[first+1]) {
			first++
		}
		place := placeOfCounted(start)
		if end := lines[first].Line; end != start.Line {
			place += "-" + strconv.Itoa(int(end))
		}
		rows = append(rows, [2]string{place, strings.TrimSpace(start.Text)})
	}
	return rows
}

func writePlaces(out *bytes.Buffer, style term.Style, title string, rows [][2]string, all bool) {
	const usual = 6
	if len(rows) == 0 {
		return
	}
	shown := len(rows)
	if !all {
		shown = min(shown, usual)
	}
	table := term.Table{Indent: "  ", Columns: []term.Column{{Title: "Lines"}, {Title: title}}}
	for _, row := range rows[:shown] {
		table.Add(row[0], row[1])
	}
	if shown < len(rows) {
		table.Add("", "["+term.Plural(len(rows)-shown, "more place")+"; --all lists them]")
	}
	out.WriteString("\n")
	_ = table.Write(out, style)
}
