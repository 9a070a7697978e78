package prefixtree_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/base/prefixtree"
	_ "hotbee/internal/testkit" // seeds rapid
)

func drawSorted(t *rapid.T) (drawn [][]uint32, sorted []prefixtree.Path) {
	// Some of these start with the same bytes.
	all := rapid.SampledFrom([]uint32{0, 1, 127, 128, 256, 1<<14 - 1, 1 << 14, 1 << 21, 1<<32 - 1})
	label := rapid.SampledFrom(rapid.SliceOfN(all, 1, 3).Draw(t, "labels"))
	drawn = rapid.SliceOf(rapid.SliceOfN(label, 0, 20)).Draw(t, "paths")
	// Enough of one path go to another goroutine.
	if len(drawn) > 0 && rapid.IntRange(0, 20).Draw(t, "crowd") == 20 {
		drawn = append(drawn, slices.Repeat(drawn[:1], 10_000)...)
	}
	var arena prefixtree.Arena
	for i, labels := range drawn {
		packed := prefixtree.Labels{}.With(labels...)
		sorted = append(sorted, prefixtree.Path{Labels: arena.Keep(packed), ID: uint32(i)})
	}
	prefixtree.Sort(sorted)
	return drawn, sorted
}

func TestSortOrdersPathsAndFindsWhatTheyShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawn, sorted := drawSorted(t)
		var before []uint32
		var packedBefore prefixtree.Labels
		for _, path := range sorted {
			labels := slices.Collect(path.Labels.All())
			if !slices.Equal(labels, drawn[path.ID]) {
				t.Fatalf("%v was %v", labels, drawn[path.ID])
			}
			shared := 0
			for shared < min(len(before), len(labels)) && before[shared] == labels[shared] {
				shared++
			}
			isInOrder := slices.Compare(packedBefore, path.Labels) <= 0
			if !isInOrder || path.Depth() != shared || path.Labels.Common(packedBefore) != int(path.Shared) {
				t.Fatalf("%v follows %v", path, before)
			}
			before, packedBefore = labels, path.Labels
		}
	})
}

func TestEachNodeHasThePathsOfItsPrefix(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawn, sorted := drawSorted(t)
		want := map[string]uint32{}
		for _, labels := range drawn {
			for i := range labels {
				want[fmt.Sprint(labels[:i+1])]++
			}
		}
		nodes := prefixtree.Build(sorted)
		got := map[string]uint32{}
		var walk func(from, to uint32, above []uint32)
		walk = func(from, to uint32, above []uint32) {
			for at := from; at < to; at = nodes[at].End {
				node := nodes[at]
				prefix := append(slices.Clip(above), node.Label)
				got[fmt.Sprint(prefix)] = nodes[node.End].FirstPath - node.FirstPath
				walk(at+1, node.End, prefix)
			}
		}
		walk(0, uint32(len(nodes)-1), nil)
		if !maps.Equal(got, want) || len(nodes)-1 != len(want) {
			t.Fatalf("%d nodes have %v, and not %v", len(nodes), got, want)
		}
	})
}

func TestSetKeepsEachPathOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawn := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32Range(0, 3), 0, 6), 0, 600).Draw(t, "paths")
		var set prefixtree.Set
		distinct := map[string]bool{}
		for _, labels := range drawn {
			set.Add(labels)
			distinct[fmt.Sprint(labels)] = true
		}
		paths, ids := set.Finish()
		if len(paths) != len(distinct) || len(ids) != len(drawn) {
			t.Fatalf("%d paths and %d IDs for %d of %d", len(paths), len(ids), len(distinct), len(drawn))
		}
		for i, labels := range drawn {
			if path := paths[ids[i]]; !slices.Equal(slices.Collect(path.Labels.All()), labels) || path.ID != ids[i] {
				t.Fatalf("%v became %v", labels, path)
			}
		}
	})
}
