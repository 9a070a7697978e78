package text

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/estimate"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// These keep a run's result to one screen.
const (
	runFunctions = 10
	runLines     = 10
	// runLeastShare is the percentage below which a line is not worth a row.
	runLeastShare = 0.5
)

// Run prints what one version costs: as a whole, by verdict, by function and by line.
func Run(w io.Writer, style term.Style, r *runcost.TestRun) error {
	// Writing to a buffer cannot fail.
	var out bytes.Buffer
	p := r.Program
	writeRunHead(&out, style, r)
	writeRunFunctions(&out, style, p)
	writeRunLines(&out, style, p)
	writeFirstPass(&out, style, r)
	_ = Notes(&out, style, "Note", r.Notes)
	_, err := w.Write(out.Bytes())
	return err
}

func writeRunHead(out *bytes.Buffer, style term.Style, r *runcost.TestRun) {
	p := r.Program
	writeRunHeadline(out, style, p)
	fmt.Fprintln(out, style.Wrap(fmt.Sprintf("%s on %s. The harness takes another %s per run.",
		term.Plural(p.Runs, "run"), term.Clean(r.TestRun.Input), term.Duration(r.Harness)), ""))

	writeVerdicts(out, style, r.Verdicts)
	writeBuffers(out, style, r.Buffers)
}

func writeRunHeadline(out *bytes.Buffer, style term.Style, p *runcost.Program) {
	fmt.Fprintf(out, "%s  %s\n", style.Bold(term.Clean(p.Name)+": "+timeOrBound(p.Estimate)+" per run"),
		style.Dim(fmt.Sprintf("± %s, at %d%% confidence", Amount(p.Margin(), diff.Nanoseconds), estimate.Confidence)))
}

// timeOrBound gives no figure to a program that is too quick to be told from an empty one.
func timeOrBound(e estimate.Estimate) string {
	const quick = 10 // ns; a wider margin is the machine's noise, which has its own note
	if margin := e.Margin(); e.Value < margin && margin < quick {
		return "under " + term.Duration(e.Value+margin)
	}
	return term.Duration(e.Value)
}

func writeFirstPass(out *bytes.Buffer, style term.Style, r *runcost.TestRun) {
	first := r.FirstPass
	if first == nil || !first.Differs {
		return
	}
	fmt.Fprintf(out, "\n%s  %s\n", style.Bold("First pass: "+timeOrBound(first.Estimate)+" per run"),
		style.Dim("± "+Amount(first.Margin(), diff.Nanoseconds)))
	changed := term.Clean(strings.Join(r.TestRun.ChangedMaps, ", "))
	fmt.Fprintln(out, style.Wrap("With "+changed+" restored before each pass. All else is the steady state.", ""))
	writeVerdicts(out, style, first.Verdicts)
	writeBuffers(out, style, first.Buffers)
}

func writeVerdicts(out *bytes.Buffer, style term.Style, verdicts []runcost.Verdict) {
	columns := []term.Column{{Title: "Verdict"}, {Title: "Runs", Right: true}, {Title: "Per run", Right: true}}
	if !slices.ContainsFunc(verdicts, func(verdict runcost.Verdict) bool { return verdict.IsTimed }) {
		columns[2].Title = ""
	}
	table := term.Table{Indent: "  ", Columns: columns}
	for _, verdict := range verdicts {
		time := ""
		if verdict.IsTimed {
			time = term.Duration(verdict.Time)
		}
		table.Add(verdict.Name, verdictShare(verdict.Percent), time)
	}
	out.WriteString("\n")
	_ = table.Write(out, style)
}

func writeBuffers(out *bytes.Buffer, style term.Style, buffers []runcost.Buffer) {
	if len(buffers) == 0 {
		return
	}
	columns := []term.Column{{Title: "Buffer"}, {Title: "Events per run", Right: true}, {Title: "Dropped", Right: true}}
	table := term.Table{Indent: "  ", Columns: columns}
	for _, buffer := range buffers {
		events := strconv.FormatFloat(buffer.EventsPerRun, 'f', 3, 64)
		if buffer.EventsPerRun > 0 && buffer.EventsPerRun < 0.001 {
			events = "<0.001"
		}
		dropped := "unknown"
		if buffer.KnowsDrops {
			dropped = term.Count(buffer.Dropped)
		}
		table.Add(buffer.Map, events, dropped)
	}
	out.WriteString("\n")
	_ = table.Write(out, style)
}

func writeRunFunctions(out *bytes.Buffer, style term.Style, p *runcost.Program) {
	if len(p.Breakdown.Written.Functions) < 2 || p.Weight.Count == 0 {
		return
	}
	functions := p.Breakdown.Written.Sampled()
	t := newCostTable(style, p, term.Column{Title: "Function"}, term.Column{Title: "With callees", Right: true})
	shown := min(len(functions), runFunctions)
	for _, function := range functions[:shown] {
		total := ""
		if function.Total != function.Own {
			total = CostPerRun(p, function.Total)
		}
		t.add(function.Own, CostPerRun(p, function.Own), function.Name, total)
	}
	var rest profile.Weight
	for _, function := range functions[shown:] {
		rest = rest.Plus(function.Own)
	}
	if rest.Count > 0 {
		t.add(rest, CostPerRun(p, rest), "["+term.Plural(len(functions)-shown, "more function")+"]")
	}
	out.WriteString("\n")
	_ = t.Write(out, style)
}

// CostPerRun spells what a part of a program costs in one run.
func CostPerRun(p *runcost.Program, part profile.Weight) string {
	if p.Basis == cost.Exact {
		return Amount(p.Of(part), diff.Instructions)
	}
	return term.Duration(p.Of(part))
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

func newCostTable(style term.Style, p *runcost.Program, more ...term.Column) *shareTable {
	columns := []term.Column{{Title: "Share", Right: true}, {Title: "Per run", Right: true}}
	return newShareTable(style, p.Weight.Period, append(columns, more...)...)
}

func writeRunLines(out *bytes.Buffer, style term.Style, p *runcost.Program) {
	lines := p.Breakdown.Written.HotLines()
	if len(lines) == 0 || !p.Loads[0].HasLines() {
		return
	}
	sourceTitle := "Source"
	if p.Basis != cost.Exact {
		sourceTitle += " (from " + term.Plural(p.Weight.Count, "sample") + ")"
	}
	t := newCostTable(style, p, term.Column{Title: "Line"}, term.Column{Title: sourceTitle})
	for _, line := range lines[:min(len(lines), runLines)] {
		if line.Own.Percent(p.Weight.Period) >= runLeastShare {
			addRunLine(t, p, line)
		}
	}
	out.WriteString("\n")
	_ = t.Write(out, style)
}

func addRunLine(t *shareTable, p *runcost.Program, line *cost.Line) {
	source := sourceText(line.Source, line.Function.Name)
	inlined := line.Inlined
	if source == "" && len(inlined) > 0 {
		source = inlinedPath(inlined)
		inlined = nil
	}
	if line.IsMostlyUnderLock() {
		source = underLockPrefix + source
	}
	t.add(line.Own, CostPerRun(p, line.Own), line.Source.String(), source)
	if helpers := NotableHelpers(line); len(helpers) > 0 {
		t.remark("", "", "", "└ "+term.Duration(p.Of(helpers[0].Weight))+" in "+HelperOnMap(helpers[0]))
	}
	if len(inlined) > 0 {
		t.remark("", "", "", "└ "+inlinedPath(inlined))
	}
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
