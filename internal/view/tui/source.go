package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

// place is where a source page opens: at a line, at the time deferred to it, or else at a function's hottest line.
type place struct {
	function string
	line     *profile.SourceLine
	deferred bool
}

func (b *browser) annotator(asCompiled bool) annotate.Annotator {
	return annotate.New(b.Account, annotate.Options{Instructions: true, AsCompiled: asCompiled, Files: b.files})
}

// subject annotates a program or a function, as it was written or as it was compiled.
type subject func(annotate.Annotator) (*annotate.Result, error)

func (b *browser) programSource(loads []*profile.Load, at place) (*page, error) {
	return b.sourcePage(func(a annotate.Annotator) (*annotate.Result, error) { return a.Program(loads) }, at)
}

// functionSource takes a function of a table, which stands for all of that name in its object.
func (b *browser) functionSource(of *profile.Function) (*page, error) {
	at := place{function: of.Label()}
	var loads []*profile.Load
	for _, f := range b.Profile.Functions {
		switch {
		case f.Object.Name != of.Object.Name:
		case f.Load != nil && !slices.Contains(loads, f.Load):
			loads = append(loads, f.Load)
		case f.Load == nil && f.Start == of.Start:
			return b.sourcePage(func(a annotate.Annotator) (*annotate.Result, error) { return a.Function(f) }, at)
		}
	}
	if len(loads) == 0 {
		return nil, fmt.Errorf("the recording has no code of %s", of.Label())
	}
	return b.programSource(loads, at)
}

// listing is the state of a source page.
type listing struct {
	*browser
	subject             subject
	result              *annotate.Result
	native, bpf, counts bool
	// flipped lines show no instructions where the others do, and else both kinds.
	flipped map[*annotate.Line]bool
}

func (b *browser) sourcePage(of subject, at place) (*page, error) {
	result, err := of(b.annotator(false))
	if err != nil {
		return nil, err
	}
	l := &listing{browser: b, subject: of, result: result, flipped: map[*annotate.Line]bool{}}
	p := &page{title: "source", inPlace: true, fill: l.fill, wanted: l.keyOf(at)}
	// An instruction's key starts with its line's, where the cursor goes if the instruction is hidden.
	toggle := func(flag *bool) func() {
		return func() {
			*flag = !*flag
			p.wanted, _, _ = strings.Cut(p.selected().key, "/")
			clear(l.flipped)
		}
	}
	p.actions = []action{
		{"tab", "hottest", func() { p.nextHot(1) }},
		{"shift+tab", "", func() { p.nextHot(-1) }},
		{"a", "asm", toggle(&l.native)},
		{"b", "BPF", toggle(&l.bpf)},
		{"t", "", func() { l.counts = !l.counts }},
	}
	if !slices.ContainsFunc(result.Functions, func(f *annotate.Function) bool { return f.HasSource }) {
		p.refill(term.Style{})
		p.nextHot(1)
	}
	return p, nil
}

func lineKey(function, line int) string { return strconv.Itoa(function) + ":" + strconv.Itoa(line) }

func (l *listing) keyOf(at place) (key string) {
	var hottest uint64
	for i, f := range l.result.Functions {
		if f.Label != at.function {
			continue
		}
		for j, line := range f.Lines {
			sought := at.line != nil && line.Number == at.line.Line && (line.Number == 0 || line.File == at.line.File)
			if sought && line.Kind != annotate.InterruptsOff {
				if at.deferred && j > 0 && f.Lines[j-1].Kind == annotate.InterruptsOff {
					j--
				}
				return lineKey(i, j)
			}
			if key == "" || line.Total.Period > hottest {
				key = lineKey(i, j)
				hottest = line.Total.Period
			}
		}
	}
	return key
}

// frame is the content but for its rows.
func (l *listing) frame(style term.Style) content {
	r := l.result
	heading := fmt.Sprintf("%s: %s", style.Bold(term.Clean(r.Name)), text.Tally(l.Event.Unit(), r.Total))
	if r.Total.Count > 0 && !l.counts {
		heading += ", " + term.Percent(r.Total.Percent(l.whole)) + " " + l.wholeName + ". Shares below are of these."
	}
	return content{
		heading: []string{fitName(heading, r.Name, style.Width-1)},
		columns: fmt.Sprintf("%*s%*s     Line", l.cellWidth(), "Total", l.cellWidth(), "Self"),
		enter:   "code",
		notes:   sentence.All(r.Notes),
	}
}

func (l *listing) fill(style term.Style) content {
	c := l.frame(style)
	for i, f := range l.result.Functions {
		if i > 0 {
			c.rows = append(c.rows, row{})
		}
		start := len(c.rows)
		c.rows = append(c.rows, row{
			key:     strconv.Itoa(i),
			numbers: l.numbers(style, f.Cost, "", ' '),
			text:    style.Bold(term.Clean(f.Label)) + "  " + style.Dim(text.Origin(f)),
			name:    f.Label,
		})
		file := ""
		for j, line := range f.Lines {
			if line.Kind != annotate.NoSource && line.File != file {
				file = line.File
				c.rows = append(c.rows, l.remark(style, ' ', term.Clean(file)+":"))
			}
			c.rows = l.appendLine(c.rows, style, f, line, lineKey(i, j))
		}
		graph := l.graphOf(f.Label, "", f.Loads)
		for k := start; k < len(c.rows); k++ {
			if c.rows[k].graph == nil {
				c.rows[k].graph = graph
			}
			if c.rows[k].links == nil {
				c.rows[k].links = l.toCodeOf(f.Blocks)
			}
		}
	}
	return c
}

