package text

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// StatOptions choose what is shown of each function beyond its table.
type StatOptions struct {
	Histogram bool
	Slowest   int
	// Ungrouped leaves the thousands' separators out of plain counts.
	Ungrouped bool
}

// Stat prints the counts of a whole measurement.
func Stat(w io.Writer, r *counts.Result, options StatOptions, style term.Style) error {
	out := &strings.Builder{}
	if r.Mode == counts.Plain {
		statPlain(out, r, options, style)
	} else {
		statCalls(out, r, options, style)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func statPlain(out *strings.Builder, r *counts.Result, options StatOptions, style term.Style) {
	whole := &r.Targets[0]
	runs := ""
	if r.Repeats != nil {
		runs = " (" + term.Plural(len(r.Repeats.Elapsed), "run") + ")"
	}
	fmt.Fprintf(out, "\n Performance counter stats for '%s'%s:\n\n", style.Bold(term.Clean(whole.Name)), runs)
	statPlainRows(out, r, "", options, style)
	if len(whole.Filtered) > 0 {
		fmt.Fprintf(out, "\n %s\n", style.Dim(term.CleanLines(strings.Join(whole.Filtered, "\n "))))
	}
	fmt.Fprintf(out, "\n%s\n\n", statElapsed(r))
	if r.Command != nil && r.Command.IsTarget && r.Repeats == nil {
		fmt.Fprintf(out, "%18.9f seconds user\n", r.Command.User.Seconds())
		fmt.Fprintf(out, "%18.9f seconds sys\n\n", r.Command.System.Seconds())
	}
}

func statElapsed(r *counts.Result) string {
	if r.Repeats != nil {
		if spread, ok := r.Repeats.Elapsed.Error(); ok {
			const layout = "%18.6f +- %.6f seconds time elapsed%s"
			return fmt.Sprintf(layout, r.End.Seconds(), spread/1e9, statSpread(r.Repeats.Elapsed))
		}
	}
	return fmt.Sprintf("%18.9f seconds time elapsed", r.End.Seconds())
}

// statSpread is "" where perf prints none.
func statSpread(series counts.Series) string {
	if percent, _ := series.ErrorPercent(); percent > 0 {
		return fmt.Sprintf("  ( +- %5.2f%% )", percent)
	}
	return ""
}

func threadLabel(t *counts.Target) string { return term.Clean(t.Name) + "-" + strconv.Itoa(t.Tid) }

func statPlainRows(out *strings.Builder, r *counts.Result, prefix string, options StatOptions, style term.Style) {
	for _, t := range r.Rows() {
		for i, e := range r.Events {
			line := prefix
			c := &t.Counters[i]
			if t.Tid != 0 {
				line += fmt.Sprintf("%24s", threadLabel(&t))
			}
			value, unit := plainValue(e, c)
			if c.Known && !options.Ungrouped {
				value = groupDigits(value)
			}
			line += fmt.Sprintf("%18s %-4s %-32s", value, term.Clean(unit), term.Clean(e.Name))
			if ratio, ok := r.Ratio(&t, i); ok {
				line += style.Dim(fmt.Sprintf(" # %8.3f %-20s", ratio.Value, ratio.Unit))
			} else if r.Repeats != nil {
				line += fmt.Sprintf("%32s", "")
			}
			if r.Repeats != nil {
				line += statSpread(r.Repeats.Totals[i])
			}
			if share := c.RunningPercent(); share < 100 {
				line += style.Warn("  (" + term.Percent(share) + ")")
			}
			out.WriteString(strings.TrimRight(line, " ") + "\n")
		}
	}
}

// groupDigits puts separators into a number that plainValue wrote.
func groupDigits(value string) string {
	whole, fraction, hasFraction := strings.Cut(value, ".")
	number, _ := strconv.ParseUint(whole, 10, 64)
	if hasFraction {
		return term.Count(number) + "." + fraction
	}
	return term.Count(number)
}

// plainValue spells a total as perf stat does.
func plainValue(e counts.Event, c *counts.Counter) (value, unit string) {
	scale, unit := e.PlainUnit()
	switch {
	case !c.Known || e.Unsupported:
		return e.Absence(), unit
	case scale != 0:
		return strconv.FormatFloat(float64(c.Total)*scale, 'f', 2, 64), unit
	}
	return strconv.FormatUint(c.Total, 10), unit
}

func statCalls(out *strings.Builder, r *counts.Result, options StatOptions, style term.Style) {
	targets := slices.Clone(r.Targets)
	slices.SortStableFunc(targets, func(a, b counts.Target) int {
		return cmp.Compare(b.Counters[0].Total, a.Counters[0].Total)
	})
	var uncalled []string
	for i := range targets {
		t := &targets[i]
		if t.HasCalls && t.Calls == 0 && len(t.Notes) == 0 && len(targets) > 1 {
			uncalled = append(uncalled, term.Clean(t.Name))
			continue
		}
		statTarget(out, r, t, options, style)
		out.WriteString("\n")
	}
	const most = 12
	if len(uncalled) > most {
		uncalled = append(uncalled[:most], fmt.Sprintf("and %d more", len(uncalled)-most))
	}
	if len(uncalled) > 0 {
		fmt.Fprintf(out, "%s\n\n", style.Wrap("No "+r.Noun()+"s: "+strings.Join(uncalled, ", "), "  "))
	}
	fmt.Fprintln(out, style.Dim("Measured for "+term.Duration(float64(r.End))+"."))
}

func statHeading(r *counts.Result, t *counts.Target, style term.Style) string {
	heading := style.Bold(term.Clean(t.Name)) + style.Dim(" ("+term.Clean(statWhere(r, t))+")")
	if !t.HasCalls {
		return heading + ": not measured"
	}
	heading += ": " + term.Plural(t.Calls, r.Noun())
	if t.Unfinished() > 0 {
		heading += ", " + style.Warn(term.Count(t.Unfinished())+" unfinished")
	}
	return heading
}

// statWhere names the program or binary of a target, with its address if others have its name.
func statWhere(r *counts.Result, t *counts.Target) string {
	if r.Mode == counts.Programs {
		if t.Load.Name != t.Name {
			return fmt.Sprintf("in %s, program %d", t.Load.Name, t.Load.ID)
		}
		return fmt.Sprintf("program %d", t.Load.ID)
	}
	namesakes := 0
	for i := range r.Targets {
		if r.Targets[i].Name == t.Name {
			namesakes++
		}
	}
	if namesakes > 1 {
		return fmt.Sprintf("%s at %#x", filepath.Base(t.Binary), t.Address)
	}
	return filepath.Base(t.Binary)
}

func statTarget(out *strings.Builder, r *counts.Result, t *counts.Target, options StatOptions, style term.Style) {
	fmt.Fprintln(out, statHeading(r, t, style))
	if t.Finished > 0 {
		table := statTable("")
		table.Columns = append(table.Columns, term.Column{Title: "bias", Right: true}, term.Column{})
		for i, e := range r.Events {
			c := &t.Counters[i]
			bias, remark := "-", ""
			if c.Bias != nil {
				bias = statAmount(e, float64(*c.Bias))
			}
			if ratio, ok := r.Ratio(t, i); ok {
				remark = fmt.Sprintf("# %.2f %s", ratio.Value, ratio.Unit)
				remark = strings.Replace(remark, " %", "%", 1)
			}
			if c.Known || t.HasReturns {
				table.Add(slices.Concat([]string{e.Name}, statCells(e, c), []string{bias, remark})...)
			}
		}
		_ = table.Write(out, style) // a Builder takes everything
	}
	for _, caveat := range sentence.All(r.Caveats(t)) {
		fmt.Fprintf(out, "  %s\n", style.Warn(style.Wrap("! "+term.Clean(caveat), "    ")))
	}
	statSlowest(out, r, t.Slowest[:min(options.Slowest, len(t.Slowest))], style)
	statThreads(out, r, t, style)
	for i, e := range r.Events {
		if options.Histogram {
			statHistogram(out, r, e, &t.Counters[i], style)
		}
	}
}

// statTable has the given columns of names, and then those of statCells.
func statTable(titles ...string) *term.Table {
	table := &term.Table{Indent: "  "}
	for _, title := range titles {
		table.Columns = append(table.Columns, term.Column{Title: title, Right: strings.HasSuffix(title, "s")})
	}
	for _, title := range statColumns {
		table.Columns = append(table.Columns, term.Column{Title: fmt.Sprintf("%7s", title), Right: true})
	}
	return table
}

var statColumns = []string{"total", "mean", "min", "p50", "p99", "max"}

// statFigures are the values of statColumns, as far as they are known.
func statFigures(c *counts.Counter) []float64 {
	switch {
	case !c.Known:
		return nil
	case len(c.Buckets) == 0:
		return []float64{float64(c.Total), c.Mean()}
	}
	median, tail := c.Percentile(50), c.Percentile(99)
	return []float64{float64(c.Total), c.Mean(), float64(c.Min), float64(median), float64(tail), float64(c.Max)}
}

func statCells(e counts.Event, c *counts.Counter) []string {
	cells := slices.Repeat([]string{"-"}, len(statColumns))
	for i, figure := range statFigures(c) {
		cells[i] = statAmount(e, figure)
	}
	return cells
}

func statAmount(e counts.Event, value float64) string {
	isWhole := value == math.Trunc(value)
	switch {
	case e.IsTime && value < 1000 && value > -1000:
		return fmt.Sprintf("%.0f ns", value)
	case e.IsTime:
		return term.Duration(value)
	case !isWhole && value < 1000:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
	return term.Count(int64(math.Round(value)))
}

func statSlowest(out *strings.Builder, r *counts.Result, calls []counts.Call, style term.Style) {
	if len(calls) == 0 {
		return
	}
	table := term.Table{Indent: "  ", Columns: []term.Column{
		{Title: "slowest, ended at", Right: true},
		{Title: "thread", Right: true},
	}}
	for _, e := range r.Events {
		table.Columns = append(table.Columns, term.Column{Title: e.Name, Right: true})
	}
	for _, call := range calls {
		cells := []string{fmt.Sprintf("%.6f s", call.Ended.Seconds()), strconv.Itoa(call.Tid)}
		for i, count := range call.Counts {
			cell := "-"
			if count >= 0 {
				cell = statAmount(r.Events[i], float64(count))
			}
			cells = append(cells, cell)
		}
		table.Add(cells...)
	}
	out.WriteString("\n")
	_ = table.Write(out, style) // a Builder takes everything
}

func statThreads(out *strings.Builder, r *counts.Result, t *counts.Target, style term.Style) {
	if len(t.Threads) == 0 {
		return
	}
	table := statTable("thread", r.Noun()+"s", "")
	for _, thread := range t.Threads {
		label, calls := threadLabel(&thread), term.Count(thread.Calls)
		for i, e := range r.Events {
			table.Add(append([]string{label, calls, e.Name}, statCells(e, &thread.Counters[i])...)...)
			label, calls = "", ""
		}
	}
	out.WriteString("\n")
	_ = table.Write(out, style) // a Builder takes everything
}

func statHistogram(out *strings.Builder, r *counts.Result, e counts.Event, c *counts.Counter, style term.Style) {
	const width = 40
	bars := c.Bars()
	if len(bars) == 0 {
		return
	}
	var most uint64
	for _, bar := range bars {
		most = max(most, bar.Calls)
	}
	table := term.Table{Indent: "  ", Columns: []term.Column{
		{Title: e.Name + " from", Right: true},
		{Title: "to", Right: true},
		{Title: r.Noun() + "s", Right: true},
		{},
	}}
	for _, bar := range bars {
		low := statAmount(e, float64(bar.Low))
		high := statAmount(e, float64(bar.High))
		length := (bar.Calls*width + most - 1) / most
		table.Add(low, high, term.Count(bar.Calls), strings.Repeat("█", int(length)))
	}
	out.WriteString("\n")
	_ = table.Write(out, style) // a Builder takes everything
}
