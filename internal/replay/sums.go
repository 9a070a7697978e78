package replay

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
)

// sumTable adds up samples that agree in their stack and their key, so that memory follows the
// number of distinct stacks. It is cut into shards by hash, and workers fill it in batches, so
// that they rarely take a lock and never wait long.
type sumTable struct {
	shards []sumShard // a power of two
	budget *records.Budget
	// cut counts the samples whose outer frames were given up for the budget.
	cut atomic.Uint64
}

const (
	mostShards = 64
	// A worker waits for a shard only with a full batch. From the early size on, it takes one that is free.
	earlyBatchSize = 48
	sumBatchSize   = 128
	// deepStack is the depth from which a stack is worth keeping once for all threads, CPUs and times.
	deepStack = 16
	deepSlots = 1 << 16
)

// newSumTable has no more shards than keep the workers apart, since a worker's queues for them should fit its cache.
func newSumTable(workers int, budget *records.Budget) *sumTable {
	count := min(8<<bits.Len(uint(workers-1)/2), mostShards)
	t := &sumTable{shards: make([]sumShard, count), budget: budget}
	for i := range t.shards {
		t.shards[i].deepSize = deepSlots / count
	}
	return t
}

// spentOnStacks is what a pass over the samples keeps.
const spentOnStacks = "distinct stacks"

type sumKey struct {
	thread             profile.ThreadID
	output             profile.OutputID
	cpu, event, bucket int32
}

// sumShard holds no pointers in its large slices, which keeps them from the garbage collector.
type sumShard struct {
	mutex sync.Mutex
	slots []sumSlot // open-addressed
	sums  [][]sum   // in chunks, so that growing copies little
	count uint32
	// warmth only keeps the reads of warm from being optimized away.
	warmth uint32
	// frames holds the stacks end to end, in chunks.
	frames [][]profile.LocationID
	// deep has a sum for each deep stack that was seen of late, by the hash of the stack alone.
	deep     []sumSlot
	deepSize int // a power of two
}

type sumSlot struct {
	hash  uint32
	index uint32 // in sums, plus one
}

type sum struct {
	weight profile.Weight
	sumKey
	chunk, start, length uint32
}

const (
	sumsPerChunk   = 256
	framesPerChunk = 16 << 10
	sumCost        = 128 // bytes, with its slot and its profile.Sample
)

// sumBatch is one worker's samples on their way to the table, by shard.
type sumBatch [mostShards]struct {
	pending []pendingSum
	frames  []profile.LocationID
}

type pendingSum struct {
	sumKey
	weight          profile.Weight
	hash, stackHash uint32
	// length is the stack's, and needed what is kept of it if it is new.
	length, needed uint32
}

const hashMultiplier = 0x9e3779b97f4a7c15

func hashFrames(hash uint64, frames []profile.LocationID) uint64 {
	for ; len(frames) >= 2; frames = frames[2:] {
		pair := uint64(frames[0])<<32 | uint64(frames[1])
		hash = (hash>>29 ^ hash ^ pair) * hashMultiplier
	}
	if len(frames) == 1 {
		hash = (hash>>31 ^ hash ^ uint64(frames[0])) * hashMultiplier
	}
	return hash
}

// setStack returns a number that picks the shard. That of a deep stack depends on its inner frames alone,
// so that it is the same under any key, and when the stack is cut.
func (p *pendingSum) setStack(stack []profile.LocationID) (shard int) {
	inner := min(len(stack), deepStack)
	innerHash := hashFrames(hashMultiplier, stack[:inner])
	stackHash := hashFrames(innerHash, stack[inner:])
	key := uint64(p.thread)<<32 ^ uint64(p.cpu)<<20 ^ uint64(p.event)<<12 ^ uint64(p.bucket)
	key ^= uint64(p.output) * hashMultiplier
	hash := (stackHash>>29 ^ stackHash ^ key*hashMultiplier) * hashMultiplier
	p.hash = uint32(hash >> 26)
	p.stackHash = uint32(stackHash >> 26)
	p.length = uint32(len(stack))
	if inner == deepStack {
		return int(innerHash >> 58)
	}
	return int(hash >> 58)
}

// mayHaveTwin reports whether its stack is worth looking for under other keys. A tracepoint has few stacks, and many
// outputs for each.
func (p *pendingSum) mayHaveTwin() bool { return p.length >= deepStack || p.output != 0 }

func (b *sumBatch) add(t *sumTable, key sumKey, stack []profile.LocationID, weight profile.Weight) {
	b.addInner(t, key, stack, len(stack), weight)
}

// addInner keeps only the needed innermost frames, unless the table has the whole stack already.
func (b *sumBatch) addInner(t *sumTable, key sumKey, stack []profile.LocationID, needed int, weight profile.Weight) {
	p := pendingSum{sumKey: key, weight: weight, needed: uint32(needed)}
	shard := p.setStack(stack) & (len(t.shards) - 1)
	queue := &b[shard]
	queue.pending = append(queue.pending, p)
	queue.frames = append(queue.frames, stack...)
	if len(queue.pending) == sumBatchSize || len(queue.frames) >= framesPerChunk {
		t.shards[shard].mutex.Lock()
		b.flushShard(t, shard)
	} else if len(queue.pending) >= earlyBatchSize && t.shards[shard].mutex.TryLock() {
		b.flushShard(t, shard)
	}
}

func (b *sumBatch) flush(t *sumTable) {
	for shard := range t.shards {
		t.shards[shard].mutex.Lock()
		b.flushShard(t, shard)
	}
}

