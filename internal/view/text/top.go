package text

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/view/term"
)

// TopColumns are the headings of TopNumbers.
var TopColumns = [4]string{"CPU", "Sampled", "Runs/s", "ns/run"}

// TopNumbers spells a row's numbers. A count that could not be read is ?, and a sum that lacks one ends in +.
func TopNumbers(in *activity.Interval, usage activity.Usage) [4]string {
	sampled := term.Percent(in.Percent(usage.Sampled.Period))
	if !usage.Known {
		return [4]string{"?", sampled, "?", "?"}
	}
	perRun := "-"
	if ns, known := usage.PerRun(); known {
		perRun = term.Count(uint64(ns + 0.5))
	}
	atLeast := ""
	if usage.Uncounted > 0 {
		atLeast = "+"
	}
	cpu := term.Percent(in.Percent(usage.Time)) + atLeast
	return [4]string{cpu, sampled, rate(in.PerSecond(usage.Runs)) + atLeast, perRun}
}

// rate never rounds a program that ran down to 0.
func rate(perSecond float64) string {
	if 0 < perSecond && perSecond < 9.95 {
		return strconv.FormatFloat(max(perSecond, 0.1), 'f', 1, 64)
	}
	return term.Count(uint64(perSecond + 0.5))
}

// TopHeadline sums up an interval.
func TopHeadline(in *activity.Interval) string {
	total := in.Total()
	gone := 0
	for i := range in.Programs {
		if in.Programs[i].Gone {
			gone++
		}
	}
	line := term.Plural(len(in.Programs)-gone, "program")
	if gone > 0 {
		line += " and " + term.Count(gone) + " gone"
	}
	if len(in.Programs) == 0 {
		return line
	}
	numbers := TopNumbers(in, total)
	return fmt.Sprintf("%s: %s of a CPU, %s sampled, %s runs/s", line, numbers[0], numbers[1], numbers[2])
}

// TopName is a row's name, which says so if its programs are gone.
func TopName(row *activity.Row) string {
	if row.Gone {
		return row.Name + " (gone)"
	}
	return row.Name
}

// Top prints one interval as a table of programs, or of their owners.
func Top(w io.Writer, style term.Style, in *activity.Interval, order activity.Order, byOwner bool) error {
	var table term.Table
	for _, title := range TopColumns {
		table.Columns = append(table.Columns, term.Column{Title: title, Right: true})
	}
	rows := activity.FoldGone(in.Programs)
	labels := []term.Column{{Title: "ID", Right: true}, {Title: "Program"}, {Title: "Type"}, {Title: "Owner"}}
	if byOwner {
		rows = activity.Owners(in.Programs)
		labels = []term.Column{{Title: "Programs", Right: true}, {Title: "Owner"}}
	}
	table.Columns = append(table.Columns, labels...)
	for _, row := range activity.Sorted(rows, order) {
		numbers := TopNumbers(in, row.Usage)
		if byOwner {
			table.Add(append(numbers[:], term.Count(len(row.Loads)), row.Name)...)
			continue
		}
		kind := term.Cut(cmp.Or(ProgramKind(row.Loads[0]), "-"), 40)
		table.Add(append(numbers[:], cmp.Or(ProgramIDs(row.Loads), "-"), TopName(&row), kind, row.Owner())...)
	}
	when := in.Ended.Format("15:04:05") + ", over " + term.Duration(float64(in.Duration))
	if _, err := fmt.Fprintln(w, style.Bold(when+": "+TopHeadline(in))); err != nil || len(rows) == 0 {
		return err
	}
	return table.Write(w, style)
}
