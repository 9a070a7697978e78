package perfdata

import (
	"errors"
	"io"
	"iter"
	"slices"
)

// blocksPerDelivery bounds what compressed records expand to before anyone takes them.
const blocksPerDelivery = 64

// Delivery is some blocks of a stream that is followed. The caller owns them.
type Delivery struct {
	Blocks []*Block
	IsLast bool
}

// FollowStream opens a stream to be read once, by Deliveries, while it arrives. Where only its end could tell
// the order or the meaning of its samples, it does what OpenStream does. IsFollowed says which it was.
// needsEnd sees the records of the first round, and its last answer can also ask for that.
func FollowStream(stream io.Reader, needsEnd func(Record) bool) (*File, error) {
	source, err := newUnpacker(stream)
	if err != nil {
		return nil, err
	}
	start, err := source.readStart()
	if err != nil {
		source.close()
		return nil, err
	}
	arrived := newFeed(source, start)
	if !canFollow(arrived, needsEnd) {
		defer arrived.close()
		return spool(arrived, source)
	}
	f, err := newFile(part{source: arrived, size: pipeHeaderSize, close: arrived.close})
	if err == nil {
		f.feed = arrived
	}
	return f, err
}

// IsFollowed reports whether the records can be read only by Deliveries.
func (f *File) IsFollowed() bool { return f.feed != nil }

// canFollow looks for the end of a first round, and drops nothing from the feed. A hardware trace is decoded as a
// whole, and the user's half of a deferred callchain may come any time later.
func canFollow(arrived *feed, needsEnd func(Record) bool) bool {
	const longestFirstRound = 64 << 20
	f, err := newFile(part{source: arrived, size: int64(len(arrived.data))})
	if err != nil || !f.Pipe {
		return false
	}
	var hasRound, hasTrace, isRefused bool
	look := func(_ *Block, _ int, record Record) error {
		hasRound = hasRound || record.Type == RecordFinishedRound
		hasTrace = hasTrace || record.Type == RecordAuxtraceInfo || record.Type == RecordAuxtrace
		isRefused = needsEnd(record)
		return nil
	}
	seen := 0
	for b, err := range f.blocks(0, func(offset int64) bool { return f.extend(arrived, offset) }) {
		if err != nil || f.scanBlock(b, look) != nil {
			return false
		}
		seen += len(b.data)
		b.Release()
		if hasRound || seen > longestFirstRound {
			break
		}
	}
	isDeferred := func(e Event) bool { return e.Attr.Has(FlagDeferCallchain) }
	return hasRound && !hasTrace && !isRefused && len(f.Events) > 0 && !slices.ContainsFunc(f.Events, isDeferred)
}

// extend waits for the records from an offset on, and reports whether there are any.
func (f *File) extend(arrived *feed, offset int64) bool {
	p := &f.parts[0]
	p.end = arrived.await(offset, f.BigEndian)
	p.size = p.end
	return offset < p.end
}

// Deliveries is Scan for a stream that is followed. It yields the blocks that visit has seen whenever it would
// have to wait for more. The first delivery has all that describes the events.
func (f *File) Deliveries(visit func(b *Block, at int, record Record) error) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		var blocks []*Block
		goesOn := true
		deliver := func() {
			f.nameEvents()
			goesOn = yield(Delivery{Blocks: blocks}, nil)
			blocks = nil
		}
		more := func(offset int64) bool {
			if len(blocks) > 0 && !f.feed.isOver {
				deliver()
			}
			f.feed.drop(offset)
			return goesOn && f.extend(f.feed, offset)
		}
		for b, err := range f.blocks(0, more) {
			if !goesOn {
				return
			}
			if _, damaged := errors.AsType[*DamageError](err); damaged {
				f.Damage = append(f.Damage, err)
				break
			}
			if err == nil {
				err = f.scanBlock(b, visit)
			}
			if err != nil {
				yield(Delivery{}, err)
				return
			}
			blocks = append(blocks, b)
			if len(blocks) == blocksPerDelivery {
				deliver()
			}
		}
		if goesOn {
			f.nameEvents()
			yield(Delivery{Blocks: blocks, IsLast: true}, f.endOfFeed())
		}
	}
}

// endOfFeed notes how the stream ended, and returns any failure to read it.
func (f *File) endOfFeed() error {
	if !f.feed.isDrained {
		return nil
	}
	f.noteUnpacking(f.feed.source)
	return f.feed.source.failure
}