// flushShard takes a locked shard, and unlocks it.
func (b *sumBatch) flushShard(t *sumTable, index int) {
	queue, shard := &b[index], &t.shards[index]
	shard.warm(queue.pending)
	cost, frames := 0, queue.frames
	for i := range queue.pending {
		p := &queue.pending[i]
		stack := frames[:p.length]
		frames = frames[p.length:]
		if p.needed < p.length && !shard.has(p, stack) {
			t.cut.Add(p.weight.Count)
			stack = stack[:p.needed]
			p.setStack(stack)
		}
		cost += shard.add(p, stack)
	}
	shard.mutex.Unlock()
	queue.pending, queue.frames = queue.pending[:0], queue.frames[:0]
	if cost > 0 {
		t.budget.Spend(cost)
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
	var slots [sumBatchSize]sumSlot
	var likely [sumBatchSize]uint32
	found := 0
	for i := range batch {
		slots[i] = s.slots[batch[i].hash&uint32(len(s.slots)-1)]
	}
	for i, slot := range slots[:len(batch)] {
		if slot.index != 0 && slot.hash == batch[i].hash {
			likely[found] = slot.index - 1
			found++
		} else if s.deep != nil && batch[i].mayHaveTwin() {
			s.warmth += s.deepSlot(&batch[i]).index
		}
	}
	for _, index := range likely[:found] {
		s.warmth += s.sum(index).length
	}
	for _, index := range likely[:found] {
		stack := s.stack(s.sum(index))
		s.warmth += uint32(stack[0] + stack[len(stack)-1])
	}
}

// find returns the slot of a sum, or the empty one that it would get.
func (s *sumShard) find(p *pendingSum, stack []profile.LocationID) *sumSlot {
	if 4*int(s.count) >= 3*len(s.slots) {
		s.grow()
	}
	mask := uint32(len(s.slots) - 1)
	i := p.hash & mask
	for ; s.slots[i].index != 0; i = (i + 1) & mask {
		if s.slots[i].hash != p.hash {
			continue
		}
		if known := s.sum(s.slots[i].index - 1); known.sumKey == p.sumKey && slices.Equal(s.stack(known), stack) {
			break
		}
	}
	return &s.slots[i]
}

func (s *sumShard) deepSlot(p *pendingSum) *sumSlot {
	return &s.deep[p.stackHash&uint32(len(s.deep)-1)]
}

// twin returns a sum with the same deep stack under another key, or nil.
func (s *sumShard) twin(p *pendingSum, stack []profile.LocationID) *sum {
	if s.deep == nil || !p.mayHaveTwin() {
		return nil
	}
	slot := s.deepSlot(p)
	if slot.index == 0 || slot.hash != p.stackHash || !slices.Equal(s.stack(s.sum(slot.index-1)), stack) {
		return nil
	}
	return s.sum(slot.index - 1)
}

func (s *sumShard) has(p *pendingSum, stack []profile.LocationID) bool {
	return s.find(p, stack).index != 0 || s.twin(p, stack) != nil
}

// add returns the memory that it took.
func (s *sumShard) add(p *pendingSum, stack []profile.LocationID) int {
	slot := s.find(p, stack)
	if slot.index != 0 {
		known := s.sum(slot.index - 1)
		known.weight = known.weight.Plus(p.weight)
		return 0
	}
	added := sum{sumKey: p.sumKey, weight: p.weight, length: p.length}
	cost := sumCost
	if twin := s.twin(p, stack); twin != nil {
		added.chunk, added.start = twin.chunk, twin.start
	} else {
		added.chunk, added.start = s.keepFrames(stack)
		cost += 4 * len(stack)
	}
	s.keepSum(added)
	*slot = sumSlot{p.hash, s.count}
	if p.mayHaveTwin() {
		if s.deep == nil {
			s.deep = make([]sumSlot, s.deepSize)
		}
		*s.deepSlot(p) = sumSlot{p.stackHash, s.count}
	}
	return cost
}

func (s *sumShard) keepSum(added sum) {
	if s.count%sumsPerChunk == 0 {
		// The first chunk grows from nothing, for the sake of small recordings.
		s.sums = append(s.sums, make([]sum, 0, min(s.count, sumsPerChunk)))
	}
	last := len(s.sums) - 1
	s.sums[last] = append(s.sums[last], added)
	s.count++
}

func (s *sumShard) keepFrames(stack []profile.LocationID) (chunk, start uint32) {
	last := len(s.frames) - 1
	if last < 0 || len(s.frames[last])+len(stack) > cap(s.frames[last]) {
		// Chunks start small, for the sake of small recordings.
		size := min(256<<min(len(s.frames), 8), framesPerChunk)
		s.frames = append(s.frames, make([]profile.LocationID, 0, max(size, len(stack))))
		last++
	}
	start = uint32(len(s.frames[last]))
	s.frames[last] = append(s.frames[last], stack...)
	return uint32(last), start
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
	samples := make([]profile.Sample, total)
	free := samples
	var running sync.WaitGroup
	for i := range t.shards {
		shard := &t.shards[i]
		own := free[:shard.count]
		free = free[shard.count:]
		running.Go(func() { shard.empty(own) })
	}
	running.Wait()
	return samples
}

func (s *sumShard) empty(into []profile.Sample) {
	for index := range s.count {
		from := s.sum(index)
		into[index] = profile.Sample{
			Stack: s.stack(from), Count: from.weight.Count, Period: from.weight.Period,
			Thread: from.thread, CPU: from.cpu, Event: from.event, Bucket: from.bucket, Output: from.output,
		}
	}
	s.sums, s.slots = nil, nil
}
