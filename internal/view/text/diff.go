package text

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/estimate"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// DiffOptions say how much of a diff to print.
type DiffOptions struct {
	// All prints every function and line, and not only those that changed or cost much.
	All bool
}

// notableShare is the part of its program that a line or function must cost to be shown though it did not change.
const notableShare = 0.02

// Diff prints, for each program, its functions side by side and then its lines.
func Diff(w io.Writer, style term.Style, r *diff.Result, options DiffOptions) error {
	// Writing to a buffer cannot fail.
	var out bytes.Buffer
	out.WriteString(commandsText(style, r, options))
	for i, p := range r.Programs {
		if i > 0 {
			out.WriteString("\n")
		}
		if len(r.Versions) == 1 {
			out.WriteString(style.Bold(term.Clean(singleHeadline(p))) + "\n")
		}
		for version := 1; version < len(r.Versions); version++ {
			for _, headline := range diffHeadlines(r, p, version) {
				out.WriteString(style.Bold(style.Wrap(term.Clean(headline.text), "  ")) + "\n")
				for _, line := range headline.details {
					out.WriteString("  " + line + "\n")
				}
			}
		}
		if len(p.Functions) > 0 {
			out.WriteString("\n")
			_ = functionsGrid(r, p, options).table(style).Write(&out, style)
		}
		if lines := linesGrid(r, p, options); len(lines.rows) > 0 {
			out.WriteString("\n")
			_ = lines.table(style).Write(&out, style)
		}
	}
	out.WriteString("\n" + style.Dim(style.Wrap(DiffBasis(r), "")) + "\n")
	_ = Notes(&out, style, "Note", r.Notes)
	_, err := w.Write(out.Bytes())
	return err
}

// DiffBasis says how a comparison was made.
func DiffBasis(r *diff.Result) string {
	const marks = "Lines: ~ edited, + added, - removed, > moved."
	legend := fmt.Sprintf("Intervals are at %d%% confidence. %s", estimate.Confidence, marks)
	if slices.ContainsFunc(r.Versions, runcost.Version.CountsDependOnLoad) {
		return loadDependent + ", on " + term.Clean(r.Versions[0].TestRun.Input) + ". " + marks
	}
	if r.IsVerified() {
		return "The verifier's visits to instructions, on Linux " + term.Clean(kernelsOf(r)) + ". " + marks
	}
	if r.Versions[0].IsExact() {
		return "Exact counts, on " + term.Clean(r.Versions[0].TestRun.Input) + ". " + marks
	}
	if r.Commands != nil {
		return commandsLegend(r) + legend
	}
	if r.Interleaved {
		turns := "The versions took turns on " + term.Clean(r.Versions[0].TestRun.Input) + ". " + attachedCosts(r.Versions)
		legend = strings.TrimSpace(turns) + " " + legend
	}
	return legend
}

// headline is a sentence that is not clean yet, and lines to go under it that are.
type headline struct {
	text    string
	details []string
}

// diffHeadlines has those of a later version. A difference in behaviour leads, since it makes speed beside the point.
func diffHeadlines(r *diff.Result, p *diff.Program, version int) (headlines []headline) {
	for _, text := range costHeadlines(r, p, version) {
		headlines = append(headlines, headline{text: text})
	}
	headlines = append(headlines, loadHeadlines(r, p, version)...)
	behaviour := r.Behaviour(version)
	if behaviour == nil || r.IsIdentical(version) {
		return headlines
	}
	told := headline{sentence.Behaviour(p.Name, r.Versions[version].Name, behaviour), BehaviourDetails(r, version)}
	if behaviour.Differs() {
		return slices.Insert(headlines, 0, told)
	}
	return append(headlines, told)
}

