package report

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/profile"
)

// Options say how to cut a profile into rows.
type Options struct {
	Keys []Key
	// Children gives a row to callers without samples of their own, and sorts by Total.
	Children bool
	Filter   profile.Filter
	// Relative makes shares add up to the samples that pass the filter, and not to all.
	Relative bool
	// MinPercent leaves out smaller rows.
	MinPercent float64
	// Graph, if set, gives rows call graphs.
	Graph *GraphOptions
}

// Table is one event's rows, costliest first.
type Table struct {
	Event *profile.Event
	// Weight is that of the samples that pass the filter. Whole is the period that shares are of.
	Weight profile.Weight
	Whole  uint64
	Rows   []Row
}

// Row is the samples that agree in every key.
type Row struct {
	Values []string // by key
	Kind   profile.Kind
	// Self is without callees and Total is with them. Recursion counts once.
	Self, Total profile.Weight
	// Deferred is the part of Self that was really spent earlier, with interrupts off.
	Deferred profile.Weight
	Graph    []*Node

	key rowKey
}

// rowKey is a group's number above a frame's.
type rowKey uint64

// Tables makes a table for each event, except those that only carry other records.
func Tables(p *profile.Profile, options Options) []Table {
	t := newTabulator(p, &options)
	byEvent := make([][]*profile.Sample, len(p.Events))
	for i := range p.Samples {
		if s := &p.Samples[i]; options.Filter.KeepsThread(&p.Threads[s.Thread]) {
			byEvent[s.Event] = append(byEvent[s.Event], s)
		}
	}
	var tables []Table
	for i, samples := range byEvent {
		if event := &p.Events[i]; !event.Dummy || event.Samples > 0 {
			tables = append(tables, t.table(event, samples))
		}
	}
	return tables
}

// tabulator holds what the tables of one profile share.
type tabulator struct {
	p       *profile.Profile
	options *Options
	wants   map[Key]bool
	charges bool
	// frameOf gives each location's frame, or excluded.
	frameOf []uint32

	mutex  sync.Mutex
	frames interned[frame]
	groups interned[string] // their values, joined by NULs
}

const excluded = 1<<32 - 1

func newTabulator(p *profile.Profile, options *Options) *tabulator {
	t := &tabulator{p: p, options: options, wants: map[Key]bool{}, frameOf: make([]uint32, len(p.Locations))}
	for _, key := range options.Keys {
		t.wants[key] = true
	}
	t.charges = len(options.Filter.Programs) > 0 || slices.ContainsFunc(options.Keys, Key.Attributes)
	ofFunction := make([]uint32, len(p.Functions))
	for i, function := range p.Functions {
		if ofFunction[i] = excluded; options.Filter.KeepsFunction(function) {
			ofFunction[i] = t.frames.id(t.frame(function))
		}
	}
	for id := range p.Locations {
		l := &p.Locations[id]
		if t.frameOf[id] = ofFunction[l.Function.Index]; t.frameOf[id] != excluded && t.wants[SourceLine] {
			t.frameOf[id] = t.withLine(t.frameOf[id], profile.LocationID(id))
		}
	}
	return t
}

func (t *tabulator) frame(function *profile.Function) (f frame) {
	if t.wants[DSO] {
		f.dso = function.Object.Name
	}
	if t.wants[Symbol] {
		f.symbol, f.kind = functionName(function), function.Object.Kind
	}
	return f
}

// withLine returns a frame like another, but at a location's line.
func (t *tabulator) withLine(id uint32, at profile.LocationID) uint32 {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	f := t.frames.values[id]
	// Code without lines goes by its function, as in perf.
	f.line = cmp.Or(t.p.Locations[at].Source.String(), t.p.Locations[at].Function.Name)
	return t.frames.id(f)
}

func (t *tabulator) table(event *profile.Event, samples []*profile.Sample) Table {
	counters := make([]*counter, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i := range counters {
		counters[i] = newCounter(t, samples[i*len(samples)/len(counters):(i+1)*len(samples)/len(counters)])
		running.Go(counters[i].count)
	}
	running.Wait()
	all := counters[0]
	for _, other := range counters[1:] {
		all.merge(other)
	}

	table := Table{Event: event, Whole: event.Period}
	for i := range all.sums {
		table.Weight = table.Weight.Plus(all.sums[i].self)
	}
	if t.options.Relative {
		table.Whole = table.Weight.Period
	}
	table.Rows = t.rows(all.sums, table.Whole)
	if t.options.Graph != nil && event.HasStacks {
		t.addGraphs(&table, counters)
	}
	return table
}

func (t *tabulator) rows(sums []rowSum, whole uint64) []Row {
	keys := t.options.Keys
	rows := make([]Row, 0, len(sums))
	values := make([]string, 0, len(sums)*len(keys))
	for i := range sums {
		sum := &sums[i]
		row := Row{Self: sum.self, Total: sum.total, Deferred: sum.deferred, key: sum.key}
		if shown := t.shown(&row); shown.Count == 0 || shown.Percent(whole) < t.options.MinPercent {
			continue
		}
		f, ofGroup := &t.frames.values[uint32(sum.key)], t.groups.values[sum.key>>32]
		for _, key := range keys {
			var value string
			value, ofGroup, _ = strings.Cut(ofGroup, "\x00")
			values = append(values, cmp.Or(value, f.value(key)))
		}
		row.Values, row.Kind = values[len(values)-len(keys):len(values):len(values)], f.kind
		rows = append(rows, row)
	}
	order := make([]*Row, len(rows))
	for i := range rows {
		order[i] = &rows[i]
	}
	slices.SortFunc(order, func(a, b *Row) int {
		if x, y := t.shown(a).Period, t.shown(b).Period; x != y {
			return cmp.Compare(y, x)
		}
		if a.Self.Period != b.Self.Period {
			return cmp.Compare(b.Self.Period, a.Self.Period)
		}
		return cmp.Or(slices.Compare(a.Values, b.Values), cmp.Compare(a.Kind, b.Kind))
	})
	sorted := make([]Row, len(rows))
	for i, row := range order {
		sorted[i] = *row
	}
	return sorted
}

// shown is the weight that a row is sorted by.
func (t *tabulator) shown(row *Row) profile.Weight {
	if t.options.Children {
		return row.Total
	}
	return row.Self
}
