package text

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"

	"hotbee/internal/analysis/loadcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/verifierlog"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// Verify prints what loading each of some objects costs. all lifts the limits of one screen.
func Verify(w io.Writer, style term.Style, versions []*loadcost.Version, all bool) error {
	// Writing to a buffer cannot fail.
	var out bytes.Buffer
	var notes []profile.Notice
	for i, v := range versions {
		if i > 0 {
			out.WriteString("\n")
		}
		fmt.Fprintln(&out, style.Bold(term.Clean(v.Name+" on Linux "+v.Kernel)))
		writeVerifiedPrograms(&out, style, v)
		for rank, p := range v.Programs {
			// Of many programs, only what is amiss is spelled out.
			isCostliest := rank == 0 && len(versions) == 1
			if p.Verdict == annex.Rejected || p.Verdict == annex.Accepted && (all || isCostliest) {
				writeVerifiedProgram(&out, style, p, all)
			} else if len(p.Causes) > 0 && loadcost.IsWorthRemedy(p.VerifiedProgram, &p.Causes[0]) {
				fmt.Fprintln(&out, "\n"+style.Bold(term.Clean(p.Name+": "+term.Plural(p.Processed, "visit"))))
				writeCauses(&out, style, p.VerifiedProgram, false)
			}
		}
		writeMapMemory(&out, style, v, all)
		notes = append(notes, v.Notes...)
	}
	_ = Notes(&out, style, "Note", notes)
	_, err := out.WriteTo(w)
	return err
}

func rightColumns(titles ...string) (columns []term.Column) {
	for _, title := range titles {
		columns = append(columns, term.Column{Title: title, Right: true})
	}
	return columns
}

func bytesIfKnown(bytes uint64) string {
	if bytes == 0 {
		return "-"
	}
	return term.Bytes(bytes)
}

func writeVerifiedPrograms(out *bytes.Buffer, style term.Style, v *loadcost.Version) {
	table := term.Table{Indent: "  ", Columns: []term.Column{{Title: "Verdict"}}}
	table.Columns = append(table.Columns,
		rightColumns("Verified", "Of limit", "States", "Time", "Stack", "Instructions", "JIT code")...)
	table.Columns = append(table.Columns, term.Column{Title: "Program"})
	table.Paint = func(row, column int, cell string) string {
		if column == 0 && v.Programs[row].Verdict == annex.Rejected {
			return style.Heat(100, cell)
		}
		return cell
	}
	for _, p := range v.Programs {
		if p.Verdict == annex.Untried {
			table.Add("untried", "-", "-", "-", "-", "-", term.Count(p.Instructions), "-", p.Name)
			continue
		}
		verdict, stack := "accepted", "-"
		if p.Verdict == annex.Rejected {
			verdict = "rejected"
		}
		if bytes, known := p.Stack(); known {
			stack = term.Bytes(bytes)
		}
		table.Add(verdict, term.Count(p.Processed), verdictShare(p.OfLimit()), term.Count(p.States),
			term.Duration(float64(p.Time)), stack, term.Count(p.Instructions), bytesIfKnown(p.JITSize), p.Name)
	}
	out.WriteString("\n")
	_ = table.Write(out, style)
}

func writeVerifiedHead(out *bytes.Buffer, style term.Style, p *loadcost.Program, all bool) {
	if p.Verdict == annex.Rejected {
		headline := p.Name + " is rejected" + sentence.RejectedWhere(p.VerifiedProgram)
		fmt.Fprintln(out, "\n"+style.Bold(style.Wrap(term.Clean(headline), "  ")))
		writeRejection(out, style, p.VerifiedProgram, all)
		return
	}
	headline := fmt.Sprintf("%s: %s to %s", p.Name,
		term.Plural(p.Processed, "visit"), term.Plural(p.Instructions, "instruction"))
	if p.Dead > 0 {
		headline += ", of which " + term.Count(p.Dead) + " were removed as dead"
	}
	fmt.Fprintln(out, "\n"+style.Bold(term.Clean(headline)))
	writeCauses(out, style, p.VerifiedProgram, all)
}

