package replay

import (
	"math"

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
	index := &timeIndex{first: math.MaxUint64, earliest: make([][]timeline.Moment, r.File.Parts())}
	for part := range index.earliest {
		var earliest []timeline.Moment
		err := r.file.EachBlock(part, func(block *perfdata.Block) bool {
			earliest = append(earliest, index.addBlock(r, block))
			block.Release()
			return true
		})
		if err != nil {
			return nil, err
		}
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

func (index *timeIndex) addBlock(r *Recording, block *perfdata.Block) timeline.Moment {
	earliest := timeline.Forever
	for at, record := range block.Records() {
		if record.Type >= perfdata.RecordAttr {
			continue
		}
		time := r.File.Time(record)
		// What a recorder made up has no time, and holds nothing back.
		if moment := timeline.MomentOf(r.file.Timed, time, block.Position+uint64(at)); moment != 0 {
			earliest = min(earliest, moment)
		}
		if record.Type == perfdata.RecordSample && time != 0 {
			index.first, index.last = min(index.first, time), max(index.last, time)
		}
	}
	return earliest
}
