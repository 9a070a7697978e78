package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

func (t *top) hostPage() *page {
	p := &page{title: "top", fill: func(style term.Style) content {
		switch {
		case t.shown == nil:
			return content{empty: "Sampling…"}
		case t.ByOwner:
			return t.usageTable(style, activity.Owners(t.shown.Programs), true)
		}
		return t.usageTable(style, activity.FoldGone(t.shown.Programs), false)
	}}
	regroup := func() {
		t.ByOwner = !t.ByOwner
		p.rewind()
	}
	p.actions = []action{{"u", "owners", regroup}, {"o", "order", t.nextOrder}}
	return p
}

func (t *top) ownerPage(owner string) *page {
	fill := func(style term.Style) content {
		owned := slices.DeleteFunc(slices.Clone(t.shown.Programs), func(r activity.Row) bool { return r.Owner() != owner })
		c := t.usageTable(style, activity.FoldGone(owned), false)
		c.empty = "It has no programs now."
		return c
	}
	return &page{title: term.Clean(owner), actions: []action{{"o", "order", t.nextOrder}}, fill: fill}
}

// identity stays the same from one interval to the next.
func identity(r *activity.Row) string {
	if first := r.Loads[0]; !r.Gone {
		return fmt.Sprint(first.ID, " ", first.Tag)
	}
	return "gone " + r.Name + " " + r.Owner()
}

// usageColumns holds the widths of a table of programs or owners.
type usageColumns struct {
	numbers         [4]int
	trend, id, name int
	// kind is 0 on a screen too narrow for more than names.
	kind int
}

func (t *top) measure(width int, rows []activity.Row, owners bool) usageColumns {
	// These hold the usual numbers, so that columns do not jump from one interval to the next.
	w := usageColumns{numbers: [4]int{7, 8, 10, 7}, trend: min(max(width/10, 5), activity.TrendLength)}
	w.id = widest("ID", rows, 12, func(r activity.Row) string { return idCell(&r, owners) })
	for _, r := range rows {
		for i, cell := range text.TopNumbers(t.shown, r.Usage) {
			w.numbers[i] = max(w.numbers[i], len(cell))
		}
	}
	room := width - 1 - w.trend - w.id - 5
	for _, column := range w.numbers {
		room -= column + 1
	}
	w.name = widest("Program", rows, room, func(r activity.Row) string { return text.TopName(&r) })
	room -= w.name + 2
	if room >= 6 && !owners {
		kind := func(r activity.Row) string { return text.ProgramKind(r.Loads[0]) }
		w.kind = widest("Type", rows, min(room, max(room/2, 20)), kind)
	}
	return w
}

func idCell(r *activity.Row, owners bool) string {
	if owners {
		return term.Plural(len(r.Loads), "program")
	}
	return text.ProgramIDs(r.Loads)
}

// nameCell cuts a long name, and not the mark after it.
func (w *usageColumns) nameCell(r *activity.Row) string {
	mark := strings.TrimPrefix(text.TopName(r), r.Name)
	return ansi.Truncate(term.Clean(r.Name), max(w.name-len(mark), 2), "…") + mark
}

// names lays out the right of a row. The owner is left out where it would hardly show.
func (w *usageColumns) names(style term.Style, used int, id, name, kind, owner string) string {
	cells := fmt.Sprintf("%*s  %s", w.id, id, pad(term.Clean(name), w.name))
	if w.kind > 0 {
		cells += "  " + style.Dim(pad(term.Clean(kind), w.kind))
		if style.Width-used-w.id-w.name-w.kind >= 18 {
			cells += "  " + style.Dim(term.Clean(owner))
		}
	}
	return strings.TrimRight(cells, " ")
}