func writeVerifiedProgram(out *bytes.Buffer, style term.Style, p *loadcost.Program, all bool) {
	writeVerifiedHead(out, style, p, all)
	if p.Verdict == annex.Rejected && !verifierlog.IsAboutEffort(p.Reason) {
		return
	}
	writeVisitedFunctions(out, style, p, all)
	writeVisitedLines(out, style, p, all)
	if len(p.Frames) > 1 && (all || p.OfStackLimit() >= 50) {
		writeFrames(out, style, p.VerifiedProgram)
	}
	writePlaces(out, style, "Removed as dead", deadRanges(p), all)
}

func countCells(p *loadcost.Program, c loadcost.Counts) []string {
	forks := ""
	if c.Forks > 0 {
		forks = term.Count(c.Forks)
	}
	share := term.Percent(100 * float64(c.Visits) / float64(p.Processed))
	return []string{share, term.Count(c.Visits), forks, term.Count(c.Instructions)}
}

func newVisitTable(more ...term.Column) term.Table {
	return term.Table{Indent: "  ", Columns: append(rightColumns("Share", "Visits", "Forks", "Size"), more...)}
}

func writeVisitedFunctions(out *bytes.Buffer, style term.Style, p *loadcost.Program, all bool) {
	const usual = 6
	if len(p.Functions) < 2 {
		return
	}
	table := newVisitTable(term.Column{Title: "Function"})
	for i, function := range p.Functions {
		if i == usual && !all {
			table.Add("", "", "", "", "["+term.Plural(len(p.Functions)-usual, "more function")+"]")
			break
		}
		table.Add(append(countCells(p, function.Counts), function.Name)...)
	}
	out.WriteString("\n")
	_ = table.Write(out, style)
}

// writeVisitedLines adds, to the most visited lines, any that caused a tenth of the work.
func writeVisitedLines(out *bytes.Buffer, style term.Style, p *loadcost.Program, all bool) {
	const usual = 8
	table := newVisitTable(term.Column{Title: "Line"}, term.Column{Title: "Source"})
	hasLines := false
	for i, line := range p.Lines {
		hasLines = hasLines || line.Source.Line > 0
		if all || i < usual && line.Visits > 0 || 10*line.Forks > p.Processed {
			table.Add(append(countCells(p, line.Counts), line.Source.String(), sourceText(line.Source, line.Function))...)
		}
	}
	if hasLines {
		out.WriteString("\n")
		_ = table.Write(out, style)
	}
}

// deadRanges joins dead lines that have no live one between them.
func deadRanges(p *loadcost.Program) (rows [][2]string) {
	hasLiveBetween := func(a, b profile.SourceLine) bool {
		for _, line := range p.Lines {
			if at := line.Source; !line.IsDead && at.File == a.File && a.Line < at.Line && at.Line < b.Line {
				return true
			}
		}
		return false
	}
	dead := p.DeadLines()
	for i := 0; i < len(dead); i++ {
		start := dead[i]
		for i+1 < len(dead) && dead[i+1].File == start.File && !hasLiveBetween(dead[i], dead[i+1]) {
			i++
		}
		place := start.String()
		if dead[i].Line != start.Line {
			place += "-" + strconv.Itoa(dead[i].Line)
		}
		rows = append(rows, [2]string{place, strings.TrimSpace(start.Text)})
	}
	return rows
}

func writeMapMemory(out *bytes.Buffer, style term.Style, v *loadcost.Version, all bool) {
	const usual = 8
	if len(v.Maps) == 0 {
		return
	}
	table := term.Table{Indent: "  ", Columns: rightColumns("Memory", "When full", "Entries")}
	table.Columns = append(table.Columns, term.Column{Title: "Type"}, term.Column{Title: "Map"})
	for i, m := range v.Maps {
		if i == usual && !all {
			table.Add("", "", "", "", "["+term.Plural(len(v.Maps)-usual, "more map")+"]")
			break
		}
		full := ""
		if m.Full != m.Empty {
			full = term.Bytes(m.Full)
		}
		table.Add(bytesIfKnown(m.Empty), full, term.Count(m.MaxEntries), bpfprog.MapTypeName(m.Type), m.Name)
	}
	sum := loadcost.MemoryOf(v.Maps)
	heading := fmt.Sprintf("Maps take %s with %s", term.Bytes(sum.Empty), term.Plural(v.CPUs, "CPU"))
	if term.Bytes(sum.Full) != term.Bytes(sum.Empty) {
		heading += ", and " + term.Bytes(sum.Full) + " when full"
	}
	fmt.Fprintln(out, "\n"+style.Bold(heading)+"\n")
	_ = table.Write(out, style)
}
