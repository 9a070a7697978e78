package tui

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// grouping is what a row of the list stands for.
type grouping struct {
	title                    string
	thread, object, function bool
}

// groupings are those that a key goes through.
var groupings = []grouping{
	{title: "functions", object: true, function: true},
	{title: "functions by thread", thread: true, object: true, function: true},
	{title: "threads", thread: true},
	{title: "shared objects", object: true},
}

func (g grouping) keys() (keys []report.Key) {
	if g.thread {
		keys = append(keys, report.Comm, report.Tid)
	}
	if g.object {
		keys = append(keys, report.DSO)
	}
	if g.function {
		keys = append(keys, report.Symbol)
	}
	return keys
}

// entry is a row of the table, with its values by name. Those that the grouping lacks are "".
type entry struct {
	*report.Row
	comm, tid, object, function string
}

func (g grouping) entryOf(r *report.Row) entry {
	e := entry{Row: r}
	values := r.Values
	if g.thread {
		e.comm, e.tid = values[0], values[1]
		values = values[2:]
	}
	if g.object {
		e.object = values[0]
	}
	if g.function {
		e.function = values[1]
	}
	return e
}

func (e entry) key() string { return strings.Join(e.Values, "\x00") }

// thread is as perf spells it. The number comes first, so that a narrow column keeps it.
func (e entry) thread() string { return e.tid + ":" + e.comm }

// list is the state of the page that has the functions of the kernel, of programs and of processes alike.
type list struct {
	*browser
	// zoom names the thread or the shared object that the browser is limited to.
	zoom     string
	grouping int
	byTotal  bool
	// chains are the callers that are unfolded below a row, by its key.
	chains map[string]chain

	entries []entry
	kept    keptContent
}

type chain struct {
	tree
	callers []*report.Node
}

func (b *browser) functionsPage() *page { return b.listPage("") }

func (b *browser) listPage(zoom string) *page {
	l := &list{browser: b, zoom: zoom, chains: map[string]chain{}}
	l.kept.lay = l.lay
	p := &page{title: l.title(), fill: l.fill}
	reorder := func() {
		l.byTotal = !l.byTotal
		l.kept.forget()
		p.rewind()
	}
	regroup := func() {
		l.grouping = (l.grouping + 1) % len(groupings)
		l.entries = nil
		l.kept.forget()
		clear(l.chains)
		p.title = l.title()
		p.rewind()
	}
	foldAll := func() {
		p.wanted, _, _ = strings.Cut(p.selected().key, chainMark)
		clear(l.chains)
	}
	p.actions = []action{{"o", "order", reorder}, {"s", "columns", regroup}, {"-", "", foldAll}}
	return p
}

func (l *list) title() string {
	if l.zoom == "" {
		return groupings[l.grouping].title
	}
	return groupings[l.grouping].title + " of " + term.Clean(l.zoom)
}

func (l *list) fill(style term.Style) content {
	g := groupings[l.grouping]
	if l.entries == nil {
		rows := l.table(report.Options{Keys: g.keys(), Children: true, Filter: l.Filter()}).Rows
		for i := range rows {
			l.entries = append(l.entries, g.entryOf(&rows[i]))
		}
	}
	c := l.kept.fill(style)
	c.rows = l.withChains(style, c.rows)
	return c
}

// chainMark parts a row's key from that of a caller below it.
const chainMark = "\x00\x00"

func (l *list) withChains(style term.Style, rows []row) []row {
	for _, key := range slices.Sorted(maps.Keys(l.chains)) {
		at := slices.IndexFunc(rows, func(r row) bool { return r.key == key })
		unfolded := l.chains[key]
		callers := unfolded.appendRows(nil, style, unfolded.callers, key+chainMark, "  ← ")
		for i := range callers {
			callers[i].numbers = l.numbers(callers[i].numbers)
			// A search that keeps the function keeps its callers.
			callers[i].hidden = rows[at].hidden
		}
		rows = slices.Insert(rows, at+1, callers...)
	}
	return rows
}

// numbersWidth is that of two shares and a bar.
const numbersWidth = 2*shareWidth + 8

// numbers keeps a caller's share, under Total.
func (*list) numbers(shareAndBar string) string {
	return pad(ansi.Truncate(shareAndBar, shareWidth, ""), numbersWidth)
}

func (l *list) shown(e entry) profile.Weight {
	if l.byTotal {
		return e.Total
	}
	return e.Self
}

func (l *list) lay(style term.Style) content {
	g := groupings[l.grouping]
	heavierFirst := func(x, y entry) int { return cmp.Compare(l.shown(y).Period, l.shown(x).Period) }
	entries := slices.SortedStableFunc(slices.Values(l.entries), heavierFirst)
	room := style.Width/4 - 2
	if !g.function {
		room = style.Width
	}
	threadWidth := widest("Thread", entries, room, entry.thread)
	objectWidth := widest("Shared Object", entries, room, func(e entry) string { return e.object })
	places := func(thread, object string) (cells string) {
		if g.thread {
			cells += pad(term.Clean(thread), threadWidth) + "  "
		}
		if g.object {
			cells += pad(term.Clean(object), objectWidth) + "  "
		}
		return cells
	}
	c := content{
		heading: []string{l.headline(style)}, columns: "   Total    Self↓       ", enter: "zoom",
		empty: "No " + l.Event.Unit().Plural() + ".", notes: sentence.All(l.advice),
	}
	if l.byTotal {
		c.columns = "   Total↓   Self        "
	}
	c.columns += places("Thread", "Shared Object")
	if g.function {
		c.columns += "Symbol"
		c.enter = "source"
	}
	for _, e := range entries {
		c.rows = append(c.rows, l.rowOf(style, e, places(e.thread(), e.object)))
	}
	return c
}

func (l *list) rowOf(style term.Style, e entry, places string) row {
	total := "       …"
	if !l.lacksCallers {
		total = share(style, e.Total, l.whole)
	}
	r := row{
		key: e.key(), hidden: strings.Join(e.Values, "\n"), text: places, name: e.function,
		numbers: total + share(style, e.Self, l.whole) + " " + bar(style, l.shown(e).Percent(l.whole), 6) + " ",
		links:   func() []link { return l.linksOf(e) },
	}
	if e.function == "" {
		r.open = func() (*page, error) { return l.linksOf(e)[0].open() }
		return r
	}
	name := term.Clean(e.function)
	if e.Kind() == profile.KindBPF {
		name = style.Good(name)
	}
	if e.IsMostlyDeferred() {
		name += style.Warn("  [deferred]")
	}
	r.text = style.Dim(places) + name
	r.graph = func(callers bool) (*page, error) { return l.inThreadOf(e).graphOf(e.function, e.object, nil)(callers) }
	r.open = func() (*page, error) {
		source, err := l.inThreadOf(e).functionSource(e.Function)
		if err != nil && e.Kind() != profile.KindBPF && e.Kind() != profile.KindUser {
			return r.graph(true) // the kernel's code is often not at hand
		}
		return source, err
	}
	return r
}

// plainName is a function's name without the mark that tables give an inlined one.
func plainName(name string) string { return strings.TrimSuffix(name, report.InlinedMark) }
