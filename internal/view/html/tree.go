package html

import (
	"encoding/binary"
	"slices"

	"hotbee/internal/profile"
)

// stack is a path of frames from the root, and its weight in one bucket of time.
type stack struct {
	frames []int32
	bucket int32
	weight profile.Weight
	// isWait says that the last frame is a state, and that the count of samples says nothing of the weight.
	isWait bool
	key    uint64 // while it is sorted
}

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
// then the added frames; then each entry's bucket, count and period. It overwrites the stacks.
func appendTree(out []byte, stacks []stack, omitted int32, maxSize int) ([]byte, treeLayout) {
	frameLimit := int(omitted) + 1
	for _, s := range stacks {
		frameLimit = max(frameLimit, int(slices.Max(s.frames))+1)
	}
	stacks = mergeStacks(stacks, frameLimit)
	layout := measure(stacks)
	for crowd := 1; layout.Nodes+layout.Entries > maxSize && crowd < len(stacks); crowd *= 4 {
		foldRare(stacks, crowd, omitted)
		stacks = mergeStacks(stacks, frameLimit)
		layout = measure(stacks)
		layout.Folded = true
	}
	if len(stacks) > 0 {
		middle := stacks[len(stacks)/2].weight
		layout.Unit = middle.Period / max(middle.Count, 1)
	}

	var shared, added, entries, frames, buckets, counts, periods []byte
	var before []int32
	for rest := stacks; len(rest) > 0; {
		path := rest[0].frames
		same := 1
		for same < len(rest) && slices.Equal(rest[same].frames, path) {
			same++
		}
		common := commonPrefix(before, path)
		shared = appendNumber(shared, common)
		added = appendNumber(added, len(path)-common)
		entries = appendNumber(entries, same)
		for _, frame := range path[common:] {
			frames = appendNumber(frames, frame)
		}
		previous := int32(0)
		for _, s := range rest[:same] {
			buckets = appendNumber(buckets, s.bucket-previous)
			counts = appendNumber(counts, s.weight.Count)
			periods = binary.AppendVarint(periods, int64(s.weight.Period-s.weight.Count*layout.Unit))
			previous = s.bucket
		}
		before = path
		rest = rest[same:]
	}
	return slices.Concat(out, shared, added, entries, frames, buckets, counts, periods), layout
}

func appendNumber[N int | int32 | uint64](out []byte, n N) []byte {
	return binary.AppendUvarint(out, uint64(n))
}

// mergeStacks sorts stacks and adds up equal ones.
func mergeStacks(stacks []stack, frameLimit int) []stack {
	sortStacks(stacks, frameLimit)
	merged := stacks[:0]
	for _, s := range stacks {
		last := len(merged) - 1
		if last >= 0 && merged[last].bucket == s.bucket && slices.Equal(merged[last].frames, s.frames) {
			merged[last].weight = merged[last].weight.Plus(s.weight)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func measure(sorted []stack) treeLayout {
	layout := treeLayout{Entries: len(sorted)}
	var before []int32
	for _, s := range sorted {
		if added := len(s.frames) - commonPrefix(before, s.frames); added > 0 {
			layout.Paths++
			layout.Nodes += added
		}
		before = s.frames
	}
	return layout
}

// foldRare cuts each light stack where it leaves a crowd of its neighbours, and keeps only its leaf from there on.
func foldRare(sorted []stack, crowd int, omitted int32) {
	keeps := make([]int32, len(sorted))
	for i, s := range sorted {
		keep := 1
		for _, neighbour := range []int{i - crowd, i - crowd/2, i + crowd/2, i + crowd} {
			if neighbour != i && 0 <= neighbour && neighbour < len(sorted) {
				keep = max(keep, commonPrefix(sorted[neighbour].frames, s.frames))
			}
		}
		keeps[i] = int32(keep)
	}
	for i, s := range sorted {
		keep := int(keeps[i])
		leaf, count := len(s.frames)-1, s.weight.Count
		if s.isWait {
			const nanosecondsPerSample = 1_000_000
			leaf, count = leaf-1, s.weight.Period/nanosecondsPerSample
		}
		if keep < leaf && count <= uint64(crowd) {
			if s.frames[keep-1] == omitted {
				keep--
			}
			sorted[i].frames = append(append(s.frames[:keep], omitted), s.frames[leaf:]...)
		}
	}
}

func commonPrefix(a, b []int32) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
