package text

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// These keep the overview to one screen.
const (
	overviewPrograms  = 7
	overviewHooks     = 2
	overviewFunctions = 4
	overviewLines     = 9
	overviewElsewhere = 12
)

// Overview prints which programs cost what, and their hottest lines. Where no program has
// samples, it prints the rows of elsewhere, a table by shared object and symbol.
func Overview(w io.Writer, style term.Style, p *profile.Profile, o *report.Overview, elsewhere *report.Table) error {
	// Writing to a buffer cannot fail.
	var out bytes.Buffer
	out.WriteString(style.Bold(style.Wrap(headline(p, o), "")) + "\n")
	if len(o.Programs) > 0 {
		out.WriteString("\n")
		_ = programTable(style, o).Write(&out, style)
		writeHottestLines(&out, style, o)
	} else if elsewhere != nil && len(elsewhere.Rows) > 0 {
		out.WriteString("\n")
		_ = elsewhereTable(style, elsewhere).Write(&out, style)
	}
	_, err := w.Write(out.Bytes())
	return err
}

func headline(p *profile.Profile, o *report.Overview) string {
	line := term.Plural(o.Event.Samples, "sample") + " of " + term.Clean(o.Event.Name)
	if p.End > p.Start {
		line += " over " + term.Duration(float64(p.End-p.Start))
	}
	switch {
	case o.Event.Samples == 0:
		return line
	case len(o.Programs) == 0:
		return line + ", none in a BPF program"
	}
	return line + ", " + term.Percent(o.InPrograms.Percent(o.Event.Period)) + " in BPF programs"
}

// shareTable is a table whose first column is a share, coloured by its size.
type shareTable struct {
	term.Table
	whole  uint64
	shares []float64
}

func newShareTable(style term.Style, whole uint64, columns ...term.Column) *shareTable {
	t := &shareTable{Table: term.Table{Columns: columns}, whole: whole}
	t.Paint = func(row, column int, cell string) string {
		if column == 0 {
			return style.Heat(t.shares[row], cell)
		}
		return cell
	}
	return t
}

func (t *shareTable) add(weight profile.Weight, cells ...string) {
	share := weight.Percent(t.whole)
	t.shares = append(t.shares, share)
	t.Add(append([]string{fmt.Sprintf("%8s", term.Percent(share))}, cells...)...)
}

func programTable(style term.Style, o *report.Overview) *shareTable {
	amount := func(w profile.Weight) string { return term.Count(w.Count) }
	amountTitle := "Samples"
	if o.Event.IsTime {
		amountTitle, amount = "CPU time", func(w profile.Weight) string { return term.Duration(float64(w.Period)) }
	}
	t := newShareTable(style, o.Event.Period, term.Column{Title: "Overhead", Right: true}, term.Column{Title: amountTitle, Right: true},
		term.Column{Title: "Program"}, term.Column{Title: "ID", Right: true}, term.Column{Title: "Type"})
	for _, program := range o.Programs[:min(len(o.Programs), overviewPrograms)] {
		first := program.Loads[0]
		t.add(program.Weight, amount(program.Weight), first.Name, programIDs(program.Loads), cmp.Or(first.Attach(), first.Type))
		if len(program.Functions) > 1 && len(o.Programs) <= 2 {
			for _, function := range program.Functions[:min(len(program.Functions), overviewFunctions)] {
				t.add(function.Weight, amount(function.Weight), "  "+function.Name)
			}
		}
	}
	if len(o.Programs) > overviewPrograms {
		var rest profile.Weight
		for _, program := range o.Programs[overviewPrograms:] {
			rest = rest.Plus(program.Weight)
		}
		t.add(rest, amount(rest), "["+term.Plural(len(o.Programs)-overviewPrograms, "more program")+"]")
	}
	if len(o.Hooks) > 0 {
		var names []string
		for _, hook := range o.Hooks[:min(len(o.Hooks), overviewHooks)] {
			names = append(names, hook.Name)
		}
		t.add(o.InHooks, amount(o.InHooks), report.HookOverhead, "", strings.Join(names, ", "))
	}
	return t
}

func programIDs(loads []*profile.Program) string {
	switch {
	case len(loads) > 1:
		return term.Plural(len(loads), "load")
	case loads[0].ID == 0:
		return ""
	}
	return strconv.FormatUint(uint64(loads[0].ID), 10)
}

func writeHottestLines(out *bytes.Buffer, style term.Style, o *report.Overview) {
	programs := o.Programs[:min(len(o.Programs), 3)]
	for len(programs) > 1 && programs[len(programs)-1].Weight.Period < programs[0].Weight.Period/20 {
		programs = programs[:len(programs)-1]
	}
	for _, program := range programs {
		if !hasSource(program) {
			continue
		}
		t := newShareTable(style, o.Event.Period, term.Column{Right: true}, term.Column{}, term.Column{})
		for room, i := overviewLines/len(programs), 0; i < len(program.Lines) && len(t.shares) < room; i++ {
			addLine(t, program.Lines[i])
		}
		out.WriteString("\n" + style.Bold("Hottest lines of "+term.Clean(program.Loads[0].Name)) + "\n")
		_ = t.Write(out, style)
	}
}

func hasSource(program *report.ProgramCost) bool {
	for _, line := range program.Lines {
		if line.Source.File != "" {
			return true
		}
	}
	return false
}

func addLine(t *shareTable, line *report.LineCost) {
	source := strings.TrimSpace(line.Source.Text)
	if line.Source.Line == 0 {
		source = "(code of " + line.Function + " that the compiler gave no line)"
	}
	note := ""
	if 2*line.InterruptsOff.Period > line.Weight.Period {
		// The unlock is not what took the time, so its text does not come first.
		source = "[deferred] interrupts were off before: " + source
	} else if len(line.Helpers) > 0 && 10*line.Helpers[0].Weight.Period >= line.Weight.Period {
		note = fmt.Sprintf("└ %s in %s", term.Percent(line.Helpers[0].Weight.Percent(t.whole)), line.Helpers[0].Name)
	}
	if t.add(line.Weight, cmp.Or(line.Source.String(), line.Function), source); note != "" {
		t.shares = append(t.shares, 0)
		t.Add("", "", note)
	}
}

func elsewhereTable(style term.Style, table *report.Table) *shareTable {
	t := newShareTable(style, table.Whole, term.Column{Title: "Overhead", Right: true}, term.Column{Title: "Shared Object"}, term.Column{Title: "Symbol"})
	for i := range table.Rows[:min(len(table.Rows), overviewElsewhere)] {
		row := &table.Rows[i]
		t.add(row.Self, term.Cut(row.Values[0], 24), row.Values[1]+deferredMark(row))
	}
	return t
}

// Notes prints sentences under a result, each after a label such as "Note".
func Notes(w io.Writer, style term.Style, label string, sentences []string) error {
	for _, sentence := range sentences {
		wrapped := style.Wrap(label+": "+term.Clean(sentence)+".", "  ")
		if _, err := fmt.Fprintf(w, "\n%s%s\n", style.Warn(label+":"), wrapped[len(label)+1:]); err != nil {
			return err
		}
	}
	return nil
}
