package text

import (
	"bufio"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// AnnotateOptions say what stands under each line. A function without source always shows its instructions.
type AnnotateOptions struct {
	BPF, Native bool
	// Raw adds each instruction's bytes.
	Raw bool
	// CodeOrder follows the code instead of the source, so that a line appears once for each of its blocks.
	CodeOrder bool
	// Counts shows numbers of samples instead of shares.
	Counts bool
	// All shows every function and line even of a big program.
	All bool
	// HotLines starts with the lines that have samples of their own, the hottest first.
	HotLines bool
}

type annotationWriter struct {
	AnnotateOptions
	out    *bufio.Writer
	style  term.Style
	result *annotate.Result
	folds  bool
	// width is that of each of the two costs.
	width int
}

// Annotate prints functions with the cost of each line.
func Annotate(w io.Writer, style term.Style, result *annotate.Result, options AnnotateOptions) error {
	folds := !options.All && !options.CodeOrder && isBig(result)
	a := annotationWriter{options, bufio.NewWriter(w), style, result, folds, shareWidth}
	if options.Counts {
		a.width = max(a.width, len(term.Count(result.Event.Unit().Of(result.Total))))
	}
	if result.Position != nil {
		a.position()
	}
	a.summary()
	if a.HotLines {
		a.hotLines()
	}
	functions := result.Functions
	if a.folds {
		functions = a.hotFunctions()
	}
	for _, f := range functions {
		a.function(f)
	}
	if a.folds {
		fmt.Fprintf(a.out, "\n%s\n", style.Dim("Cold functions and lines are folded; --all shows them."))
	}
	if err := Notes(a.out, style, "Note", result.Notes); err != nil {
		return err
	}
	return a.out.Flush()
}

func (a *annotationWriter) position() {
	position := a.result.Position
	f := a.result.Functions[0]
	describe := func(line *annotate.Line) string {
		if line.Kind != annotate.Source {
			return "code without a source line"
		}
		place := a.style.Bold(term.Clean(path.Base(line.File)) + ":" + strconv.Itoa(line.Number))
		return strings.TrimSuffix(place+": "+term.Clean(strings.TrimSpace(line.Text)), ": ")
	}
	fmt.Fprintf(a.out, "%s+%#x is %s\n", term.Clean(f.Name), position.Offset, describe(position.Line))
	if position.Caller != nil && position.Caller != position.Line {
		fmt.Fprintf(a.out, "In a call trace it is a return address, and means %s\n", describe(position.Caller))
	}
	fmt.Fprintln(a.out)
}

func (a *annotationWriter) summary() {
	r := a.result
	summary := AmountOf(&r.Event, r.Total)
	if r.Total.Count > 0 {
		summary += ", " + term.Percent(r.Total.Percent(r.Event.Period)) + " of the recording"
		if !a.Counts {
			summary += ". Shares below are of these."
		}
	}
	fmt.Fprintf(a.out, "%s: %s\n", a.style.Bold(term.Clean(r.Name)), summary)
}

func (a *annotationWriter) function(f *annotate.Function) {
	fmt.Fprintf(a.out, "\n%s\n", a.style.Dim(fmt.Sprintf("%*s %*s   Line", a.width, "Total", a.width, "Self")))
	fmt.Fprintf(a.out, "%s%9s%s  %s\n", a.cost(f.Cost), "", a.style.Bold(term.Clean(f.Label)), a.style.Dim(Origin(f)))
	file := ""
	heading := func(line *annotate.Line) {
		if line.Kind != annotate.NoSource && line.File != file {
			file = line.File
			a.row(annotate.Cost{}, "", ' ', a.style.Dim, term.Clean(file)+":")
		}
	}
	if a.CodeOrder || !f.HasSource {
		a.inCodeOrder(f, heading)
		return
	}
	for _, stretch := range a.stretches(f.Lines) {
		if len(stretch) > 1 {
			heading(stretch[0])
			a.fold(stretch)
			continue
		}
		line := stretch[0]
		if line.Kind == annotate.NoSource && line.Total.Count == 0 && !a.BPF && !a.Native && !a.isPosition(line) {
			continue
		}
		heading(line)
		a.line(line, line.Cost)
		a.calls(line)
		for _, block := range line.Blocks {
			a.block(f, block)
		}
	}
}

func (a *annotationWriter) inCodeOrder(f *annotate.Function, heading func(*annotate.Line)) {
	for _, block := range f.Blocks {
		if f.HasSource {
			heading(block.Line)
			a.line(block.Line, block.Cost)
		}
		a.block(f, block)
	}
	for _, line := range f.Lines {
		if line.Kind == annotate.InterruptsOff {
			a.line(line, line.Cost)
		} else if !f.HasSource {
			a.calls(line)
		}
	}
}

func (a *annotationWriter) isPosition(line *annotate.Line) bool {
	return a.result.Position != nil && a.result.Position.Line == line
}

func (a *annotationWriter) line(line *annotate.Line, cost annotate.Cost) {
	paint := func(text string) string { return a.style.Heat(cost.Total.Percent(a.result.Total.Period), text) }
	mark := ' '
	switch {
	case a.isPosition(line):
		mark, paint = '>', a.style.Bold
	case line.Masked:
		mark = '|'
	}
	switch line.Kind {
	case annotate.Source:
		a.row(cost, strconv.Itoa(line.Number), mark, paint, term.CleanSource(line.Text))
	case annotate.NoSource:
		a.row(cost, "", mark, a.style.Dim, "[code without a line]")
	case annotate.InterruptsOff:
		a.row(cost, "", '|', a.style.Warn, term.Clean(line.Text))
		a.row(annotate.Cost{}, "", '|', a.style.Dim, "This is the time of the lines marked |, not of the unlock.")
		remedy := term.Clean(a.result.Event.Name) + " cannot tell them apart; cycles can, on x86 with a PMU."
		a.row(annotate.Cost{}, "", '|', a.style.Dim, remedy)
	}
}

func (a *annotationWriter) calls(line *annotate.Line) {
	for _, call := range Calls(line) {
		a.row(annotate.Cost{Total: call.Weight}, "", ' ', a.style.Dim, annotationIndent(line)+"↳ "+Call(&call))
	}
}

func annotationIndent(line *annotate.Line) string {
	source := term.CleanSource(line.Text)
	return source[:len(source)-len(strings.TrimLeft(source, " "))] + "  "
}

func (a *annotationWriter) block(f *annotate.Function, block *annotate.Block) {
	if a.BPF || !f.HasSource && !a.Native {
		for i, insn := range block.BPF {
			// With neither a line above nor native code below, the cost of a block stands beside its first instruction.
			var cost annotate.Cost
			if i == 0 && !f.HasSource && a.BPF && !a.Native {
				cost = block.Cost
			}
			a.row(cost, "", ' ', a.style.Dim, "    "+spellInsn(insn, a.Raw))
		}
	}
	position := a.result.Position
	for _, native := range block.Native {
		mark, paint := ' ', a.style.Good
		if position != nil && position.Addr == native.Addr {
			mark, paint = '>', a.style.Bold
		} else if !a.Native && !f.ShowsCodeOf(block.Line) && (f.HasSource || a.BPF && len(block.BPF) > 0) {
			continue
		}
		a.row(native.Cost, "", mark, paint, "    "+spellNative(native.Offset, native.Bytes, native.Text, a.Raw))
	}
}

// spellInsn prints a BPF instruction as bpftool does, and then the names of its numbers.
func spellInsn(insn bpfasm.Insn, raw bool) string {
	text := fmt.Sprintf("(%02x) %s", insn.Bytes[0], insn.Text)
	if raw {
		text = fmt.Sprintf("%-23s  %s", fmt.Sprintf("% x", insn.Bytes), insn.Text)
	}
	if insn.Note != "" {
		text += "  ; " + insn.Note
	}
	return fmt.Sprintf("%6d: %s", insn.Index, term.Clean(text))
}

// spellNative prints a machine instruction under its offset, which is how jumps and crash logs name it.
func spellNative(offset uint64, code []byte, text string, raw bool) string {
	if raw {
		text = fmt.Sprintf("%-23s  %s", fmt.Sprintf("% x", code), text)
	}
	return fmt.Sprintf("%6s  %s", fmt.Sprintf("+%#x", offset), term.Clean(text))
}

const (
	shareWidth = 8
	// annotationGutter is the width of the line number, the mark and the spaces around the costs.
	annotationGutter = 10
)

func (a *annotationWriter) row(cost annotate.Cost, number string, mark rune, paint func(string) string, text string) {
	number = a.style.Dim(fmt.Sprintf("%7s", number))
	text = paint(a.style.Fit(2*a.width+annotationGutter, text))
	row := fmt.Sprintf("%s%s %c%s", a.cost(cost), number, mark, text)
	fmt.Fprintln(a.out, strings.TrimRight(row, " "))
}

func (a *annotationWriter) cost(cost annotate.Cost) string {
	return a.weight(cost.Total) + " " + a.weight(cost.Self)
}

func (a *annotationWriter) weight(weight profile.Weight) string {
	percent := weight.Percent(a.result.Total.Period)
	cell := ""
	switch {
	case weight.Count == 0:
	case a.Counts:
		cell = term.Count(a.result.Event.Unit().Of(weight))
	default:
		cell = term.Percent(percent)
	}
	return a.style.Heat(percent, fmt.Sprintf("%*s", a.width, cell))
}
