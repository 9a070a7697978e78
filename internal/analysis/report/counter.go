package report

import (
	"slices"
	"strings"

	"hotbee/internal/analysis/callsite"
	"hotbee/internal/profile"
)

// counter sums a share of the samples into rows, on one core.
type counter struct {
	*tabulator
	samples []*profile.Sample
	sums    []rowSum
	rows    map[rowKey]int32
	// recent remembers each frame's last row, which spares most lookups.
	recent []recentRow

	calls     *callsite.Index
	groupIDs  map[group]uint32
	moved     map[[2]uint32]uint32
	stack     []uint32
	byThread  bool
	byCall    bool
	byProgram bool
}

type rowSum struct {
	key                   rowKey
	self, total, deferred profile.Weight
	// lastSample keeps a recursive stack from counting twice.
	lastSample int32
	// stacks counts this counter's own samples in the row.
	stacks int32
}

type recentRow struct {
	group uint32 // plus one
	row   int32
}

func newCounter(t *tabulator, samples []*profile.Sample) *counter {
	return &counter{
		tabulator: t, samples: samples, rows: map[rowKey]int32{}, groupIDs: map[group]uint32{}, moved: map[[2]uint32]uint32{},
		calls:     callsite.NewIndex(t.p),
		byThread:  t.wants[Comm] || t.wants[Pid] || t.wants[Tid] || t.wants[Cgroup],
		byCall:    t.wants[Helper] || t.wants[Map],
		byProgram: slices.ContainsFunc(t.options.Keys, func(key Key) bool { return key.Attributes() && key != SourceLine }),
	}
}

func (c *counter) count() {
	for i, s := range c.samples {
		group, frames := c.classify(s)
		for depth, frame := range frames {
			if frame == excluded {
				continue
			}
			sum := &c.sums[c.row(group, frame)]
			if depth == 0 {
				if sum.self.Add(s); c.p.Deferred(s) {
					sum.deferred.Add(s)
				}
			}
			if sum.lastSample != int32(i+1) {
				sum.lastSample = int32(i + 1)
				sum.total.Add(s)
				sum.stacks++
			}
		}
	}
}

func (c *counter) row(group, frame uint32) int32 {
	if missing := int(frame) + 1 - len(c.recent); missing > 0 {
		c.recent = append(c.recent, make([]recentRow, missing)...)
	}
	recent := &c.recent[frame]
	if recent.group != group+1 {
		*recent = recentRow{group + 1, c.rowOf(rowKey(group)<<32 | rowKey(frame))}
	}
	return recent.row
}

func (c *counter) rowOf(key rowKey) int32 {
	row, known := c.rows[key]
	if !known {
		row = int32(len(c.sums))
		c.rows[key], c.sums = row, append(c.sums, rowSum{key: key})
	}
	return row
}

func (c *counter) merge(other *counter) {
	for i := range other.sums {
		from := &other.sums[i]
		to := &c.sums[c.rowOf(from.key)]
		to.self, to.total, to.deferred = to.self.Plus(from.self), to.total.Plus(from.total), to.deferred.Plus(from.deferred)
	}
}

// classify returns a sample's group and the frame of each entry of its stack, or no frames if
// the filter drops it. The slice is valid until the next call.
func (c *counter) classify(s *profile.Sample) (uint32, []uint32) {
	var charge profile.Charge
	if c.charges {
		if charge = c.p.Charge(s); !c.options.Filter.KeepsProgram(charge.Program) {
			return 0, nil
		}
	}
	c.stack = c.stack[:0]
	for _, id := range s.Stack {
		c.stack = append(c.stack, c.frameOf[id])
	}
	if charge.Program != nil && c.wants[SourceLine] {
		// What a program called belongs to the line that made the call.
		for i, frame := range c.stack[:charge.Frame] {
			c.stack[i] = c.moveToLine(frame, s.Stack[charge.Frame])
		}
	}
	return c.groupOf(s, charge), c.stack
}

func (c *counter) moveToLine(frame uint32, line profile.LocationID) uint32 {
	if frame == excluded {
		return excluded
	}
	key := [2]uint32{frame, uint32(line)}
	moved, known := c.moved[key]
	if !known {
		moved = c.withLine(frame, line)
		c.moved[key] = moved
	}
	return moved
}

func (c *counter) groupOf(s *profile.Sample, charge profile.Charge) uint32 {
	g := group{cpu: s.CPU}
	if c.byThread {
		g.thread = s.Thread
	}
	if c.byProgram {
		g.program, g.hook = charge.Program, charge.Hook
	}
	if c.byCall && charge.Program != nil {
		g.helper = c.calls.Helper(s, charge)
		g.mapUsed, _ = c.calls.Map(s, charge)
	}
	id, known := c.groupIDs[g]
	if known {
		return id
	}
	values := make([]string, len(c.options.Keys))
	for i, key := range c.options.Keys {
		values[i] = strings.ReplaceAll(g.value(c.p, key), "\x00", "")
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	id = c.groups.id(strings.Join(values, "\x00"))
	c.groupIDs[g] = id
	return id
}
