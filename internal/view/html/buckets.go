package html

import (
	"iter"
	"math/bits"
)

// bucketSet has a bit for each bucket of time.
type bucketSet [(Buckets + 63) / 64]uint64

func (b *bucketSet) add(bucket int32) { b[bucket/64] |= 1 << (bucket % 64) }

func (b *bucketSet) addAll(other bucketSet) {
	for i := range b {
		b[i] |= other[i]
	}
}

func (b *bucketSet) size() (count int) {
	for _, word := range b {
		count += bits.OnesCount64(word)
	}
	return count
}

func (b *bucketSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// before counts the buckets below one.
func (b *bucketSet) before(bucket int32) int {
	var below bucketSet
	copy(below[:bucket/64], b[:])
	below[bucket/64] = b[bucket/64] & (1<<(bucket%64) - 1)
	return below.size()
}
