package html

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSortStacksGoesByFramesAndThenByBucket(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int32{1, 2, 4, 1 << 16, 1 << 30}).Draw(t, "limit")
		frame := rapid.SampledFrom([]int32{0, limit / 2, limit - 1})
		stacks := rapid.SliceOf(rapid.Custom(func(t *rapid.T) stack {
			return stack{frames: rapid.SliceOfN(frame, 1, 9).Draw(t, "frames"), bucket: rapid.Int32Range(0, 3).Draw(t, "bucket")}
		})).Draw(t, "stacks")
		sortStacks(stacks, int(limit))
		inOrder := func(a, b stack) int {
			return cmp.Or(slices.Compare(a.frames, b.frames), cmp.Compare(a.bucket, b.bucket))
		}
		if !slices.IsSortedFunc(stacks, inOrder) {
			t.Fatalf("got %v", stacks)
		}
	})
}
