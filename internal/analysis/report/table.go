package report

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// Options say how to cut a profile into rows.
type Options struct {
	Keys []Key
	// Children gives a row to callers without samples of their own, and sorts by Total.
	Children bool
	// Filter hides the rows of other functions and objects. It leaves out all else that it does not keep.
	Filter profile.Filter
	// Relative makes shares add up to the samples that pass the filter, and not to all.
	Relative bool
	// MinPercent leaves out smaller rows.
	MinPercent float64
	// Graph, if set, gives rows call graphs.
	Graph *GraphOptions
	// MaxStack, if not 0, is how many frames count for Total and for graphs. Programs are charged by all.
	MaxStack int
	// FullPaths has shared objects go by their paths.
	FullPaths bool
}

func (o *Options) innermost(stack []profile.LocationID) []profile.LocationID {
	if o.MaxStack == 0 {
		return stack
	}
	return stack[:min(len(stack), o.MaxStack)]
}

// Table is one event's rows, costliest first.
type Table struct {
	Event profile.Event
	// Weight is that of the samples that pass the filter. Whole is the period that shares are of.
	Weight profile.Weight
	Whole  uint64
	Rows   []Row
	// MoreRows counts those that ByOutput left out.
	MoreRows int
	// Beside has the other events of a group, without rows.
	Beside []Table
}

// Row is the samples that agree in every key.
type Row struct {
	Values []string // by key; a row of a hierarchy has those down to its level
	// Function is one of those that a key which names functions stands for, or nil without such a key.
	Function *profile.Function
	// Self is without callees and Total is with them. Recursion counts once.
	Self, Total profile.Weight
	// Deferred is the part of Self that was really spent earlier, with interrupts off.
	Deferred profile.Weight
	// Counted sums the row's programs whose cost is the kernel's count, or is nil. Only keys that
	// describe a load can have it.
	Counted *cost.Usage
	Graph   []*Node
	// Beside has the same row of each of Table.Beside.
	Beside []Row

	key rowKey
}

// Cost is a weight of the row, with the time that only the kernel's counts have.
func (r *Row) Cost(sampled profile.Weight) profile.Weight {
	if r.Counted != nil {
		sampled.Period += r.Counted.Missed
	}
	return sampled
}

// HasShare is false for a row whose counted time is no part of what the event sampled.
func (r *Row) HasShare() bool { return r.Counted == nil || !r.Counted.Apart }

// Kind says whose code the row's symbol is.
func (r *Row) Kind() profile.Kind {
	if r.Function == nil {
		return profile.KindUnknown
	}
	return r.Function.Object.Kind
}

// IsMostlyDeferred reports whether most of the row's own samples belong somewhere else.
func (r *Row) IsMostlyDeferred() bool { return 2*r.Deferred.Period > r.Self.Period }

// rowKey is a group's number above a frame's.
type rowKey uint64

func keyOf(group, frame uint32) rowKey { return rowKey(group)<<32 | rowKey(frame) }

// Tables makes a table for each of some events, except those that only carry other records.
func Tables(p *profile.Profile, events []profile.Event, options Options) []Table {
	t := newTabulator(p, &options)
	var tables []Table
	for _, event := range events {
		if event.IsShown() {
			tables = append(tables, t.table(event))
		}
	}
	return tables
}

// TableOf makes one event's table.
func TableOf(p *profile.Profile, event profile.Event, options Options) Table {
	return newTabulator(p, &options).table(event)
}

// tabulator holds what the tables of one profile share.
type tabulator struct {
	p       *profile.Profile
	options *Options
	keys    []*definition
	needs   Needs
	// hasFunctionKey says that a key describes each frame by its own function.
	hasFunctionKey bool
	// frameOf gives each location's frame, or excluded.
	frameOf []uint32

	mutex  sync.Mutex
	frames interned[frame]
	// functions has a function of each frame, if a key names functions.
	functions []*profile.Function
	groups    interned[string] // their joined values
}

// frame has the joined values of the keys that describe a function, and of those that describe a caller.
type frame struct {
	ofFunction, ofCaller string
	kind                 profile.Kind
}

const excluded = 1<<32 - 1

// valueEnd ends each of the values that are joined in a string.
const valueEnd = "\x00"

func newTabulator(p *profile.Profile, options *Options) *tabulator {
	t := &tabulator{p: p, options: options, needs: NeedsOf(options.Keys), frameOf: make([]uint32, len(p.Locations))}
	for _, key := range options.Keys {
		d := key.definition()
		if key == DSO && options.FullPaths {
			d = &fullPath
		}
		t.keys = append(t.keys, d)
		t.hasFunctionKey = t.hasFunctionKey || d.ofFunction != nil || d.ofLocation != nil
	}
	const notYet = excluded - 1
	ofFunction := slices.Repeat([]uint32{notYet}, len(p.Functions))
	for id := range p.Locations {
		location := &p.Locations[id]
		own := &ofFunction[location.Function.Index]
		if *own == notYet || t.needs.Any(NeedsAddresses) {
			*own = t.ownFrame(location)
		}
		t.frameOf[id] = *own
		if t.needs.Any(NeedsCaller) {
			t.frameOf[id] = t.withCaller(t.frameOf[id], profile.LocationID(id))
		}
	}
	return t
}

