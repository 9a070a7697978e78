package perfdata

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"hotbee/internal/format/wire"
)

// Scan is the first reading of a file. It takes in the records that describe the
// recording, and shows every record to visit, which must not keep it. Damage ends a
// part and is noted in Damage. An error from visit ends the scan.
func (f *File) Scan(visit func(b *Block, at int, record Record) error) error {
	const worthACore = 4 << 20
	for partIndex := range f.parts {
		var layout []Block
		isPlain := true
		blocks := f.Blocks(partIndex)
		if f.parts[partIndex].size >= worthACore {
			blocks = readAhead(blocks)
		}
		for b, err := range blocks {
			if _, damaged := errors.AsType[*DamageError](err); damaged {
				f.Damage = append(f.Damage, err)
				break
			} else if err != nil {
				return err
			}
			if err := f.scanBlock(b, visit); err != nil {
				return err
			}
			isPlain = isPlain && !b.inflated
			b.Release()
			if isPlain {
				layout = append(layout, *b)
			}
		}
		if isPlain {
			f.parts[partIndex].layout = layout
		}
	}
	if len(f.Events) == 0 {
		return errors.Join(errors.New("it ends before it describes any event"), errors.Join(f.Damage...))
	}
	f.nameEvents()
	return nil
}

func (f *File) scanBlock(b *Block, visit func(*Block, int, Record) error) error {
	for at, record := range b.Records() {
		if record.Type >= RecordAttr {
			if err := f.absorb(b, record); err != nil {
				f.addDamage(fmt.Errorf("at offset %d: %w", b.FileOffset(at), malformed(record, err)))
			}
		}
		if err := visit(b, at, record); err != nil {
			return err
		}
	}
	return nil
}

func payloadSize(kind RecordType, body *wire.Reader) int64 {
	if kind == RecordTracingData {
		return int64(body.U32())
	}
	return int64(body.U64())
}

// maxIDs is far above the events times CPUs of the largest host.
const maxIDs = 4 << 20

func (f *File) absorb(b *Block, record Record) error {
	r := f.reader(record.Body)
	switch record.Type {
	case RecordAttr:
		head := r
		head.U32()
		attr := r.Bytes(uint64(cmp.Or(head.U32(), uint32(attrSizes[0]))))
		if len(attr) < attrSizes[0] || len(f.Events) == maxEvents || len(f.byID) > maxIDs {
			return errors.New("its size, or the number of events, is impossible")
		}
		f.addEvent(Event{Attr: f.parseAttr(attr), IDs: r.U64s(nil, uint64(r.Len()/8))})
	case RecordEventType:
		// Only a pipe has real ones, and hotbee's start with a number that no event has.
		if config := r.U64(); f.Pipe && config < 1<<63 && len(f.namesByConfig) < maxEvents {
			f.namesByConfig[config] = wire.Text(r.Rest())
		}
	case RecordFeature:
		// perf ends its features with an empty one, numbered after the last that it knows.
		feature := r.U64()
		if r.Len() > 0 {
			f.SetFeature(Feature(min(feature, uint64(firstUnknownFeature))), slices.Clone(r.Rest()))
		}
	case RecordTracingData:
		data, err := f.read(b.Payload)
		if err != nil {
			return err
		}
		f.SetFeature(FeatureTracingData, data)
	case RecordBuildID:
		if len(f.Header.BuildIDs) < maxEvents {
			f.Header.addBuildID(record)
		}
	case RecordEventUpdate:
		const updateName = 2
		kind, id := r.U64(), r.U64()
		if event, ok := f.EventOf(id); ok && kind == updateName {
			f.Events[event].Name = wire.Text(r.Rest())
		}
	}
	return r.Err()
}

// nameEvents uses what names the file has. Tracepoints without one are left to whoever reads their formats.
func (f *File) nameEvents() {
	described, err := parseEventDesc(f.Features[FeatureEventDesc], f.BigEndian)
	if err != nil {
		described = nil
	}
	for i, description := range described {
		event, ok := i, i < len(f.Events)
		if len(description.IDs) > 0 {
			if byID, known := f.EventOf(description.IDs[0]); known {
				event, ok = byID, true
			}
		}
		if ok && f.Events[event].Name == "" {
			f.Events[event].Name = description.Name
		}
	}
	for i := range f.Events {
		event := &f.Events[i]
		if event.Name == "" && event.Attr.Type == PMUTracepoint {
			event.Name = f.namesByConfig[event.Attr.Config]
		} else if event.Name == "" {
			event.Name = event.Attr.Name()
		}
	}
}
