package scan

import (
	"math"
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay/records"
	"hotbee/internal/symbols/timeline"
)

// Times says when a recording's records are. One that is followed has none.
type Times struct {
	// FirstSample is the later of the two if no sample has a time.
	FirstSample, LastSample uint64

	file        *records.File
	blockStarts [][]blockStart // by part
}

// blockStart has the earliest of a block's kernel records, by time and by position. Which of the two orders
// the recording is known only at its end.
type blockStart struct{ time, position uint64 }

func newTimes(file *records.File) *Times {
	return &Times{FirstSample: math.MaxUint64, file: file, blockStarts: make([][]blockStart, file.Parts())}
}

// visitWithTimes is visit for a recording that will be read again.
func (s *scanner) visitWithTimes(block *perfdata.Block, at int, record perfdata.Record) error {
	s.Times.add(block, at, record)
	if record.Type == perfdata.RecordAttr && s.samples > 0 {
		s.hasLateEvent = true
	}
	return s.visit(block, at, record)
}

// readTimes takes a pass of its own, for a recording with samples that could not be read until their event came.
func readTimes(file *records.File) (*Times, error) {
	times := newTimes(file)
	for part := range file.Parts() {
		err := file.EachBlock(part, func(block *perfdata.Block) bool {
			for at, record := range block.Records() {
				times.add(block, at, record)
			}
			block.Release()
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return times, nil
}

func (t *Times) add(block *perfdata.Block, at int, record perfdata.Record) {
	starts := &t.blockStarts[block.Part]
	if at == 0 {
		*starts = append(*starts, blockStart{timeline.Forever, timeline.Forever})
	}
	if record.Type >= perfdata.RecordAttr {
		return
	}
	start := &(*starts)[len(*starts)-1]
	start.position = min(start.position, block.Position+uint64(at))
	time := t.file.Time(record)
	if time == 0 {
		return // a recorder made it up
	}
	start.time = min(start.time, time)
	if record.Type == perfdata.RecordSample {
		t.FirstSample = min(t.FirstSample, time)
		t.LastSample = max(t.LastSample, time)
	}
}

// Horizons returns, for each block of a part, the earliest moment in it or any block after it, and then Forever.
// That tells exactly how far sorted output may advance, whether or not the file marks its rounds.
func (t *Times) Horizons(part int) []timeline.Moment {
	starts := t.blockStarts[part]
	horizons := slices.Repeat([]timeline.Moment{timeline.Forever}, len(starts)+1)
	for i, start := range slices.Backward(starts) {
		earliest := start.position
		if t.file.Timed {
			earliest = start.time
		}
		horizons[i] = min(earliest, horizons[i+1])
	}
	return horizons
}
