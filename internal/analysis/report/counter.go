package report

import (
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// counter sorts a share of an account's entries into rows, on one core.
type counter struct {
	*tabulator
	account *cost.Account
	entries []cost.Entry
	sums    []rowSum
	rows    map[rowKey]int32
	counted map[rowKey]*cost.Usage
	// recent remembers each frame's last row, which spares most lookups.
	recent []recentRow

	groupIDs map[group]uint32
	// groupOfThread has groups plus one.
	groupOfThread []uint32
	moved         map[[2]uint32]uint32
	stack         []uint32
}

type rowSum struct {
	cost.Sum
	key      rowKey
	deferred profile.Weight
}

type recentRow struct {
	group uint32 // plus one
	row   int32
}

func newCounter(t *tabulator, account *cost.Account, entries []cost.Entry) *counter {
	return &counter{
		tabulator: t,
		account:   account,
		entries:   entries,
		rows:      map[rowKey]int32{},
		counted:   map[rowKey]*cost.Usage{},
		groupIDs:  map[group]uint32{},
		moved:     map[[2]uint32]uint32{},

		groupOfThread: make([]uint32, len(t.p.Threads)),
	}
}

func (c *counter) count() {
	for _, entry := range c.entries {
		group, frames := c.classify(entry)
		sums, recent := c.sums, c.recent
		for depth, frame := range frames {
			if frame == excluded {
				continue
			}
			if int(frame) >= len(recent) || recent[frame].group != group+1 {
				c.remember(group, frame)
				sums, recent = c.sums, c.recent
			}
			sums[recent[frame].row].Add(entry.Sample, depth == 0)
		}
		if leaf := frames[0]; leaf != excluded && c.p.Deferred(entry.Sample) {
			c.sums[c.recent[leaf].row].deferred.Add(entry.Sample)
		}
	}
}

// addCounted gives a row to each program that the samples miss, and returns the time that this adds.
// The kernel counts by load, so only the keys of a load, and its host beside them, can have such rows.
func (c *counter) addCounted() (missed uint64) {
	readsMore := func(key *definition) bool { return key.needs != NeedsLoad && key.needs != NeedsHost }
	if slices.ContainsFunc(c.keys, readsMore) || c.needs == NeedsHost || c.options.Filter.ChoosesFunctions() {
		return 0
	}
	for _, program := range c.account.Programs {
		if program.Basis != cost.Counted {
			continue
		}
		for _, load := range program.Loads {
			key := keyOf(c.groupID(&group{load: load, host: c.p.HostOf(load)}), c.frameID(frame{}, nil))
			c.rowOf(key)
			usage := c.account.Usage(load)
			if !usage.Apart {
				missed += usage.Missed
			}
			if before := c.counted[key]; before != nil {
				usage = usage.Plus(*before)
			}
			c.counted[key] = &usage
		}
	}
	return missed
}

func (c *counter) remember(group, frame uint32) {
	if missing := int(frame) + 1 - len(c.recent); missing > 0 {
		c.recent = append(c.recent, make([]recentRow, missing)...)
	}
	c.recent[frame] = recentRow{group + 1, c.rowOf(keyOf(group, frame))}
}

func (c *counter) rowOf(key rowKey) int32 {
	row, known := c.rows[key]
	if !known {
		row = int32(len(c.sums))
		c.rows[key] = row
		c.sums = append(c.sums, rowSum{key: key})
	}
	return row
}

func (c *counter) merge(other *counter) {
	for i := range other.sums {
		from := &other.sums[i]
		to := &c.sums[c.rowOf(from.key)]
		to.Self = to.Self.Plus(from.Self)
		to.Total = to.Total.Plus(from.Total)
		to.deferred = to.deferred.Plus(from.deferred)
	}
}

// classify returns an entry's group and the frames of its stack. The slice is valid until the next call.
func (c *counter) classify(entry cost.Entry) (uint32, []uint32) {
	frames := slices.Grow(c.stack[:0], len(entry.Stack))[:len(entry.Stack)]
	frameOf := c.frameOf
	for i, id := range entry.Stack {
		frames[i] = frameOf[id]
	}
	c.stack = frames
	if charge := entry.Charge; charge.Load != nil && c.needs.Any(NeedsCaller) {
		for i, frame := range c.stack[:charge.Frame] {
			c.stack[i] = c.moveToCaller(frame, entry.Stack[charge.Frame])
		}
	}
	return c.groupOf(entry), c.stack[:len(c.options.innermost(entry.Stack))]
}

func (c *counter) moveToCaller(frame uint32, caller profile.LocationID) uint32 {
	if frame == excluded && !c.hasFunctionKey {
		// No key shows the frame's own name, so it passes the filter wherever its caller does.
		return c.frameOf[caller]
	}
	key := [2]uint32{frame, uint32(caller)}
	moved, known := c.moved[key]
	if !known {
		moved = c.withCaller(frame, caller)
		c.moved[key] = moved
	}
	return moved
}

func (c *counter) groupOf(entry cost.Entry) uint32 {
	if c.needs&^NeedsThread != 0 {
		return c.lookUpGroup(entry)
	}
	// perf's usual keys go by the thread at most, which spares hashing a whole group.
	known := &c.groupOfThread[entry.Thread]
	if *known == 0 {
		*known = 1 + c.lookUpGroup(entry)
	}
	return *known - 1
}

func (c *counter) lookUpGroup(entry cost.Entry) uint32 {
	var g group
	if c.needs.Any(NeedsThread) {
		g.thread = &c.p.Threads[entry.Thread]
	}
	if c.needs.Any(NeedsCPU) {
		g.cpu = entry.CPU
	}
	if c.needs.Any(NeedsTime) {
		g.since = c.p.Start + uint64(entry.Bucket)*c.p.BucketWidth
	}
	if c.needs.Any(NeedsHost) {
		g.host = c.p.Threads[entry.Thread].Host
	}
	if c.needs.Any(NeedsEvent) {
		g.event = &c.p.Events[entry.Event]
	}
	if c.needs.Any(NeedsOutput) {
		g.output = c.p.OutputOf(entry.Sample)
	}
	if c.needs.Any(NeedsLoad) {
		g.load = entry.Charge.Load
		g.hook = entry.Charge.Hook
	}
	if c.needs.Any(NeedsCall) && g.load != nil {
		callee := c.account.Helper(entry)
		g.helper = callee.Label()
		g.mapUsed = callee.Map
	}
	id, known := c.groupIDs[g]
	if !known {
		// A copy goes to the heap, so that g itself need not for every entry.
		id = c.groupID(new(g))
		c.groupIDs[g] = id
	}
	return id
}
