package tui

import (
	"math"

	"hotbee/internal/analysis/report"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

// outputsPage lists what a tracepoint printed. It is nil for other events.
func (b *browser) outputsPage() *page {
	table := report.ByOutput(b.Account, math.MaxInt)
	if table == nil {
		return nil
	}
	kept := &keptContent{lay: func(style term.Style) content { return b.outputs(style, table.Rows) }}
	return &page{title: "output", fill: kept.fill}
}

func (b *browser) outputs(style term.Style, table []report.Row) content {
	c := content{
		heading: []string{b.headline(style)},
		columns: shareHeading + b.amountCell(text.AmountTitle(&b.Event)) + report.Trace.Title(),
		empty:   "No " + b.Event.Unit().Plural() + ".",
		notes:   sentence.All(b.advice),
	}
	for i := range table {
		r := &table[i]
		c.rows = append(c.rows, row{
			key:     r.Values[0],
			numbers: shareAndBar(style, r.Self, b.whole) + b.amountCell(text.AmountCell(&b.Event, r.Self)),
			text:    term.Clean(r.Values[0]),
		})
	}
	return c
}