func costHeadlines(r *diff.Result, p *diff.Program, version int) []string {
	name := r.Versions[version].Name
	per := PerWhat(p)
	if p.Unit == diff.Visits {
		per = "verified instructions"
	} else if p.Unit != diff.Nanoseconds {
		per = p.Unit + " " + per
	}
	switch {
	case p.Costs[version] == nil:
		return []string{fmt.Sprintf("%s: not seen in %s", p.Name, name)}
	case p.Costs[0] == nil:
		return []string{fmt.Sprintf("%s: new in %s, at %s %s", p.Name, name, Amount(p.Costs[version].Value, p.Unit), per)}
	case p.PerCommand && p.IsAllCode():
		return []string{allCodeHeadline(p, version, name)}
	case r.IsIdentical(version):
		return []string{fmt.Sprintf("%s: identical code in %s, %s %s", p.Name, name, headlineAmount(p, 0), per)}
	}
	headlines := []string{changeHeadline(p, version, name, per)}
	if p.ShowsFirstPass(version) {
		headlines = append(headlines, firstPassHeadline(p, version, name))
	}
	return headlines
}

func changeHeadline(p *diff.Program, version int, name, per string) string {
	change, interval, verdict := ChangeCells(&p.Row, version, p.Unit)
	if verdict == "" {
		change = "no change"
		interval = "too small to measure"
	}
	if verdict == verdictNoise || verdict == "" {
		verdict = "within noise"
	}
	if p.Unit == diff.Instructions {
		verdict = strings.Replace(verdict, verdictSame, "as many", 1) + " instructions"
		per = "per run"
	}
	if p.Unit == diff.Visits {
		verdict = verifierVerdict(p, version)
	}
	subject := p.Name + ": " + verdict + " in " + name
	if other := p.Measured[version]; other != nil && other.Name != p.Name {
		subject = other.Name + " against " + p.Name + ": " + verdict
	}
	before := headlineAmount(p, 0)
	after := headlineAmount(p, version)
	headline := fmt.Sprintf("%s, %s → %s %s", subject, before, after, per)
	if change != "" {
		headline += ", " + change
	}
	if interval != "" {
		headline += " (" + interval + ")"
	}
	if causes := p.Causes[version-1]; len(causes) > 0 {
		headline += ", mostly in " + causes[0]
	}
	return headline
}

func headlineAmount(p *diff.Program, version int) string {
	if p.PerRun && p.Unit == diff.Nanoseconds {
		return timeOrBound(p.Costs[version].Estimate)
	}
	return Amount(p.Costs[version].Value, p.Unit)
}

func firstPassHeadline(p *diff.Program, version int, name string) string {
	row := &p.FirstPass.Row
	change, interval, verdict := ChangeCells(row, version, p.Unit)
	if verdict == verdictNoise || verdict == "" {
		verdict = "within noise"
	}
	before := Amount(row.Costs[0].Value, p.Unit)
	after := Amount(row.Costs[version].Value, p.Unit)
	headline := fmt.Sprintf("%s, first pass: %s in %s, %s → %s per run", p.Name, verdict, name, before, after)
	if change != "" {
		headline += fmt.Sprintf(", %s (%s)", change, interval)
	}
	return headline
}

// grid is a table of a diff, before it is text or Markdown.
type grid struct {
	columns []term.Column
	rows    [][]string
	// verdicts has, for each cell, that of the change which it describes.
	verdicts [][]string
	// intervals says whether changes come with their interval, for which lines have no room.
	intervals bool
}

func newGrid(r *diff.Result, intervals bool, labels ...string) *grid {
	g := &grid{intervals: intervals}
	for i, name := range VersionNames(r) {
		g.columns = append(g.columns, term.Column{Title: name, Right: true})
		if i > 0 {
			g.columns = append(g.columns, term.Column{Title: "Change", Right: true})
			if intervals {
				g.columns = append(g.columns, term.Column{Title: "Interval"})
			}
			g.columns = append(g.columns, term.Column{})
		}
	}
	for _, label := range labels {
		g.columns = append(g.columns, term.Column{Title: label})
	}
	return g
}

// VersionNames head the versions' columns, without the folders that all of them start with.
func VersionNames(r *diff.Result) []string {
	var names []string
	for _, version := range r.Versions {
		names = append(names, version.Name)
	}
	for {
		folder, _, nested := strings.Cut(names[0], "/")
		if !nested || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, folder+"/") }) {
			return names
		}
		for i := range names {
			names[i] = names[i][len(folder)+1:]
		}
	}
}

