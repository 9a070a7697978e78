package text

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/view/term"
)

// StatInterval prints one interval, in columns that line up with those of the others.
func StatInterval(w io.Writer, r *counts.Result, options StatOptions, style term.Style) error {
	out := &strings.Builder{}
	if r.Mode == counts.Plain {
		if r.Start == 0 {
			fmt.Fprintln(out, style.Dim("#           time            counts unit events"))
		}
		statPlainRows(out, r, fmt.Sprintf("%16.9f", r.End.Seconds()), options, style)
	} else {
		statIntervalCalls(out, r, style)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func statIntervalCalls(out *strings.Builder, r *counts.Result, style term.Style) {
	eventWidth := 0
	for _, e := range r.Events {
		eventWidth = max(eventWidth, len(e.Name))
	}
	line := func(at, calls, event string, cells []string, name string) string {
		text := fmt.Sprintf("%9s %10s  %-*s", at, calls, eventWidth, term.Clean(event))
		for _, cell := range cells {
			text += fmt.Sprintf(" %10s", cell)
		}
		return strings.TrimRight(text+"  "+name, " ")
	}
	if r.Start == 0 {
		fmt.Fprintln(out, style.Dim(line("time", r.Noun()+"s", "", statColumns, "")))
	}
	rows := func(t *counts.Target, name string) {
		at, calls := fmt.Sprintf("%.3f", r.End.Seconds()), term.Count(t.Calls)
		for i, e := range r.Events {
			if i == 0 || t.Counters[i].Known {
				fmt.Fprintln(out, line(at, calls, e.Name, statCells(e, &t.Counters[i]), name))
				// Only a target's first row is labelled.
				at, calls = "", ""
				name = ""
			}
		}
	}
	for _, t := range r.Targets {
		if t.HasCalls && (t.Calls+t.Finished > 0 || len(r.Targets) == 1) {
			rows(&t, term.Clean(t.Name))
		}
		for _, thread := range t.Threads {
			rows(&thread, term.Clean(t.Name)+" in "+threadLabel(&thread))
		}
	}
}

// StatCSV prints a measurement or an interval as fields. Those of plain counting are perf stat's.
func StatCSV(w io.Writer, r *counts.Result, separator string) error {
	var out strings.Builder
	write := func(fields ...[]string) {
		all := slices.Concat(fields...)
		for i, field := range all {
			all[i] = term.Clean(field)
			if strings.Contains(field, separator) || strings.Contains(field, `"`) {
				all[i] = `"` + strings.ReplaceAll(all[i], `"`, `""`) + `"`
			}
		}
		out.WriteString(strings.Join(all, separator) + "\n")
	}
	var at, atTitle []string
	if r.IsInterval {
		at = []string{fmt.Sprintf("%.9f", r.End.Seconds())}
		atTitle = []string{"time"}
	}
	if r.Mode != counts.Plain && r.Start == 0 {
		write(atTitle, []string{"name", "thread", "calls", "unfinished", "event"}, statColumns, []string{"bias"})
	}
	for _, t := range r.Rows() {
		for i := range r.Events {
			if r.Mode == counts.Plain {
				write(at, plainFields(r, &t, i))
				continue
			}
			write(at, []string{t.Name, ""}, callFields(r, &t, i))
			for _, thread := range t.Threads {
				write(at, []string{t.Name, strconv.Itoa(thread.Tid)}, callFields(r, &thread, i))
			}
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func plainFields(r *counts.Result, t *counts.Target, index int) (fields []string) {
	if t.Tid != 0 {
		fields = []string{threadLabel(t)}
	}
	c := &t.Counters[index]
	value, unit := plainValue(r.Events[index], c)
	running := fmt.Sprint(c.Running.Nanoseconds())
	runningPercent := fmt.Sprintf("%.2f", c.RunningPercent())
	fields = append(fields, value, unit, r.Events[index].Name)
	if r.Repeats != nil && len(r.Repeats.Elapsed) > 1 {
		spread, _ := r.Repeats.Totals[index].ErrorPercent()
		fields = append(fields, fmt.Sprintf("%.2f%%", spread))
	}
	fields = append(fields, running, runningPercent)
	if ratio, ok := r.Ratio(t, index); ok {
		return append(fields, fmt.Sprintf("%.3f", ratio.Value), strings.TrimPrefix(ratio.Unit, "% "))
	}
	return append(fields, "", "")
}

func callFields(r *counts.Result, t *counts.Target, index int) []string {
	c := &t.Counters[index]
	fields := make([]string, 4+len(statColumns))
	if t.HasCalls {
		fields[0] = fmt.Sprint(t.Calls)
	}
	if t.HasReturns && !r.IsInterval {
		fields[1] = fmt.Sprint(t.Unfinished())
	}
	fields[2] = r.Events[index].Name
	for i, figure := range statFigures(c) {
		fields[3+i] = strings.TrimSuffix(strconv.FormatFloat(figure, 'f', 2, 64), ".00")
	}
	if c.Bias != nil {
		fields[len(fields)-1] = fmt.Sprint(*c.Bias)
	}
	return fields
}