// ownFrame has the values of the keys that describe a location itself, whoever is charged for it.
func (t *tabulator) ownFrame(location *profile.Location) uint32 {
	function := location.Function
	if !t.options.Filter.KeepsFunction(function) {
		return excluded
	}
	var f frame
	for _, key := range t.keys {
		if key.ofFunction != nil {
			f.ofFunction = appendValue(f.ofFunction, key.ofFunction(function))
		} else if key.ofLocation != nil {
			f.ofFunction = appendValue(f.ofFunction, key.ofLocation(location))
		}
	}
	if !namesFunctions(t.options.Keys) {
		return t.frameID(f, nil)
	}
	f.kind = function.Object.Kind
	return t.frameID(f, function)
}

func (t *tabulator) frameID(f frame, function *profile.Function) uint32 {
	id := t.frames.id(f)
	if int(id) == len(t.functions) {
		t.functions = append(t.functions, function)
	}
	return id
}

// withCaller returns a frame like another, but with a location's values for the keys that describe a caller.
func (t *tabulator) withCaller(id uint32, at profile.LocationID) uint32 {
	if id == excluded {
		return excluded
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	f := t.frames.values[id]
	f.ofCaller = ""
	for _, key := range t.keys {
		if key.ofCaller != nil {
			f.ofCaller = appendValue(f.ofCaller, key.ofCaller(&t.p.Locations[at]))
		}
	}
	return t.frameID(f, t.functions[id])
}

func (t *tabulator) groupID(g *group) uint32 {
	values := ""
	for _, key := range t.keys {
		if key.ofSample != nil {
			values = appendValue(values, key.ofSample(g))
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.groups.id(values)
}

func appendValue(joined, value string) string {
	return joined + strings.ReplaceAll(value, valueEnd, "") + valueEnd
}

func (t *tabulator) table(event profile.Event) Table {
	filter := t.options.Filter
	filter.Objects, filter.Symbols = nil, nil
	account := cost.New(t.p, event, filter)
	counters := t.countOnAllCores(account)
	all := counters[0]
	for _, other := range counters[1:] {
		all.merge(other)
	}
	missed := all.addCounted()

	table := Table{Event: event, Whole: event.Period}
	for i := range all.sums {
		table.Weight = table.Weight.Plus(all.sums[i].Self)
	}
	if t.options.Relative {
		table.Whole = table.Weight.Period + missed
	}
	table.Rows = t.sorted(t.rows(all, table.Whole))
	if t.options.Graph != nil && event.HasStacks {
		t.addGraphs(&table, counters)
	}
	return table
}

func (t *tabulator) countOnAllCores(account *cost.Account) []*counter {
	counters := make([]*counter, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i := range counters {
		start := i * len(account.Entries) / len(counters)
		end := (i + 1) * len(account.Entries) / len(counters)
		counters[i] = newCounter(t, account, account.Entries[start:end])
		running.Go(counters[i].count)
	}
	running.Wait()
	return counters
}

func (t *tabulator) rows(all *counter, whole uint64) []Row {
	rows := make([]Row, 0, len(all.sums))
	values := make([]string, 0, len(all.sums)*len(t.keys))
	for i := range all.sums {
		sum := &all.sums[i]
		row := Row{Self: sum.Self, Total: sum.Total, Deferred: sum.deferred, Counted: all.counted[sum.key], key: sum.key}
		shown := t.shown(&row)
		if shown.Count == 0 && row.Counted == nil || shown.Percent(whole) < t.options.MinPercent {
			continue
		}
		start := len(values)
		values = t.appendValues(values, sum.key)
		row.Values = slices.Clip(values[start:])
		row.Function = t.functions[uint32(sum.key)]
		rows = append(rows, row)
	}
	return rows
}

// appendValues takes a row's joined values apart, in the order of the keys.
func (t *tabulator) appendValues(values []string, row rowKey) []string {
	f := t.frames.values[uint32(row)]
	ofSample := t.groups.values[row>>32]
	for _, key := range t.keys {
		var value string
		switch {
		case key.ofSample != nil:
			value, ofSample, _ = strings.Cut(ofSample, valueEnd)
		case key.ofFunction != nil || key.ofLocation != nil:
			value, f.ofFunction, _ = strings.Cut(f.ofFunction, valueEnd)
		default:
			value, f.ofCaller, _ = strings.Cut(f.ofCaller, valueEnd)
		}
		values = append(values, value)
	}
	return values
}

// sorted sorts pointers, since rows are large.
func (t *tabulator) sorted(rows []Row) []Row {
	order := make([]*Row, len(rows))
	for i := range rows {
		order[i] = &rows[i]
	}
	slices.SortFunc(order, func(a, b *Row) int {
		if byShown := cmp.Compare(t.shown(b).Period, t.shown(a).Period); byShown != 0 {
			return byShown
		}
		if a.Self.Period != b.Self.Period {
			return cmp.Compare(b.Self.Period, a.Self.Period)
		}
		return cmp.Or(slices.Compare(a.Values, b.Values), cmp.Compare(a.Kind(), b.Kind()))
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
		return row.Cost(row.Total)
	}
	return row.Cost(row.Self)
}

// interned numbers distinct values.
type interned[T comparable] struct {
	ids    map[T]uint32
	values []T
}

func (t *interned[T]) id(value T) uint32 {
	id, known := t.ids[value]
	if known {
		return id
	}
	if t.ids == nil {
		t.ids = map[T]uint32{}
	}
	id = uint32(len(t.values))
	t.ids[value] = id
	t.values = append(t.values, value)
	return id
}
