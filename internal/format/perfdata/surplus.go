package perfdata

import "bytes"

// Some kernels, 6.18 among them, give KSYMBOL, BPF_EVENT and TEXT_POKE records too great a size when several events on
// the host listen for them: each listener's record grows by the origins of those served before it. The origin still
// follows the fields, and the surplus after it is whatever the ring held. Read from the record's end, as perf reads it,
// the origin would have a wrong time, and a program's samples would find no code.

// withoutSurplus returns a record's body up to the end of its origin.
func (d *Decoder) withoutSurplus(record Record) []byte {
	fieldsEnd, ok := d.endOfFields(record)
	if !ok {
		return record.Body
	}
	// The origin's size depends on its event, whose ID is in the origin. So each size is tried.
	for size := 8; size <= 8*words(originFields) && fieldsEnd+size < len(record.Body); size += 8 {
		body := record.Body[:fieldsEnd+size]
		event, known := d.originEvent(body)
		if known && size == 8*words(d.Events[event].Attr.SampleType&originFields) {
			return body
		}
	}
	return record.Body
}

// endOfFields finds where the origin starts, in a record of a type that can have a surplus.
func (d *Decoder) endOfFields(record Record) (end int, ok bool) {
	r := d.reader(record.Body)
	switch record.Type {
	case RecordBPFEvent:
		end = 16 // the kind, flags, ID and tag
	case RecordKsymbol:
		const nameAt = 16
		r.Bytes(nameAt)
		nameLength := bytes.IndexByte(r.Rest(), 0)
		if nameLength < 0 {
			return 0, false
		}
		end = nameAt + nameLength + 1
	case RecordTextPoke:
		const bytesAt = 12
		r.U64() // the address
		oldSize := int(r.U16())
		newSize := int(r.U16())
		end = bytesAt + oldSize + newSize
	default:
		return 0, false
	}
	return (end + 7) &^ 7, r.Err() == nil
}
