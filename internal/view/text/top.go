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
	cpu, runs, perRun := "?", "?", "?"
	if usage.Counted > 0 {
		cpu, runs, perRun = term.Percent(in.Percent(usage.Time)), rate(in.PerSecond(usage.Runs)), "-"
		if ns, known := usage.NanosecondsPerRun(); known {
			perRun = term.Count(uint64(ns + 0.5))
		}
		if usage.Uncounted > 0 {
			cpu, runs = cpu+"+", runs+"+"
		}
	}
	return [4]string{cpu, term.Percent(in.Percent(usage.Sampled.Period)), runs, perRun}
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
	total, gone := in.Total(), 0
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
	if byOwner {
		rows = activity.Owners(in.Programs)
		table.Columns = append(table.Columns, term.Column{Title: "Programs", Right: true}, term.Column{Title: "Owner"})
	} else {
		table.Columns = append(table.Columns, term.Column{Title: "ID", Right: true}, term.Column{Title: "Program"}, term.Column{Title: "Type"}, term.Column{Title: "Owner"})
	}
	for _, row := range activity.Sorted(rows, order) {
		numbers, first := TopNumbers(in, row.Usage), row.Programs[0]
		if byOwner {
			table.Add(append(numbers[:], term.Count(len(row.Programs)), row.Name)...)
		} else {
			table.Add(append(numbers[:], cmp.Or(programIDs(row.Programs), "-"), TopName(&row), term.Cut(cmp.Or(first.Attach(), first.Type, "-"), 40), row.Owner())...)
		}
	}
	heading := fmt.Sprintf("%s, over %s: %s", in.Ended.Format("15:04:05"), term.Duration(float64(in.Duration)), TopHeadline(in))
	if _, err := fmt.Fprintln(w, style.Bold(heading)); err != nil || len(rows) == 0 {
		return err
	}
	return table.Write(w, style)
}
