package scan

import (
	"math"
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// blockStart has the earliest of a block's kernel records, by time and by position. Which of the two orders
// the recording is known only at its end.
type blockStart struct{ time, position uint64 }

// visitWithTimes is visit for a recording that will be read again.
func (s *scanner) visitWithTimes(block *perfdata.Block, at int, record perfdata.Record) error {
	starts := &s.blockStarts[block.Part]
	if at == 0 {
		*starts = append(*starts, blockStart{timeline.Forever, timeline.Forever})
	}
	if record.Type < perfdata.RecordAttr {
		start := &(*starts)[len(*starts)-1]
		start.position = min(start.position, block.Position+uint64(at))
		// What a recorder made up has no time.
		if time := s.file.Time(record); time != 0 {
			start.time = min(start.time, time)
			if record.Type == perfdata.RecordSample {
				s.firstSample = min(s.firstSample, time)
				s.lastSample = max(s.lastSample, time)
			}
		}
	}
	if record.Type == perfdata.RecordAttr && s.samples > 0 {
		// The times of its samples so far could not be read, and may be any.
		(*starts)[len(*starts)-1].time = 0
	}
	return s.visit(block, at, record)
}

func (r *Result) expectTimes() {
	r.blockStarts = make([][]blockStart, r.file.Parts())
	r.firstSample = math.MaxUint64
}

// Sampled returns the times of the first and the last sample. The first is the later if none has a time.
func (r *Result) Sampled() (first, last uint64) { return r.firstSample, r.lastSample }

// Horizons returns, for each block of a part, the earliest moment in it or any block after it, and then Forever.
// That tells exactly how far sorted output may advance, whether or not the file marks its rounds.
func (r *Result) Horizons(part int) []timeline.Moment {
	starts := r.blockStarts[part]
	horizons := slices.Repeat([]timeline.Moment{timeline.Forever}, len(starts)+1)
	for i, start := range slices.Backward(starts) {
		earliest := start.position
		if r.file.Timed {
			earliest = start.time
		}
		horizons[i] = min(earliest, horizons[i+1])
	}
	return horizons
}