func (g *grid) add(row *diff.Row, unit string, labels ...string) {
	var cells, verdicts []string
	for version, cost := range row.Costs {
		cell := "-"
		if cost != nil {
			cell = Amount(cost.Value, unit)
		}
		cells = append(cells, cell)
		verdicts = append(verdicts, "")
		if version == 0 {
			continue
		}
		change, interval, verdict := ChangeCells(row, version, unit)
		cells = append(cells, change)
		if g.intervals {
			cells = append(cells, interval)
		}
		cells = append(cells, verdict)
		verdicts = append(verdicts, slices.Repeat([]string{verdict}, len(cells)-len(verdicts))...)
	}
	cells = append(cells, labels...)
	verdicts = append(verdicts, make([]string, len(labels))...)
	g.rows = append(g.rows, cells)
	g.verdicts = append(g.verdicts, verdicts)
}

func (g *grid) table(style term.Style) *term.Table {
	t := &term.Table{Columns: g.columns, Indent: "  ", Paint: func(row, column int, cell string) string {
		switch g.verdicts[row][column] {
		case verdictFaster, verdictFewer:
			return style.Good(cell)
		case verdictSlower, verdictMore:
			return style.Heat(100, cell)
		case verdictNoise, verdictSame:
			return style.Dim(cell)
		}
		return cell
	}}
	for _, row := range g.rows {
		t.Add(row...)
	}
	return t
}

func functionsGrid(r *diff.Result, p *diff.Program, options DiffOptions) *grid {
	const alwaysShown = 8
	g := newGrid(r, !diff.IsExact(p.Unit), "Function")
	for i, function := range p.Functions {
		// Among the thousands of functions of a whole recording, some small ones are significant by chance.
		stands := function.IsSignificant() && (!p.IsAllCode() || function.Peak() >= notableShare/4*p.Peak())
		if function.Peak() == 0 && (p.IsAllCode() || !options.All && r.Versions[0].TestRun == nil) {
			continue // it only called others, or has no sample
		}
		if options.All || i < alwaysShown || stands || function.Peak() >= notableShare*p.Peak() {
			g.add(&function.Row, p.Unit, function.Name+inliningChange(function))
		}
	}
	return g
}

// inliningChange says so if the last version inlines a function and the first does not, or the reverse.
func inliningChange(f *diff.Function) string {
	last := len(f.Costs) - 1
	switch {
	case f.Costs[0] == nil || f.Costs[last] == nil || f.Inlined[0] == f.Inlined[last]:
		return ""
	case f.Inlined[last]:
		return " (now inlined)"
	}
	return " (no longer inlined)"
}

var markSigns = [...]string{diff.Same: " ", diff.Moved: ">", diff.Edited: "~", diff.Added: "+", diff.Removed: "-"}

func linesGrid(r *diff.Result, p *diff.Program, options DiffOptions) *grid {
	g := newGrid(r, false, "Line", "Source")
	for _, function := range p.Functions {
		for _, line := range function.Lines {
			signs := ""
			latest := line.Latest()
			for _, mark := range line.Marks {
				signs += markSigns[mark]
			}
			if (r.Commands != nil || len(p.Costs) == 2) && slices.Contains(p.Costs, nil) {
				signs = strings.Repeat(" ", len(signs)) // the program came or went, and not its lines
			}
			notable := line.Peak() >= notableShare*p.Peak() || line.IsSignificant() && line.Peak() >= notableShare/4*p.Peak()
			if !options.All && !notable && strings.TrimSpace(signs) == "" || len(function.Lines) == 1 && latest.Line == 0 {
				continue
			}
			g.add(&line.Row, p.Unit, latest.String(), signs+" "+sourceText(latest, function.Name))
			if slices.Contains(line.Marks, diff.Edited) && line.Costs[0] != nil {
				g.addRemark(strings.Repeat(" ", len(signs)) + " was: " + sourceText(line.Sources[0], function.Name))
			}
		}
	}
	return g
}

func (g *grid) addRemark(text string) {
	g.rows = append(g.rows, append(make([]string, len(g.columns)-1), text))
	g.verdicts = append(g.verdicts, append(make([]string, len(g.columns)-1), verdictNoise))
}
