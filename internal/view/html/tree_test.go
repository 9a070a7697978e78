package html

import (
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/profile"
	_ "hotbee/internal/testkit" // seeds rapid
)

func TestFoldingKeepsEachLeafItsWeightAndItsRoot(t *testing.T) {
	const omitted = 9
	rapid.Check(t, func(t *rapid.T) {
		var stacks []stack
		ends := func() map[[3]int32]uint64 {
			weights := map[[3]int32]uint64{}
			for _, s := range stacks {
				weights[[3]int32{s.frames[0], s.frames[len(s.frames)-1], s.bucket}] += s.weight.Period
			}
			return weights
		}
		for i, frames := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int32Range(0, 3), 8, 12), 200, 200).Draw(t, "stacks") {
			weight := profile.Weight{Count: 1, Period: uint64(i + 1)}
			stacks = append(stacks, stack{frames: frames, bucket: int32(i % 2), weight: weight})
		}
		stacks = mergeStacks(stacks, omitted+1)
		before := ends()
		size := measure(stacks).Nodes
		for _, crowd := range []int{1, 4, 16, 64} {
			foldRare(stacks, crowd, omitted)
			stacks = mergeStacks(stacks, omitted+1)
		}
		for key, weight := range ends() {
			if before[key] != weight {
				t.Fatalf("%v had %d, and has %d", key, before[key], weight)
			}
		}
		if after := measure(stacks).Nodes; after >= size || len(ends()) != len(before) {
			t.Fatalf("%d nodes became %d", size, after)
		}
	})
}
