package perfdata

import (
	"errors"
	"fmt"
	"math/bits"

	"hotbee/internal/format/wire"
)

// Event is one attr and the IDs of the kernel events that were opened with it.
type Event struct {
	Attr Attr
	Name string // "" if the file does not say
	IDs  []uint64
}

// Origin says who caused a record, where and when: the kernel's struct sample_id.
// Fields that the event does not sample are -1 (Pid, Tid, CPU) or 0.
type Origin struct {
	Event    int // index in Decoder.Events
	Pid, Tid int32
	Time     uint64
	ID       uint64
	StreamID uint64
	CPU      int32
}

// Decoder decodes records by the layout that their event's attr gives them.
// Once its events are added, many goroutines may share it.
type Decoder struct {
	Events    []Event
	BigEndian bool
	byID      map[uint64]int
}

// ErrUnknownID marks a sample that belongs to none of the file's events.
var ErrUnknownID = errors.New("the sample's ID belongs to no event")

var errNoEvents = errors.New("a record comes before any event is described")

// NewDecoder decodes the records that this machine's kernel writes for events.
func NewDecoder(events []Event) *Decoder {
	d := &Decoder{}
	for _, event := range events {
		d.addEvent(event)
	}
	return d
}

func (d *Decoder) addEvent(event Event) {
	ids := event.IDs
	event.IDs = nil
	d.Events = append(d.Events, event)
	d.AddIDs(len(d.Events)-1, ids...)
}

// AddIDs gives an event more IDs.
func (d *Decoder) AddIDs(event int, ids ...uint64) {
	if d.byID == nil {
		d.byID = map[uint64]int{}
	}
	d.Events[event].IDs = append(d.Events[event].IDs, ids...)
	for _, id := range ids {
		d.byID[id] = event
	}
}

// EventOf finds the event that has an ID.
func (d *Decoder) EventOf(id uint64) (int, bool) {
	event, ok := d.byID[id]
	return event, ok
}

func (d *Decoder) reader(data []byte) wire.Reader { return wire.NewReader(data, d.BigEndian) }

func words(fields SampleType) int { return bits.OnesCount64(uint64(fields)) }

// sampleEvent finds a sample's event. All of a file's events keep the ID at one position.
func (d *Decoder) sampleEvent(body []byte) (int, error) {
	switch len(d.Events) {
	case 0:
		return 0, errNoEvents
	case 1:
		return 0, nil
	}
	r := d.reader(body)
	switch fields := d.Events[0].Attr.SampleType; {
	case fields&SampleIdentifier != 0:
	case fields&SampleID != 0:
		r.Bytes(8 * uint64(words(fields&(SampleIP|SampleTID|SampleTime|SampleAddr))))
	default:
		return 0, nil
	}
	id := r.U64()
	event, ok := d.byID[id]
	if !ok && id != 0 {
		return 0, ErrUnknownID
	}
	return event, r.Err()
}

const originFields = SampleTID | SampleTime | SampleID | SampleStreamID | SampleCPU | SampleIdentifier

// originEvent finds the event of a record that ends in an origin.
// Made-up records have the ID 0, which is not known, and the layout of the first event.
func (d *Decoder) originEvent(body []byte) (event int, known bool) {
	fields, fromEnd := d.Events[0].Attr.SampleType, 8
	if fields&SampleIdentifier == 0 {
		fromEnd += 8 * words(fields&(SampleStreamID|SampleCPU))
	}
	if len(d.Events) == 1 || fields&(SampleIdentifier|SampleID) == 0 {
		return 0, true
	}
	if len(body) < fromEnd {
		return 0, false
	}
	r := d.reader(body[len(body)-fromEnd:])
	return d.EventOf(r.U64())
}

// split parts a kernel record other than a sample into its origin and the fields before it.
func (d *Decoder) split(record Record) (Origin, wire.Reader, error) {
	origin := Origin{Pid: -1, Tid: -1, CPU: -1}
	if len(d.Events) == 0 {
		return origin, wire.Reader{}, errNoEvents
	}
	if !d.Events[0].Attr.Has(FlagSampleIDAll) {
		return origin, d.reader(record.Body), nil
	}
	record.Body = d.withoutSurplus(record)
	origin.Event, _ = d.originEvent(record.Body)
	fields := d.Events[origin.Event].Attr.SampleType
	start := len(record.Body) - 8*words(fields&originFields)
	if start < 0 {
		return origin, wire.Reader{}, malformed(record, wire.ErrShort)
	}
	r := d.reader(record.Body[start:])
	if fields&SampleTID != 0 {
		origin.Pid, origin.Tid = int32(r.U32()), int32(r.U32())
	}
	origin.Time = optional(&r, fields&SampleTime)
	origin.ID = optional(&r, fields&SampleID)
	origin.StreamID = optional(&r, fields&SampleStreamID)
	if fields&SampleCPU != 0 {
		origin.CPU = int32(r.U32())
		r.U32()
	}
	if fields&SampleIdentifier != 0 {
		origin.ID = r.U64()
	}
	return origin, d.reader(record.Body[:start]), nil
}

// Origin decodes only who caused a kernel record and when.
func (d *Decoder) Origin(record Record) (Origin, error) {
	if record.Type != RecordSample {
		origin, _, err := d.split(record)
		return origin, err
	}
	var sample Sample
	_, err := d.sampleHead(&record, &sample)
	return sample.Origin, err
}

// Time is the quick way to a kernel record's time. It is 0 if the record has none, or is malformed.
func (d *Decoder) Time(record Record) uint64 {
	if record.Type != RecordSample {
		origin, _, _ := d.split(record)
		return origin.Time
	}
	event, err := d.sampleEvent(record.Body)
	if err != nil {
		return 0
	}
	fields, r := d.Events[event].Attr.SampleType, d.reader(record.Body)
	r.Bytes(8 * uint64(words(fields&(SampleIdentifier|SampleIP|SampleTID))))
	return optional(&r, fields&SampleTime)
}

// append encodes the origin as records of an event with this attr end.
func (o Origin) append(dst []byte, attr *Attr) []byte {
	if !attr.Has(FlagSampleIDAll) {
		return dst
	}
	fields := attr.SampleType
	dst = appendIf(dst, fields&SampleTID, pair(o.Pid, o.Tid))
	dst = appendIf(dst, fields&SampleTime, o.Time)
	dst = appendIf(dst, fields&SampleID, o.ID)
	dst = appendIf(dst, fields&SampleStreamID, o.StreamID)
	dst = appendIf(dst, fields&SampleCPU, pair(o.CPU, 0))
	return appendIf(dst, fields&SampleIdentifier, o.ID)
}

func optional[Bits ~uint64](r *wire.Reader, present Bits) uint64 {
	if present == 0 {
		return 0
	}
	return r.U64()
}

func appendIf[Bits ~uint64](dst []byte, present Bits, value uint64) []byte {
	if present == 0 {
		return dst
	}
	return le.AppendUint64(dst, value)
}

func pair(first, second int32) uint64 { return uint64(uint32(first)) | uint64(uint32(second))<<32 }

func malformed(record Record, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("malformed %v record: %w", record.Type, err)
}
