package tui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

// toCodeOf leads to the machine code in its own order, at the costliest of some blocks.
func (l *listing) toCodeOf(blocks []*annotate.Block) func() []link {
	open := func() (*page, error) {
		var addr uint64
		if len(blocks) > 0 {
			cheaper := func(x, y *annotate.Block) int { return cmp.Compare(x.Total.Period, y.Total.Period) }
			addr = slices.MaxFunc(blocks, cheaper).Addr
		}
		return l.codePage(addr)
	}
	return func() []link { return []link{{"o", "code order", open}} }
}

// code is the state of a page of machine code.
type code struct {
	*listing
	page *page
}

func (l *listing) codePage(addr uint64) (*page, error) {
	compiled, err := l.subject(l.annotator(true))
	if err != nil {
		return nil, err
	}
	c := code{listing: &listing{browser: l.browser, result: compiled, counts: l.counts}}
	c.page = &page{title: "code", inPlace: true, fill: c.fill, wanted: addrKey(addr)}
	c.page.actions = []action{
		{"tab", "hottest", func() { c.page.nextHot(1) }},
		{"shift+tab", "", func() { c.page.nextHot(-1) }},
		{"t", "", func() { c.counts = !c.counts }},
	}
	if !slices.ContainsFunc(c.fill(term.Style{}).rows, func(r row) bool { return r.key != "" }) {
		return nil, errors.New("the recording has no machine code of " + compiled.Name)
	}
	return c.page, nil
}

func addrKey(addr uint64) string { return strconv.FormatUint(addr, 16) }

func (c code) fill(style term.Style) content {
	filled := c.frame(style)
	filled.enter = "follow"
	for i, f := range c.result.Functions {
		if i > 0 {
			filled.rows = append(filled.rows, row{})
		}
		filled.rows = append(filled.rows, row{
			numbers: c.numbers(style, f.Cost, "", ' '),
			text:    style.Bold(term.Clean(f.Label)) + "  " + style.Dim(text.Origin(f)),
			name:    f.Label,
		})
		filled.rows = c.appendFunction(filled.rows, style, f)
	}
	return filled
}

func (c code) appendFunction(rows []row, style term.Style, f *annotate.Function) []row {
	var natives []annotate.Native
	for _, block := range f.Blocks {
		natives = append(natives, block.Native...)
	}
	arrows := newArrows(natives)
	index := 0
	var shown *annotate.Line
	for _, block := range f.Blocks {
		line := block.Line
		if line != shown && line.Kind == annotate.Source && len(block.Native) > 0 {
			source := cmp.Or(term.CleanSource(line.Text), fmt.Sprintf("%s:%d", term.Clean(line.File), line.Number))
			rows = append(rows, row{
				numbers: c.numbers(style, annotate.Cost{}, strconv.Itoa(line.Number), ' '),
				text:    style.Dim(arrows.above(index)) + source,
			})
		}
		for range block.Native {
			shown = line
			rows = append(rows, c.instructionRow(style, &natives[index], arrows, index))
			index++
		}
	}
	return rows
}

func (c code) instructionRow(style term.Style, insn *annotate.Native, arrows *arrows, index int) row {
	r := row{
		key:     addrKey(insn.Addr),
		heat:    insn.Total.Percent(c.result.Total.Period),
		numbers: c.numbers(style, insn.Cost, "", ' '),
		text:    style.Dim(arrows.beside(index)) + style.Good(text.NativeInstruction(insn)),
	}
	if arrows.jumpsFrom(index) {
		r.open = func() (*page, error) {
			c.page.wanted = addrKey(insn.Target)
			return nil, nil
		}
	}
	return r
}
