package btfvalue

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math"
	"math/big"
	"slices"
	"strings"
)

// counter is a field that was given as a range. Its bytes hold the first value.
type counter struct {
	offset, size int // in bytes
	bigEndian    bool
	count        uint64
}

// series has the ranges of an entry. They are stepped through on demand, since one may stand for millions.
type series struct{ key, value []counter }

// mostInSeries is the most that a map can hold.
const mostInSeries = math.MaxUint32

// span encodes the first value of a range such as "1..10", and notes how to reach the others.
func (e *encoder) span(n *node, offset int, first, last string) error {
	refuse := func(why string) error {
		return &FieldError{Problem: fmt.Sprintf("the range %q %s", first+".."+last, why)}
	}
	if offset%8 != 0 || n.bits%8 != 0 {
		return refuse("is for a bitfield, which takes none")
	}
	c := counter{offset: offset / 8, size: n.bits / 8}
	network := networkBytes(first)
	if len(network) != len(networkBytes(last)) || strings.Contains(first+last, "/") {
		return refuse("needs two numbers or two addresses, spelled alike")
	}
	if network != nil {
		c.bigEndian = true
		c.size = len(network)
	}
	var ends [2][]byte
	for i, spelled := range []string{first, last} {
		end := newEncoder(n.bits / 8)
		text, _ := json.Marshal(spelled)
		if err := end.value(n, 0, text); err != nil {
			return err
		}
		ends[i] = end.data
	}
	steps := new(big.Int).Sub(c.number(ends[1]), c.number(ends[0]))
	if steps.Sign() < 0 {
		return refuse("must rise, and not pass through 0")
	}
	if steps.Cmp(big.NewInt(mostInSeries)) >= 0 {
		return refuse("has more values than a map can hold")
	}
	c.count = steps.Uint64() + 1
	e.counters = append(e.counters, c)
	return e.setBytes(offset, ends[0])
}

func (c counter) number(field []byte) *big.Int {
	digits := bytes.Clone(field[:c.size])
	if !c.bigEndian {
		slices.Reverse(digits)
	}
	return new(big.Int).SetBytes(digits)
}

func (c counter) add(data []byte, amount uint64) {
	for i := 0; amount > 0 && i < c.size; i++ {
		at := c.offset + i
		if c.bigEndian {
			at = c.offset + c.size - 1 - i
		}
		amount += uint64(data[at])
		data[at] = byte(amount)
		amount >>= 8
	}
}

// Count is the number of entries that this one stands for: every combination of the ranges in its key.
func (e Entry) Count() uint64 {
	count := uint64(1)
	if e.series != nil {
		for _, c := range e.series.key {
			count = min(count*c.count, mostInSeries)
		}
	}
	return count
}

// All yields those entries. A range in the value steps along with them, and starts over at its end.
// The slices are reused.
func (e Entry) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if e.series == nil {
			yield(e)
			return
		}
		var first, value []byte
		each := Entry{Key: bytes.Clone(e.Key), Values: e.Values}
		if len(e.series.value) > 0 {
			first = e.Values[0]
			value = bytes.Clone(first)
			each.Values = slices.Repeat([][]byte{value}, len(e.Values))
		}
		for i := range e.Count() {
			copy(each.Key, e.Key)
			rest := i
			for _, c := range slices.Backward(e.series.key) {
				c.add(each.Key, rest%c.count)
				rest /= c.count
			}
			copy(value, first)
			for _, c := range e.series.value {
				c.add(value, i%c.count)
			}
			if !yield(each) {
				return
			}
		}
	}
}

// WithIndexes returns a copy in which the key "*" stands for every index of an array of that size.
func (m *DumpedMap) WithIndexes(size uint32) *DumpedMap {
	copied := *m
	copied.Entries = slices.Clone(m.Entries)
	for i, entry := range m.Entries {
		if string(entry.Key) == `"*"` && size > 0 {
			copied.Entries[i].Key = fmt.Appendf(nil, `"0..%d"`, size-1)
		}
	}
	return &copied
}

// Describe writes what tells this entry from any other, for a hash.
func (e Entry) Describe(w io.Writer) {
	_, _ = w.Write(e.Key)
	for _, value := range e.Values {
		_, _ = w.Write(value)
	}
	if e.series != nil {
		fmt.Fprint(w, *e.series)
	}
}