// shareWidth is that of a cell with a share.
const shareWidth = 8

// cellWidth leaves room for counts that are wider than a share.
func (l *listing) cellWidth() int {
	if !l.counts {
		return shareWidth
	}
	return max(shareWidth, 1+len(term.Count(l.Event.Unit().Of(l.result.Total))))
}

// numbers is all that stands before a row's text.
func (l *listing) numbers(style term.Style, cost annotate.Cost, number string, mark rune) string {
	whole := l.result.Total.Period
	cell := func(weight profile.Weight) string {
		if l.counts && weight.Count > 0 {
			return style.Heat(weight.Percent(whole), fmt.Sprintf("%*s", l.cellWidth(), term.Count(l.Event.Unit().Of(weight))))
		}
		return pad("", l.cellWidth()-shareWidth) + share(style, weight, whole)
	}
	shares := cell(cost.Total) + cell(cost.Self) + " " + bar(style, cost.Total.Percent(whole), 3)
	return shares + style.Dim(fmt.Sprintf("%5s", number)) + string(mark)
}

func (l *listing) remark(style term.Style, mark rune, text string) row {
	return row{numbers: l.numbers(style, annotate.Cost{}, "", mark), text: style.Dim(text)}
}

func (l *listing) appendLine(
	rows []row, style term.Style, f *annotate.Function, line *annotate.Line, key string,
) []row {
	bpf, native := l.bpf, l.native
	if l.flipped[line] {
		bpf = !l.bpf && !l.native
		native = bpf
	}
	if !f.HasSource {
		native = !bpf || l.native
	} else if f.ShowsCodeOf(line) && !l.native {
		native = !l.flipped[line]
	}
	source := term.CleanSource(line.Text)
	mark := ' '
	if line.Masked {
		mark = '|'
	}
	percent := line.Total.Percent(l.result.Total.Period)
	r := row{
		key:     key,
		heat:    percent,
		numbers: l.numbers(style, line.Cost, strconv.Itoa(line.Number), mark),
		text:    style.Heat(percent, source),
		links:   l.toCodeOf(line.Blocks),
	}
	switch line.Kind {
	case annotate.InterruptsOff:
		r.numbers = l.numbers(style, line.Cost, "", '|')
		r.text = style.Warn(source)
		return append(rows, r, l.remark(style, '|', "The time of the lines marked |, not of the unlock."))
	case annotate.NoSource:
		if line.Total.Count == 0 && !bpf && !native {
			return rows
		}
		r.numbers = l.numbers(style, line.Cost, "", mark)
		r.text = style.Dim("[code without a line]")
	case annotate.Source:
	}
	if len(line.Blocks) > 0 && f.HasSource {
		r.open = func() (*page, error) {
			l.flipped[line] = !l.flipped[line]
			return nil, nil
		}
	} else if !f.HasSource {
		r.heat = 0
	}
	rows = append(rows, r)
	indent := source[:len(source)-len(strings.TrimLeft(source, " "))]
	for i, call := range text.Calls(line) {
		rows = append(rows, l.callRow(style, &call, key+"/call "+strconv.Itoa(i), indent))
	}
	for i, block := range line.Blocks {
		rows = l.appendBlock(rows, style, f, block, key+"/"+strconv.Itoa(i), bpf, native)
	}
	return rows
}

func (l *listing) callRow(style term.Style, call *annotate.Call, key, indent string) row {
	r := row{
		key:     key,
		numbers: l.numbers(style, annotate.Cost{Total: call.Weight}, "", ' '),
		text:    style.Dim(indent + "  ↳ " + text.Call(call)),
		name:    call.Label(),
	}
	if !call.Inlined {
		r.graph = l.graphOf(call.Name, "", nil)
	}
	if call.Kind == profile.KindKernel && !call.Expanded {
		r.open = func() (*page, error) { return l.calleeSource(call) }
	}
	return r
}

// calleeSource leads from a call into the kernel function that it ran.
func (b *browser) calleeSource(call *annotate.Call) (*page, error) {
	callee := b.annotator(false).Callee(call)
	if callee == nil {
		return nil, fmt.Errorf("no sample fell in a function named %s", call.Name)
	}
	return b.functionSource(callee)
}

func (l *listing) appendBlock(
	rows []row, style term.Style, f *annotate.Function, block *annotate.Block, key string, bpf, native bool,
) []row {
	if bpf {
		for _, insn := range block.BPF {
			r := l.remark(style, ' ', "  "+text.BPFInstruction(insn))
			r.key = fmt.Sprint(key, " bpf ", insn.Index)
			rows = append(rows, r)
		}
	}
	if !native {
		return rows
	}
	for i := range block.Native {
		insn := &block.Native[i]
		r := row{
			key:     fmt.Sprint(key, " at ", insn.Addr),
			numbers: l.numbers(style, insn.Cost, "", ' '),
			text:    style.Good("  " + text.NativeInstruction(insn)),
		}
		if !f.HasSource {
			r.heat = insn.Total.Percent(l.result.Total.Period)
		}
		rows = append(rows, r)
	}
	return rows
}
