package coresight

import (
	"encoding/binary"
	"slices"
)

// Encoder writes the packets of A64 code, each in its shortest form.
type Encoder struct {
	Data []byte
	// parser reads back what is written, and so knows what later packets may leave out.
	parser Parser
	read   int
}

// NewEncoder writes packets for a trace unit.
func NewEncoder(config Config) *Encoder { return &Encoder{parser: Parser{Config: &config}} }

// Raw writes whole packets as they are.
func (e *Encoder) Raw(data ...byte) {
	e.Data = append(e.Data, data...)
	for p := new(Packet); e.read < len(e.Data); {
		size, _ := e.parser.Parse(e.Data[e.read:], p)
		e.read += max(size, 1)
	}
}

// Sync writes an Async and a TraceInfo packet.
func (e *Encoder) Sync() { e.Raw(slices.Concat(SyncPattern, []byte{0x01, 0x01, 0x00})...) }

// Bare writes a packet of a kind that has no payload, such as TraceOn.
func (e *Encoder) Bare(kind Kind) {
	switch kind {
	case Discard:
		e.Raw(0x00, 0x03)
	case Overflow:
		e.Raw(0x00, 0x05)
	default:
		e.Raw(byte(slices.Index(bareKinds[:], kind)))
	}
}

// Atoms writes whether branches were taken.
func (e *Encoder) Atoms(taken ...bool) {
	for len(taken) > 0 {
		var atoms uint32
		for i, isTaken := range taken[:min(len(taken), 24)] {
			if isTaken {
				atoms |= 1 << i
			}
		}
		header, count := 0, uint8(0)
		for i, form := range atomForms {
			if form.count > count && int(form.count) <= len(taken) && atoms&(1<<form.count-1) == form.atoms {
				header, count = 0xc0+i, form.count
			}
		}
		e.Raw(byte(header))
		taken = taken[count:]
	}
}

// Address writes an Address or a SourceAddress packet.
func (e *Encoder) Address(kind Kind, addr uint64) {
	if at := slices.Index(e.parser.addresses[:], pastAddress{value: addr}); at >= 0 {
		e.Raw(headerOf(kind, exactMatch) + byte(at))
		return
	}
	switch changed := addr ^ e.parser.addresses[0].value; {
	case changed>>9 == 0:
		e.Raw(headerOf(kind, short), byte(addr>>2&0x7f))
	case changed>>17 == 0:
		e.Raw(headerOf(kind, short), byte(addr>>2|0x80), byte(addr>>9))
	default:
		e.Raw(e.longAddress(kind, addr)...)
	}
}

func headerOf(kind Kind, size addressSize) byte {
	return byte(slices.Index(addressForms[:], addressForm{kind: kind, size: size}))
}

func (e *Encoder) longAddress(kind Kind, addr uint64) []byte {
	payload := binary.LittleEndian.AppendUint64(nil, addr&^0xffff|addr>>9&0x7f<<8|addr>>2&0x7f)
	if (addr^e.parser.addresses[0].value)>>32 == 0 {
		return append([]byte{headerOf(kind, long32)}, payload[:4]...)
	}
	return append([]byte{headerOf(kind, long64)}, payload...)
}

// AddressContext writes an address with the context of a thread at an exception level.
func (e *Encoder) AddressContext(addr uint64, level uint8, tid int32) {
	e.Raw(append(e.longAddress(AddressContext, addr), e.context(level, tid)...)...)
}

// Context writes the context of a thread at an exception level.
func (e *Encoder) Context(level uint8, tid int32) {
	e.Raw(append([]byte{0x81}, e.context(level, tid)...)...)
}

func (e *Encoder) context(level uint8, tid int32) []byte {
	const (
		is64      = 0x10
		nonSecure = 0x20
		hasID     = 0x80
	)
	fields := binary.LittleEndian.AppendUint32([]byte{level | is64 | nonSecure | hasID}, uint32(tid))
	return fields[:1+e.parser.Config.contextIDSize()]
}

// Exception writes an exception that will return to an address. atTarget says that the last branch went there.
func (e *Encoder) Exception(kind uint8, addr uint64, atTarget bool) {
	if atTarget {
		e.Raw(0x06, kind<<1|0x40)
	} else {
		e.Raw(0x06, kind<<1|0x01)
	}
	e.Address(Address, addr)
}

// Timestamp writes a time.
func (e *Encoder) Timestamp(timestamp uint64) {
	packet := []byte{0x02}
	for changed := timestamp ^ e.parser.timestamp; changed > 0x7f && len(packet) < 9; changed >>= 7 {
		packet = append(packet, byte(timestamp)|0x80)
		timestamp >>= 7
	}
	if len(packet) < 9 {
		timestamp &= 0x7f
	}
	e.Raw(append(packet, byte(timestamp))...)
}

// Commit makes the oldest speculative elements certain.
func (e *Encoder) Commit(count uint32) { e.Raw(binary.AppendUvarint([]byte{0x2d}, uint64(count))...) }

// Cancel withdraws the newest speculative elements, and may then reverse the newest atom.
func (e *Encoder) Cancel(count uint32, mispredict bool) {
	header := byte(0x2e)
	if mispredict {
		header++
	}
	e.Raw(binary.AppendUvarint([]byte{header}, uint64(count))...)
}
