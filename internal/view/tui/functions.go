package tui

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// functionsPage lists the functions of the kernel, of programs and of processes alike.
func (b *browser) functionsPage() *page {
	table := sync.OnceValue(func() []report.Row {
		return b.table(report.Options{Keys: []report.Key{report.DSO, report.Symbol}, Children: true, Filter: b.Filter()}).Rows
	})
	byTotal := false
	// There can be a hundred thousand rows, and a search asks for them at every key.
	var made content
	var madeFor term.Style
	p := &page{title: "functions", fill: func(style term.Style) content {
		if made.heading == nil || style != madeFor {
			made = b.functions(style, table(), byTotal)
			madeFor = style
		}
		c := made
		c.rows = slices.Clone(c.rows)
		return c
	}}
	reorder := func() {
		byTotal = !byTotal
		made = content{}
		p.rewind()
	}
	p.actions = []action{{"o", "order", reorder}}
	return p
}

func (b *browser) functions(style term.Style, table []report.Row, byTotal bool) content {
	columns := "   Total    Self↓       "
	shown := func(r *report.Row) profile.Weight { return r.Self }
	if byTotal {
		columns = "   Total↓   Self        "
		shown = func(r *report.Row) profile.Weight { return r.Total }
	}
	heavierFirst := func(x, y report.Row) int { return cmp.Compare(shown(&y).Period, shown(&x).Period) }
	table = slices.SortedStableFunc(slices.Values(table), heavierFirst)
	width := widest("Shared Object", table, style.Width/4-2, func(r report.Row) string { return r.Values[0] })
	c := content{
		heading: []string{b.headline(style)}, columns: columns + pad("Shared Object", width) + "  Symbol",
		enter: "source", empty: "No " + b.Event.Unit().Plural() + ".", notes: sentence.All(b.advice),
	}
	for i := range table {
		r := &table[i]
		object, name := r.Values[0], r.Values[1]
		text := term.Clean(name)
		if r.Kind() == profile.KindBPF {
			text = style.Good(text)
		}
		if r.IsMostlyDeferred() {
			text += style.Warn("  [deferred]")
		}
		graph := b.graphOf(name, object, nil)
		total := "       …"
		if !b.lacksCallers {
			total = share(style, r.Total, b.whole)
		}
		shares := total + share(style, r.Self, b.whole)
		c.rows = append(c.rows, row{
			key: object + "\x00" + name, hidden: object, graph: graph,
			numbers: shares + " " + bar(style, shown(r).Percent(b.whole), 6) + " ",
			text:    style.Dim(pad(term.Clean(object), width)) + "  " + text,
			open: func() (*page, error) {
				source, err := b.functionSource(r.Function)
				if err != nil && r.Kind() != profile.KindBPF && r.Kind() != profile.KindUser {
					return graph(true) // the kernel's code is often not at hand
				}
				return source, err
			},
		})
	}
	return c
}

// plainName is a function's name without the mark that tables give an inlined one.
func plainName(name string) string { return strings.TrimSuffix(name, report.InlinedMark) }
