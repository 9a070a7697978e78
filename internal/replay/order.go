package replay

import (
	"errors"
	"iter"
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
	"hotbee/internal/symbols/timeline"
)

type timedRecord struct {
	perfdata.Record
	at     timeline.Moment
	offset int64
}

// sorted passes on batches of records in the order of their moments, merging the parts of a folder.
// It holds back only what a later block could still precede, and warns if the budget made it let any go early.
// The records are valid only during the call.
func (r *Recording) sorted(
	also []perfdata.RecordType, budget *records.Budget, emit func([]timedRecord) bool,
) (warnings []profile.Notice, err error) {
	earliest := make([][]timeline.Moment, r.File.Parts())
	nextBlock := make([]func() (*perfdata.Block, bool), len(earliest))
	for part := range nextBlock {
		earliest[part] = r.scanned.Times.Horizons(part)
		blocks := func(yield func(*perfdata.Block) bool) {
			readErr := r.file.EachBlock(part, yield)
			err = errors.Join(readErr, err)
		}
		next, stop := iter.Pull(blocks)
		defer stop()
		nextBlock[part] = next
	}
	waiting := backlog{oldest: timeline.Forever}
	for {
		part, horizon := -1, timeline.Forever
		for i, moments := range earliest {
			if len(moments) > 1 && (part < 0 || moments[0] < horizon) {
				part, horizon = i, moments[0]
			}
		}
		goesOn := waiting.emitBefore(horizon, emit)
		if goesOn && waiting.size() > budget.Ample() {
			warnings = []profile.Notice{{Kind: profile.OrderOverBudget}}
			goesOn = waiting.emitBefore(timeline.Forever, emit)
		}
		if budget.IsSpent() {
			return warnings, records.CannotRead(r.Name, budget.Refusal(spentOnStacks))
		}
		if !goesOn || part < 0 {
			return warnings, err
		}
		earliest[part] = earliest[part][1:]
		if block, ok := nextBlock[part](); ok {
			waiting.add(r, block, also)
		}
	}
}

// backlog holds records, in the order of the file, and the blocks that they are in.
type backlog struct {
	records      []timedRecord
	blocks       []heldBlock
	oldest       timeline.Moment
	due, scratch []timedRecord
}

type heldBlock struct {
	*perfdata.Block
	latest timeline.Moment
}

// size is the memory that is held. A record is in three lists while it is sorted.
func (b *backlog) size() int64 {
	const recordCost = 3 * 48
	return int64(len(b.blocks))*perfdata.BlockSize + int64(len(b.records))*recordCost
}

func (b *backlog) add(r *Recording, block *perfdata.Block, also []perfdata.RecordType) {
	held := heldBlock{Block: block}
	for at, record := range block.Records() {
		if record.Type == perfdata.RecordSample || slices.Contains(also, record.Type) {
			moment := r.momentOf(block, at, record)
			b.records = append(b.records, timedRecord{record, moment, block.FileOffset(at)})
			b.oldest = min(b.oldest, moment)
			held.latest = max(held.latest, moment)
		}
	}
	b.blocks = append(b.blocks, held)
}

func (r *Recording) momentOf(block *perfdata.Block, at int, record perfdata.Record) timeline.Moment {
	return timeline.MomentOf(r.file.Timed, r.File.Time(record), block.Position+uint64(at))
}

func (b *backlog) emitBefore(horizon timeline.Moment, emit func([]timedRecord) bool) bool {
	if b.oldest < horizon {
		kept := b.records[:0]
		b.due, b.oldest = b.due[:0], timeline.Forever
		for i := range b.records {
			if record := &b.records[i]; record.at < horizon {
				b.due = append(b.due, *record)
			} else {
				kept = append(kept, *record)
				b.oldest = min(b.oldest, record.at)
			}
		}
		b.records = kept
		if !emit(b.sortDue()) {
			return false
		}
	}
	b.blocks = slices.DeleteFunc(b.blocks, func(block heldBlock) bool {
		if block.latest < horizon {
			block.Release()
		}
		return block.latest < horizon
	})
	return true
}

// sortDue is a stable merge of the runs that are already in order, of which there is about one for each CPU.
func (b *backlog) sortDue() []timedRecord {
	for runLength(b.due) < len(b.due) {
		b.scratch = b.scratch[:0]
		for rest := b.due; len(rest) > 0; {
			left := rest[:runLength(rest)]
			right := rest[len(left):][:runLength(rest[len(left):])]
			rest = rest[len(left)+len(right):]
			for len(left) > 0 && len(right) > 0 {
				if right[0].at < left[0].at {
					b.scratch, right = append(b.scratch, right[0]), right[1:]
				} else {
					b.scratch, left = append(b.scratch, left[0]), left[1:]
				}
			}
			b.scratch = append(append(b.scratch, left...), right...)
		}
		b.due, b.scratch = b.scratch, b.due
	}
	return b.due
}

func runLength(records []timedRecord) int {
	for i := 1; i < len(records); i++ {
		if records[i].at < records[i-1].at {
			return i
		}
	}
	return len(records)
}
