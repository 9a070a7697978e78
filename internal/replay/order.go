package replay

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay/timeline"
)

type timedRecord struct {
	perfdata.Record
	at     timeline.Moment
	offset int64
	order  uint64
}

// sorted passes on batches of records in the order of their moments, merging the parts of a
// folder. It holds back only what a later block could still precede.
func (r *Recording) sorted(also []perfdata.RecordType, emit func([]timedRecord) bool) error {
	index, err := r.sampleTimes()
	if err != nil {
		return err
	}
	earliest := slices.Clone(index.earliest)
	nextBlock := make([]func() (*perfdata.Block, bool), len(earliest))
	for part := range nextBlock {
		var stop func()
		nextBlock[part], stop = iter.Pull(func(yield func(*perfdata.Block) bool) { err = errors.Join(r.blocks(part, yield), err) })
		defer stop()
	}
	var pending, due []timedRecord
	oldest := timeline.Forever
	for {
		part := -1
		for i, moments := range earliest {
			if len(moments) > 1 && (part < 0 || moments[0] < earliest[part][0]) {
				part = i
			}
		}
		horizon := timeline.Forever
		if part >= 0 {
			horizon = earliest[part][0]
		}
		if oldest < horizon {
			due, pending, oldest = takeBefore(horizon, due[:0], pending)
			if !emit(due) {
				return nil
			}
		}
		if part < 0 {
			return err
		}
		earliest[part] = earliest[part][1:]
		if block, ok := nextBlock[part](); ok {
			before := len(pending)
			pending = r.appendTimed(pending, block, also)
			for _, record := range pending[before:] {
				oldest = min(oldest, record.at)
			}
		}
	}
}

func (r *Recording) appendTimed(pending []timedRecord, block *perfdata.Block, also []perfdata.RecordType) []timedRecord {
	for at, record := range block.Records() {
		if record.Type == perfdata.RecordSample || slices.Contains(also, record.Type) {
			// Rendering reports a record that is malformed.
			origin, _ := r.File.Origin(record)
			position := block.Position + uint64(at)
			pending = append(pending, timedRecord{record, timeline.MomentOf(r.timed, origin.Time, position), block.FileOffset(at), position})
		}
	}
	return pending
}

// takeBefore moves the records before the horizon to due, sorted.
func takeBefore(horizon timeline.Moment, due, pending []timedRecord) (_, kept []timedRecord, oldest timeline.Moment) {
	kept, oldest = pending[:0], timeline.Forever
	for _, record := range pending {
		if record.at < horizon {
			due = append(due, record)
		} else {
			kept, oldest = append(kept, record), min(oldest, record.at)
		}
	}
	clear(pending[len(kept):])
	slices.SortFunc(due, func(a, b timedRecord) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Compare(a.order, b.order)
	})
	return due, kept, oldest
}