func (t *top) usageTable(style term.Style, rows []activity.Row, owners bool) content {
	in := t.shown
	w := t.measure(style.Width, rows, owners)
	c := content{
		heading: []string{style.Bold(text.TopHeadline(in))},
		enter:   "lines",
		empty:   "No BPF programs are loaded.",
		notes:   sentence.All(t.browser.advice),
	}
	sorted := func(order activity.Order) string {
		if order == t.Order {
			return "↓"
		}
		return " "
	}
	for i, order := range [4]activity.Order{activity.ByCPU, "", activity.ByRuns, activity.ByTime} {
		c.columns += fmt.Sprintf("%*s%s", w.numbers[i], text.TopColumns[i], sorted(order))
	}
	c.columns += " " + pad("Trend", w.trend) + "  "
	used := len([]rune(c.columns))
	plain := term.Style{Width: style.Width}
	if owners {
		c.enter = "programs"
		c.columns += w.names(plain, used, "", "Owner"+sorted(activity.ByName), "", "")
	} else {
		w.name = max(w.name, len("Program "))
		c.columns += w.names(plain, used, "ID", "Program"+sorted(activity.ByName), "Type", "Owner")
	}
	for _, r := range activity.Sorted(rows, t.Order) {
		first := r.Loads[0]
		made := row{
			key:     identity(&r),
			numbers: t.usageNumbers(style, &w, &r),
			hidden:  r.Name + "\n" + text.ProgramKind(first) + "\n" + r.Owner(),
			text:    w.names(style, used, idCell(&r, owners), w.nameCell(&r), text.ProgramKind(first), r.Owner()),
		}
		if owners {
			made.key = r.Name
			made.open = func() (*page, error) { return t.ownerPage(r.Name), nil }
		} else {
			made.open = func() (*page, error) { return t.linesPage(r), nil }
			made.detail = func(style term.Style) []string { return t.preview(style, &r) }
		}
		c.rows = append(c.rows, made)
	}
	return c
}

func (t *top) usageNumbers(style term.Style, w *usageColumns, r *activity.Row) (line string) {
	heats := [4]float64{t.shown.Percent(r.Time), t.shown.Percent(r.Sampled.Period)}
	for i, cell := range text.TopNumbers(t.shown, r.Usage) {
		cell = fmt.Sprintf("%*s ", w.numbers[i], cell)
		if r.Runs+r.Sampled.Count == 0 {
			line += style.Dim(cell)
		} else {
			line += style.Heat(heats[i], cell)
		}
	}
	return line + " " + style.Good(sparkline(r.Trend, w.trend)) + "  "
}

// hotLines returns the rows of some loads' lines, as the report has them.
func (t *top) hotLines(style term.Style, r *activity.Row) []row {
	lines := t.shown.Account.Breakdown(r.Loads, cost.Detail{}).Written.HotLines()
	rows := t.browser.lineRows(style, r.Loads, lines)
	for i, line := range rows {
		if line.key != "" {
			rows[i].open = func() (*page, error) { return t.hold(line.open()) }
			rows[i].graph = func(callers bool) (*page, error) { return t.hold(line.graph(callers)) }
		}
	}
	return rows
}

func (t *top) preview(style term.Style, r *activity.Row) []string {
	lines := []string{style.Bold(term.Clean(r.Name)) + ": " + programFacts(r.Loads)}
	for _, line := range t.hotLines(style, r) {
		lines = append(lines, line.numbers+line.text)
	}
	if len(lines) == 1 {
		lines = append(lines, style.Dim(whyNoLines(r)))
	}
	return lines
}

func whyNoLines(r *activity.Row) string {
	if r.Uncounted == 0 && r.Runs == 0 {
		return "It did not run in this interval."
	}
	return "No sample fell in it. A longer -d or a higher -F takes more."
}

// linesPage follows a program's hot lines.
func (t *top) linesPage(last activity.Row) *page {
	key := identity(&last)
	id := last.Loads[0].ID
	isSameLoad := func(load *profile.Load) bool { return id != 0 && load.ID == id }
	p := &page{title: term.Clean(last.Name)}
	p.fill = func(style term.Style) content {
		rows := activity.FoldGone(t.shown.Programs)
		at := slices.IndexFunc(rows, func(r activity.Row) bool {
			return identity(&r) == key || slices.ContainsFunc(r.Loads, isSameLoad)
		})
		if at < 0 {
			return content{heading: describeProgram(style, last.Loads, "gone"), empty: "It has been unloaded."}
		}
		last = rows[at]
		numbers := text.TopNumbers(t.shown, last.Usage)
		samples := term.Plural(last.Sampled.Count, "sample")
		summary := fmt.Sprintf("%s of a CPU, %s runs/s, %s ns/run, %s", numbers[0], numbers[2], numbers[3], samples)
		return content{
			heading: describeProgram(style, last.Loads, summary),
			columns: pad(" Sampled", len(shareHeading)) + "Line",
			rows:    t.hotLines(style, &last),
			enter:   "source",
			empty:   whyNoLines(&last),
			notes:   t.browser.adviceOn(last.Loads[0].Program),
		}
	}
	p.actions = []action{{"a", "annotate", func() {
		t.show(t.hold(t.browser.programSource(last.Loads, place{function: last.Name})))
	}}}
	return p
}
