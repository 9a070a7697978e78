package replay

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"hotbee/internal/profile"
)

// sumTable adds up samples that agree in their stack and their key, so that memory follows the
// number of distinct stacks. It is cut into shards by hash, and workers fill it in batches, so
// that they rarely take a lock and never wait long.
type sumTable struct {
	shards [sumShards]sumShard
	// budget is the memory left, in bytes. Only a compression bomb uses it up.
	budget       atomic.Int64
	maxLocations int
	full         atomic.Bool
}

const (
	sumShards    = 64
	sumBatchSize = 64
)

var errTooManyStacks = errors.New("it expands to more distinct stacks than a real recording of its size holds")

type sumKey struct {
	thread             profile.ThreadID
	cpu, event, bucket int32
}

// sumShard holds no pointers in its large slices, which keeps them from the garbage collector.
type sumShard struct {
	mutex sync.Mutex
	slots []sumSlot // open-addressed
	sums  [][]sum   // in chunks, so that growing never copies
	count uint32
	// warmth only keeps the reads of warm from being optimized away.
	warmth uint32
	// frames holds the stacks end to end, in chunks.
	frames [][]profile.LocationID
}

type sumSlot struct {
	hash  uint32
	index uint32 // in sums, plus one
}

type sum struct {
	sumKey
	weight               profile.Weight
	chunk, start, length uint32
}

const (
	sumsPerChunk   = 256
	framesPerChunk = 16 << 10
	sumCost        = 128 // bytes, with its slot and its profile.Sample
	locationCost   = 400
)

func newSumTable(budget int64) *sumTable {
	t := &sumTable{maxLocations: int(budget / locationCost)}
	t.budget.Store(budget)
	return t
}

// sumBatch is one worker's samples on their way to the table, by shard.
type sumBatch [sumShards]struct {
	pending []pendingSum
	frames  []profile.LocationID
}

type pendingSum struct {
	sumKey
	weight profile.Weight
	hash   uint32
	length uint32
}

func (b *sumBatch) add(t *sumTable, key sumKey, stack []profile.LocationID, weight profile.Weight) {
	const multiplier = 0x9e3779b97f4a7c15
	hash := (uint64(key.thread)<<32 ^ uint64(key.cpu)<<20 ^ uint64(key.event)<<12 ^ uint64(key.bucket)) * multiplier
	for _, id := range stack {
		hash = (hash>>29 ^ hash ^ uint64(id)) * multiplier
	}
	shard := int(hash >> 58)
	queue := &b[shard]
	queue.pending = append(queue.pending, pendingSum{key, weight, uint32(hash >> 26), uint32(len(stack))})
	queue.frames = append(queue.frames, stack...)
	if len(queue.pending) == sumBatchSize {
		b.flushShard(t, shard)
	}
}

func (b *sumBatch) flush(t *sumTable) {
	for shard := range b {
		b.flushShard(t, shard)
	}
}

func (b *sumBatch) flushShard(t *sumTable, index int) {
	queue, shard := &b[index], &t.shards[index]
	shard.mutex.Lock()
	shard.warm(queue.pending)
	cost, frames := 0, queue.frames
	for i := range queue.pending {
		p := &queue.pending[i]
		cost += shard.add(p, frames[:p.length])
		frames = frames[p.length:]
	}
	shard.mutex.Unlock()
	queue.pending, queue.frames = queue.pending[:0], queue.frames[:0]
	if t.budget.Add(-int64(cost)) < 0 {
		t.full.Store(true)
	}
}

func (s *sumShard) sum(index uint32) *sum { return &s.sums[index/sumsPerChunk][index%sumsPerChunk] }

func (s *sumShard) stack(of *sum) []profile.LocationID {
	return s.frames[of.chunk][of.start:][:of.length:of.length]
}

// warm reads what a batch is likely to need, in loops simple enough for the processor to overlap their cache misses.
func (s *sumShard) warm(batch []pendingSum) {
	if s.count < 1<<10 {
		return
	}
	var likely [sumBatchSize]uint32
	found := 0
	for i := range batch {
		likely[i] = s.slots[batch[i].hash&uint32(len(s.slots)-1)].index
	}
	for _, index := range likely[:len(batch)] {
		likely[found] = index - 1
		found += int(min(index, 1))
	}
	for _, index := range likely[:found] {
		s.warmth += s.sum(index).length
	}
	for _, index := range likely[:found] {
		s.warmth += uint32(s.stack(s.sum(index))[0])
	}
}

// add returns the memory that it took.
func (s *sumShard) add(p *pendingSum, stack []profile.LocationID) int {
	if 2*int(s.count) >= len(s.slots) {
		s.grow()
	}
	mask := uint32(len(s.slots) - 1)
	i := p.hash & mask
	for ; s.slots[i].index != 0; i = (i + 1) & mask {
		if s.slots[i].hash != p.hash {
			continue
		}
		if known := s.sum(s.slots[i].index - 1); known.sumKey == p.sumKey && slices.Equal(s.stack(known), stack) {
			known.weight = known.weight.Plus(p.weight)
			return 0
		}
	}
	last := len(s.frames) - 1
	if last < 0 || len(s.frames[last])+len(stack) > cap(s.frames[last]) {
		// Chunks start small, for the sake of small recordings.
		size := min(256<<min(len(s.frames), 8), framesPerChunk)
		s.frames = append(s.frames, make([]profile.LocationID, 0, max(size, len(stack))))
		last++
	}
	if s.count%sumsPerChunk == 0 {
		s.sums = append(s.sums, make([]sum, sumsPerChunk))
	}
	*s.sum(s.count) = sum{p.sumKey, p.weight, uint32(last), uint32(len(s.frames[last])), p.length}
	s.frames[last] = append(s.frames[last], stack...)
	s.count++
	s.slots[i] = sumSlot{p.hash, s.count}
	return sumCost + 4*len(stack)
}

func (s *sumShard) grow() {
	old := s.slots
	s.slots = make([]sumSlot, max(64, 2*len(old)))
	mask := uint32(len(s.slots) - 1)
	for _, slot := range old {
		if slot.index != 0 {
			i := slot.hash & mask
			for s.slots[i].index != 0 {
				i = (i + 1) & mask
			}
			s.slots[i] = slot
		}
	}
}

// samples empties the table.
func (t *sumTable) samples() []profile.Sample {
	total := 0
	for i := range t.shards {
		total += int(t.shards[i].count)
	}
	samples := make([]profile.Sample, 0, total)
	for i := range t.shards {
		shard := &t.shards[i]
		for index := range shard.count {
			s := shard.sum(index)
			samples = append(samples, profile.Sample{
				Stack: shard.stack(s), Count: s.weight.Count, Period: s.weight.Period,
				Thread: s.thread, CPU: s.cpu, Event: s.event, Bucket: s.bucket,
			})
		}
		shard.sums, shard.slots = nil, nil
	}
	return samples
}
