package pclntab

import (
	"sort"

	"hotbee/internal/format/wire"
)

// cursor is a place in a list of steps, each a change of value and the distance for which it holds.
type cursor struct {
	rest    []byte
	value   int32
	covered uint64
}

const (
	// longDistance is where a function is large enough for its steps to get marks.
	longDistance = 2 << 10
	stepsPerMark = 32
	// mostMarks bounds the memory that a table of overlapping lists could take.
	mostMarks = 1 << 18
)

// step takes the next step, if there is one. Only the first may change nothing.
func (t *Table) step(c *cursor, isFirst bool) bool {
	if len(c.rest) < 2 {
		return false
	}
	change, length := uint64(c.rest[0]), uint64(c.rest[1])
	if change|length < 0x80 {
		c.rest = c.rest[2:]
	} else {
		r := wire.NewReader(c.rest, t.bigEndian)
		change = r.Uvarint()
		length = r.Uvarint()
		c.rest = r.Rest()
	}
	c.value += int32(uint32(change)>>1) ^ -int32(change&1)
	c.covered += length * t.quantum
	return change != 0 || isFirst
}

// valueAt returns what the list of steps at an offset has at a distance, or -1.
func (t *Table) valueAt(steps uint32, distance uint64) int32 {
	if steps == 0 || uint64(steps) >= uint64(len(t.steps)) {
		return -1
	}
	c := cursor{rest: t.steps[steps:], value: -1}
	if !t.step(&c, true) {
		return -1
	}
	if distance >= longDistance {
		marks := t.marksFrom(steps, c)
		if passed := sort.Search(len(marks), func(i int) bool { return marks[i].covered > distance }); passed > 0 {
			c = marks[passed-1]
		}
	}
	for c.covered <= distance {
		if !t.step(&c, false) {
			return -1
		}
	}
	return c.value
}

// marksFrom returns cursors along a list, from which a search can go on.
func (t *Table) marksFrom(steps uint32, c cursor) []cursor {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	marks, known := t.marks[steps]
	if known || t.markCount >= mostMarks {
		return marks
	}
	for taken := 1; t.markCount < mostMarks && t.step(&c, false); taken++ {
		if taken%stepsPerMark == 0 {
			marks = append(marks, c)
			t.markCount++
		}
	}
	if t.marks == nil {
		t.marks = map[uint32][]cursor{}
	}
	t.marks[steps] = marks
	return marks
}
