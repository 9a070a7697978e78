package html

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/base/prefixtree"
	"hotbee/internal/profile"
	_ "hotbee/internal/testkit" // seeds rapid
)

func TestFoldingKeepsEachLeafItsWeightAndItsRoot(t *testing.T) {
	const omitted = 1 << 15
	type ends struct {
		root, leaf uint32
		bucket     int
	}
	rapid.Check(t, func(t *rapid.T) {
		frame := rapid.SampledFrom([]uint32{0, 1, 128, 256})
		var paths prefixtree.Set
		var entries []cost.Entry
		want := map[ends]uint64{}
		for i, frames := range rapid.SliceOfN(rapid.SliceOfN(frame, 8, 12), 200, 200).Draw(t, "stacks") {
			bucket := rapid.SampledFrom([]int{0, 63, 64, Buckets - 1}).Draw(t, "bucket")
			paths.Add(frames)
			sample := &profile.Sample{Bucket: int32(bucket), Count: 1, Period: uint64(i + 1)}
			entries = append(entries, cost.Entry{Sample: sample})
			want[ends{frames[0], frames[len(frames)-1], bucket}] += uint64(i + 1)
		}
		set := newStackSet(&paths, entries, nil)
		set.merge()
		size := set.measure().Nodes
		for _, crowd := range []int{1, 4, 16, 64, 256} {
			set.foldRare(crowd, omitted)
			set.merge()
		}
		weights := set.weights(set.measure().Entries)
		got := map[ends]uint64{}
		for _, path := range set.paths {
			frames := slices.Collect(path.Labels.All())
			for bucket := range set.stacks[path.ID].buckets.all() {
				got[ends{frames[0], frames[len(frames)-1], bucket}] += weights[0].Period
				weights = weights[1:]
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("the weights were %v, and are %v", want, got)
		}
		if after := set.measure().Nodes; after >= size {
			t.Fatalf("%d nodes became %d", size, after)
		}
	})
}
