package html

import (
	"encoding/binary"
	"sync"

	"hotbee/internal/base/prefixtree"
	"hotbee/internal/profile"
)

// treeLayout tells the page how to read a tree from the columns.
type treeLayout struct {
	Paths   int `json:"paths"`
	Nodes   int `json:"nodes"`
	Entries int `json:"entries"`
	// Unit is the commonest period. An entry's period is stored as its distance from count times that.
	Unit uint64 `json:"unit"`
	// Folded says that rare stacks have lost their middle.
	Folded bool `json:"folded"`
}

// maxTreeSize bounds nodes and entries together, which keeps a page under 10 MB.
const maxTreeSize = 2_400_000

// encodeTree encodes stacks as a prefix tree. Columns of like numbers compress well:
// for each path, the frames shared with the one before, the frames added and the entries;
// then the added frames; then each entry's bucket, count and period. It uses up the set.
func encodeTree(set *stackSet, omitted uint32, maxSize int) (columns [][]byte, layout treeLayout) {
	set.merge()
	layout = set.measure()
	// Each round sorts all paths again, so a tree that is far too large takes longer strides.
	stride := func() int {
		excess := (layout.Nodes + layout.Entries) / max(maxSize, 1)
		return excess * excess
	}
	for crowd := stride(); layout.Nodes+layout.Entries > maxSize; crowd *= max(stride(), 4) {
		set.foldRare(crowd, omitted)
		set.merge()
		layout = set.measure()
		layout.Folded = true
		if crowd >= len(set.entries) {
			break
		}
	}
	var counts, periods []byte
	var unit uint64
	var weighing sync.WaitGroup
	weighing.Go(func() { counts, periods, unit = encodeWeights(set.weights(layout.Entries)) })
	columns = set.encodePaths(layout)
	weighing.Wait()
	layout.Unit = unit
	return append(columns, counts, periods), layout
}

func encodeWeights(weights []profile.Weight) (counts, periods []byte, unit uint64) {
	if len(weights) > 0 {
		middle := weights[len(weights)/2]
		unit = middle.Period / max(middle.Count, 1)
	}
	counts = newColumn(len(weights))
	periods = newColumn(len(weights))
	for _, weight := range weights {
		counts = appendNumber(counts, weight.Count)
		periods = binary.AppendVarint(periods, int64(weight.Period-weight.Count*unit))
	}
	return counts, periods, unit
}

// newColumn has room for so many numbers, of which most take a byte.
func newColumn(numbers int) []byte { return make([]byte, 0, numbers+numbers/8) }

func (set *stackSet) measure() treeLayout {
	layout := treeLayout{Paths: len(set.paths), Nodes: prefixtree.CountNodes(set.paths)}
	for _, path := range set.paths {
		layout.Entries += set.stacks[path.ID].buckets.size()
	}
	return layout
}

// encodePaths returns all columns but the weights.
func (set *stackSet) encodePaths(layout treeLayout) [][]byte {
	shared := newColumn(layout.Paths)
	added := newColumn(layout.Paths)
	entries := newColumn(layout.Paths)
	frames := newColumn(2 * layout.Nodes)
	buckets := newColumn(layout.Entries)
	for _, path := range set.paths {
		in := set.stacks[path.ID].buckets
		shared = appendNumber(shared, path.Depth())
		added = appendNumber(added, path.Added().Count())
		entries = appendNumber(entries, in.size())
		frames = append(frames, path.Added()...)
		previous := 0
		for bucket := range in.all() {
			buckets = appendNumber(buckets, bucket-previous)
			previous = bucket
		}
	}
	return [][]byte{shared, added, entries, frames, buckets}
}

// weights has one for each path and each of its buckets, in order.
func (set *stackSet) weights(entries int) []profile.Weight {
	var start uint32
	for _, path := range set.paths {
		s := &set.stacks[path.ID]
		s.firstWeight = start
		start += uint32(s.buckets.size())
	}
	weights := make([]profile.Weight, entries)
	for i, entry := range set.entries {
		s := set.standIn(set.stackOf[i])
		weights[int(s.firstWeight)+s.buckets.before(entry.Bucket)].Add(entry.Sample)
	}
	return weights
}

func appendNumber[N int | uint64](out []byte, n N) []byte {
	return binary.AppendUvarint(out, uint64(n))
}
