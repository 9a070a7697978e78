package replay

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// timeIndex is what a pass over the records' times alone finds.
type timeIndex struct {
	first, last uint64 // of the samples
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

	index := &timeIndex{first: math.MaxUint64, earliest: make([][]timeline.Moment, r.File.Parts())}
	for _, block := range blocks {
		index.first, index.last = min(index.first, block.first), max(index.last, block.last)
		index.earliest[block.part] = append(index.earliest[block.part], block.earliest)
	}
	for part, earliest := range index.earliest {
		earliest = append(earliest, timeline.Forever)
		for i := len(earliest) - 2; i >= 0; i-- {
			earliest[i] = min(earliest[i], earliest[i+1])
		}
		index.earliest[part] = earliest
	}
	if r.HasTrace() && r.file.Timed {
		// Decoding reports an index that cannot be read.
		if trace, err := r.traceIndex(); err == nil {
			first, last := trace.Span()
			index.first = min(index.first, first)
			index.last = max(index.last, last)
		}
	}
	index.first = min(index.first, index.last)
	return index, nil
}

// blockTimes is a timeIndex of one block.
type blockTimes struct {
	part        int
	position    uint64
	first, last uint64
	earliest    timeline.Moment
}

func (r *Recording) timesOf(block *perfdata.Block) blockTimes {
	times := blockTimes{part: block.Part, position: block.Position, first: math.MaxUint64, earliest: timeline.Forever}
	for at, record := range block.Records() {
		if record.Type >= perfdata.RecordAttr {
			continue
		}
		time := r.File.Time(record)
		// What a recorder made up has no time, and holds nothing back.
		if moment := timeline.MomentOf(r.file.Timed, time, block.Position+uint64(at)); moment != 0 {
			times.earliest = min(times.earliest, moment)
		}
		if record.Type == perfdata.RecordSample && time != 0 {
			times.first, times.last = min(times.first, time), max(times.last, time)
		}
	}
	return times
}
