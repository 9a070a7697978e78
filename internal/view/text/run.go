package text

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/estimate"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// These keep a run's result to one screen.
const (
	runFunctions = 8
	runLines     = 10
	// runLeastShare is the percentage below which a line is not worth a row.
	runLeastShare = 0.5
)

// Run prints what one version costs: as a whole, by verdict, by function and by line.
func Run(w io.Writer, style term.Style, r *runcost.TestRun) error {
	// Writing to a buffer cannot fail.
	var out bytes.Buffer
	p := r.Program
	fmt.Fprintf(&out, "%s  %s\n", style.Bold(term.Clean(p.Name)+": "+term.Duration(p.Value)+" per run"),
		style.Dim(fmt.Sprintf("± %s, at %d%% confidence", amount(p.Margin(), diff.Nanoseconds), estimate.Confidence)))
	fmt.Fprintln(&out, style.Wrap(fmt.Sprintf("%s on %s. The harness takes another %s per run.",
		term.Plural(p.Runs, "run"), term.Clean(r.TestRun.Input), term.Duration(r.Harness)), ""))

	verdicts := term.Table{Indent: "  ", Columns: []term.Column{{Title: "Verdict"}, {Title: "Runs", Right: true}, {Title: "Per run", Right: true}}}
	for _, verdict := range r.Verdicts {
		time := ""
		if verdict.IsTimed {
			time = term.Duration(verdict.Time)
		}
		verdicts.Add(verdict.Name, verdictShare(verdict.Percent), time)
	}
	out.WriteString("\n")
	_ = verdicts.Write(&out, style)

	if len(p.Functions) > 1 && p.Weight.Count > 0 {
		t := newCostTable(style, p, term.Column{Title: "Function"})
		for _, function := range p.Functions[:min(len(p.Functions), runFunctions)] {
			t.add(function.Weight, term.Duration(function.Value), function.Name)
		}
		out.WriteString("\n")
		_ = t.Write(&out, style)
	}
	writeRunLines(&out, style, p)
	_ = Notes(&out, style, "Note", r.Notes)
	_, err := w.Write(out.Bytes())
	return err
}

// verdictShare never rounds a rare verdict away, nor a common one up to all.
func verdictShare(percent float64) string {
	switch {
	case percent < 0.05:
		return "<0.1%"
	case percent < 100 && percent >= 99.95:
		return ">99.9%"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", percent), ".0") + "%"
}

func newCostTable(style term.Style, p *runcost.Program, columns ...term.Column) *shareTable {
	return newShareTable(style, p.Weight.Period, append([]term.Column{{Title: "Share", Right: true}, {Title: "Per run", Right: true}}, columns...)...)
}

func writeRunLines(out *bytes.Buffer, style term.Style, p *runcost.Program) {
	lines := p.HotLines()
	if code := p.Loads[0].Code; len(lines) == 0 || code == nil || len(code.Raw.LineInfo) == 0 {
		return
	}
	t := newCostTable(style, p, term.Column{Title: "Line"}, term.Column{Title: fmt.Sprintf("Source (from %s)", term.Plural(p.Weight.Count, "sample"))})
	remark := func(text string) {
		t.shares = append(t.shares, 0)
		t.Add("", "", "", "└ "+text)
	}
	for _, line := range lines[:min(len(lines), runLines)] {
		if line.Weight.Percent(p.Weight.Period) < runLeastShare {
			break
		}
		source := sourceText(line.Source, line.Function)
		inlined := line.Inlined
		if source == "" && len(inlined) > 0 {
			source, inlined = inlinedPath(inlined), nil
		}
		if 2*line.InterruptsOff.Period > line.Weight.Period {
			source = "[deferred] interrupts were off before: " + source
		}
		t.add(line.Weight, term.Duration(line.Value), line.Source.String(), source)
		if len(line.Calls) > 0 && 10*line.Calls[0].Weight.Period >= line.Weight.Period {
			call := line.Calls[0]
			remark(strings.TrimSuffix(fmt.Sprintf("%s in %s on %s", term.Duration(p.Of(call.Weight)), call.Helper, call.Map), " on "))
		}
		if len(inlined) > 0 {
			remark(inlinedPath(inlined))
		}
	}
	out.WriteString("\n")
	_ = t.Write(out, style)
}

// inlinedPath reads: in hash, from lookup (maps.h:12), from main.c:57.
func inlinedPath(calls []profile.InlinedCall) string {
	path := "in " + calls[0].Name
	for i, call := range calls {
		switch {
		case call.Caller.Line == 0:
		case i+1 < len(calls):
			path += fmt.Sprintf(", from %s (%s)", calls[i+1].Name, call.Caller)
		default:
			path += ", from " + call.Caller.String()
		}
	}
	return path
}
