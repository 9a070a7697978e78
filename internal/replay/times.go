package replay

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// sampledSpan returns the times of the first and the last sample, or of a hardware trace around them.
func (r *Recording) sampledSpan() (first, last uint64) {
	first, last = r.scanned.Sampled.Start, r.scanned.Sampled.End
	if r.HasTrace() && r.file.Timed {
		// Decoding reports an index that cannot be read.
		if trace, err := r.traceIndex(); err == nil {
			start, end := trace.Span()
			first, last = min(first, start), max(last, end)
		}
	}
	return min(first, last), last
}

// timeIndex is what a pass over the records' times alone finds.
type timeIndex struct {
	// earliest[part][i] is the earliest moment in block i of a part or any block after it.
	// It tells exactly how far sorted output may advance, whether or not the file marks its rounds.
	earliest [][]timeline.Moment
}

func (r *Recording) indexTimes() (*timeIndex, error) {
	var mutex sync.Mutex
	var blocks []blockTimes
	visit := func(block *perfdata.Block) {
		times := r.timesOf(block)
		mutex.Lock()
		defer mutex.Unlock()
		blocks = append(blocks, times)
	}
	visitors := slices.Repeat([]func(*perfdata.Block){visit}, runtime.GOMAXPROCS(0))
	if err := r.file.ShareBlocks(visitors, func() bool { return true }); err != nil {
		return nil, err
	}
	slices.SortFunc(blocks, func(a, b blockTimes) int { return cmp.Compare(a.position, b.position) })

	index := &timeIndex{earliest: make([][]timeline.Moment, r.File.Parts())}
	for _, block := range blocks {
		index.earliest[block.part] = append(index.earliest[block.part], block.earliest)
	}
	for part, earliest := range index.earliest {
		earliest = append(earliest, timeline.Forever)
		for i := len(earliest) - 2; i >= 0; i-- {
			earliest[i] = min(earliest[i], earliest[i+1])
		}
		index.earliest[part] = earliest
	}
	return index, nil
}

// blockTimes is a timeIndex of one block.
type blockTimes struct {
	part     int
	position uint64
	earliest timeline.Moment
}

func (r *Recording) timesOf(block *perfdata.Block) blockTimes {
	times := blockTimes{part: block.Part, position: block.Position, earliest: timeline.Forever}
	for at, record := range block.Records() {
		if record.Type >= perfdata.RecordAttr {
			continue
		}
		// What a recorder made up has no time, and holds nothing back.
		if moment := r.momentOf(block, at, record); moment != 0 {
			times.earliest = min(times.earliest, moment)
		}
	}
	return times
}
