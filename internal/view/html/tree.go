package html

import (
	"encoding/binary"
	"slices"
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

// appendTree encodes stacks as a prefix tree. Columns of like numbers compress well:
// for each path, the frames shared with the one before, the frames added and the entries;
// then the added frames; then each entry's bucket, count and period. It uses up the set.
func appendTree(out []byte, set *stackSet, frameLimit int, omitted uint32, maxSize int) ([]byte, treeLayout) {
	set.merge(frameLimit)
	layout := set.measure()
	for crowd := 1; layout.Nodes+layout.Entries > maxSize && crowd < len(set.entries); crowd *= 4 {
		set.foldRare(crowd, omitted)
		set.merge(frameLimit)
		layout = set.measure()
		layout.Folded = true
	}
	var weights []profile.Weight
	var weighing sync.WaitGroup
	weighing.Go(func() { weights = set.weights(layout.Entries) })
	// Most numbers take a byte, and frames two.
	out = slices.Grow(out, 3*layout.Paths+2*layout.Nodes+4*layout.Entries)
	out = set.appendPaths(out)
	weighing.Wait()

	if len(weights) > 0 {
		middle := weights[len(weights)/2]
		layout.Unit = middle.Period / max(middle.Count, 1)
	}
	for _, weight := range weights {
		out = appendNumber(out, weight.Count)
	}
	for _, weight := range weights {
		out = binary.AppendVarint(out, int64(weight.Period-weight.Count*layout.Unit))
	}
	return out, layout
}

func (set *stackSet) measure() treeLayout {
	layout := treeLayout{Paths: len(set.paths), Nodes: prefixtree.CountNodes(set.paths)}
	for _, path := range set.paths {
		layout.Entries += set.stacks[path.ID].buckets.size()
	}
	return layout
}

// appendPaths encodes all columns but the weights.
func (set *stackSet) appendPaths(out []byte) []byte {
	for _, path := range set.paths {
		out = appendNumber(out, path.Shared)
	}
	for _, path := range set.paths {
		out = appendNumber(out, len(path.Added()))
	}
	var buckets []byte
	for _, path := range set.paths {
		in := set.stacks[path.ID].buckets
		out = appendNumber(out, in.size())
		previous := 0
		for bucket := range in.all() {
			buckets = appendNumber(buckets, bucket-previous)
			previous = bucket
		}
	}
	for _, path := range set.paths {
		for _, frame := range path.Added() {
			out = appendNumber(out, frame)
		}
	}
	return append(out, buckets...)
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

func appendNumber[N int | uint32 | uint64](out []byte, n N) []byte {
	return binary.AppendUvarint(out, uint64(n))
}
