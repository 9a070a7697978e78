package scan

import (
	"errors"
	"iter"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay/records"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// Follower makes the pass over a stream step by step, and tells after each step which moments it can answer for.
//
// Two things come late. A record may be older than those of the round before it, but not than those of the round
// before that. And hotbee names samples by the second batch of symbols that follows them.
type Follower struct {
	scanner
	next func() (perfdata.Delivery, error, bool)
	// Stop ends the reading.
	Stop func()

	// All records so far are before seen, and all up to the last round's end before inRound.
	seen, inRound timeline.Moment
	// No record is still to come that is before ordered. Those before named have their names, and those before
	// awaitingNames will with the next batch.
	ordered, awaitingNames, named timeline.Moment

	events int
	// joinedAt is the kernelNews that the result has.
	joinedAt int
}

// Step is what has arrived since the step before.
type Step struct {
	Blocks []*perfdata.Block
	// Horizon is the moment before which all records have arrived, and resolve. It is Forever in the last step.
	Horizon timeline.Moment
}

// Follow reads nothing yet. The result holds from the first step on, and its warnings and losses from the last.
func Follow(file *records.File, symbols binaries.Options) *Follower {
	f := &Follower{scanner: *newScanner(file, symbols)}
	f.next, f.Stop = iter.Pull2(file.Deliveries(f.visit))
	return f
}

// NeedsEnd returns a function that sees a stream's records, and says whether they are so far those of a hotbee
// that does not mark its batches of symbols. One that does starts with a mark.
func NeedsEnd() func(perfdata.Record) bool {
	var assembler annex.Assembler
	var byHotbee, hasMark bool
	return func(record perfdata.Record) bool {
		if record.Type == perfdata.RecordEventType && annex.Is(record) {
			// The pass itself reports what is malformed.
			encoded, isWhole, _ := assembler.Add(record)
			byHotbee = byHotbee || isWhole && encoded.Kind == annex.KindStart
			if isWhole && encoded.Kind == annex.KindSymbols {
				_ = keepAnnex(encoded, func(symbols *annex.Symbols) { hasMark = hasMark || endsBatch(symbols) })
			}
		}
		return byHotbee && !hasMark
	}
}

func endsBatch(symbols *annex.Symbols) bool {
	return symbols.Path == annex.KernelPath && len(symbols.Symbols)+len(symbols.Code) == 0
}

var errLateEvent = errors.New(
	"it has a further event or a hardware trace after its first samples; save it to a file, and read that")

// Next waits for the stream, and brings the result up to date. Nobody may use the result meanwhile.
func (f *Follower) Next() (Step, error) {
	delivery, err, _ := f.next()
	if err != nil {
		return Step{}, err
	}
	isFirst := f.events == 0
	if !isFirst && len(f.file.Events) != f.events || f.Counts[perfdata.RecordAuxtrace] > 0 {
		return Step{}, errLateEvent
	}
	f.events = len(f.file.Events)
	step := Step{Blocks: delivery.Blocks, Horizon: f.ordered}
	switch {
	case delivery.IsLast:
		step.Horizon = timeline.Forever
	case f.Start != nil:
		step.Horizon = f.named
	}

	// What a recorder made up has the moment 0, and is never early.
	f.Tasks.Settle(f.file.Timed, max(step.Horizon, 1))
	if isFirst {
		f.prepareNames()
	} else {
		f.Names.Update(f.Tasks)
	}
	if news := f.kernelNews(); isFirst || news != f.joinedAt {
		f.joinedAt = news
		f.joinKernel()
	}
	if delivery.IsLast {
		f.conclude()
	}
	return step, nil
}

// kernelNews grows with whatever joinKernel goes by.
func (f *Follower) kernelNews() int {
	return f.kernel.Added() + len(f.annexes) + len(f.Names.Transient)
}

// StopWaiting has the next step answer for all that has arrived so far, whatever may still come.
func (f *Follower) StopWaiting() {
	f.inRound, f.ordered = f.seen, f.seen
	f.awaitingNames, f.named = f.seen, f.seen
}

func (f *Follower) visit(block *perfdata.Block, at int, record perfdata.Record) error {
	if at == 0 {
		f.budget.Fit(f.file)
	}
	batches := f.symbolBatches
	err := f.scanner.visit(block, at, record)
	switch {
	case record.Type < perfdata.RecordAttr:
		moment := timeline.MomentOf(f.file.Timed, f.file.Time(record), block.Position+uint64(at))
		f.seen = max(f.seen, min(moment+1, timeline.Forever-1))
	case record.Type == perfdata.RecordAttr && len(f.file.Events) > 0:
		f.file.Timed = allHaveTimes(f.file.Events)
	case record.Type == perfdata.RecordFinishedRound:
		f.ordered, f.inRound = f.inRound, f.seen
	case f.symbolBatches > batches:
		f.named, f.awaitingNames = f.awaitingNames, f.ordered
	}
	return err
}
