// Package intelpt decodes Intel Processor Trace in three layers: packets, the events that they
// add up to, and the flow of instructions. It follows chapter 33 of volume 3 of Intel's manual.
package intelpt

import (
	"bytes"
	"errors"
	"math/bits"
)

// Kind is the type of a packet.
type Kind uint8

// The packets, under the manual's names. The comments say what Packet's Value and Extra hold.
const (
	PAD       Kind = iota
	TNT            // the bits, oldest highest; their number
	LongTNT        // the same
	TIP            // the payload; its Compression
	PGE            // the same
	PGD            // the same
	FUP            // the same
	ModeExec       // the Mode bits
	ModeTSX        // InTransaction and Aborted
	PIP            // CR3; 1 in a guest
	TSC            // the counter's low 56 bits
	MTC            // 8 bits of the crystal clock
	TMA            // the crystal clock's low 16 bits; the fast counter
	CYC            // core cycles
	CBR            // the ratio of core to bus
	VMCS           // the address
	OVF            //
	PSB            //
	PSBEnd         //
	TraceStop      //
	MNT            // the payload
	PTW            // the operand; 1 if it has 8 bytes
	ExStop         //
	MWait          // hints, and extensions in the high half
	PwrE           // the payload
	PwrX           // the payload
	BBP            // the type of block; 1 if its items have 4 bytes
	BIP            // the value; the item's ID
	BEP            //
	CFE            // the vector; the type
	EVD            // the payload; the type
	Trig           // the triggers, with the instruction count above them; the flags
)

// The bits of a ModeExec and of a ModeTSX packet.
const (
	Mode64 = 1 << iota
	Mode32
	ModeInterrupts

	InTransaction = 1
	Aborted       = 2
)

// The ways in which a packet gives an address.
const (
	Suppressed = 0
	Update16   = 1
	Update32   = 2
	Extend48   = 3
	Update48   = 4
	Full       = 6
)

// addressSizes is indexed by compression, and has -1 for the reserved ones.
var addressSizes = [8]int{0, 2, 4, 6, 6, -1, 8, -1}

// Packet is one packet.
type Packet struct {
	Value uint64
	Extra uint16
	Kind  Kind
	// HasFUP says that the next FUP packet gives this one's address.
	HasFUP bool
}

// Address expands the address of a TIP, PGE, PGD or FUP packet, given the last one.
func (p Packet) Address(last uint64) (uint64, bool) {
	switch p.Extra {
	case Suppressed:
		return 0, false
	case Extend48:
		return uint64(int64(p.Value<<16) >> 16), true
	}
	return last&(^uint64(0)<<(8*addressSizes[p.Extra&7])) | p.Value, true
}

// The failures of Parse.
var (
	ErrTruncated = errors.New("the trace ends in the middle of a packet")
	ErrBadPacket = errors.New("the bytes are no packet")
)

// SyncPattern is the PSB packet, which nothing else in a trace looks like.
var SyncPattern = bytes.Repeat([]byte{escape, 0x82}, 8)

const (
	escape         = 0x02
	trigCountValid = 0x40
)

// Parser reads packets. Its zero value is ready.
type Parser struct {
	// itemSize is not 0 inside a block of PEBS data, where some bytes that are TNT packets elsewhere start a BIP.
	itemSize int
}

// Parse decodes the packet at the start of data, and returns its size.
func (r *Parser) Parse(data []byte) (Packet, int, error) {
	if len(data) == 0 {
		return Packet{}, 0, ErrTruncated
	}
	if head := data[0]; r.itemSize != 0 && head&7 == 4 {
		return withPayload(Packet{Kind: BIP, Extra: uint16(head >> 3)}, data, 1, r.itemSize)
	}
	p, size, err := parse(data)
	if err != nil {
		return p, size, err
	}
	switch p.Kind {
	case BBP:
		r.itemSize = 8 >> p.Extra
	case BEP, OVF, PSB, TNT, LongTNT, TIP, PGE, PGD:
		r.itemSize = 0
	}
	return p, size, nil
}

func withPayload(p Packet, data []byte, at, size int) (Packet, int, error) {
	if len(data) < at+size {
		return Packet{}, 0, ErrTruncated
	}
	for i, b := range data[at : at+size] {
		p.Value |= uint64(b) << (8 * i)
	}
	return p, at + size, nil
}

var addressKinds = [32]Kind{0x0d: TIP, 0x11: PGE, 0x01: PGD, 0x1d: FUP}

func parse(data []byte) (Packet, int, error) {
	switch head := data[0]; {
	case head == 0:
		return Packet{}, 1, nil
	case head == escape:
		return parseEscaped(data)
	case head&1 == 0:
		return branches(TNT, uint64(head>>1)), 1, nil
	case head&3 == 3:
		return parseCycles(data)
	case addressKinds[head&31] != PAD && addressSizes[head>>5] >= 0:
		return withPayload(Packet{Kind: addressKinds[head&31], Extra: uint16(head >> 5)}, data, 1, addressSizes[head>>5])
	case head == 0x19:
		return withPayload(Packet{Kind: TSC}, data, 1, 7)
	case head == 0x59:
		return withPayload(Packet{Kind: MTC}, data, 1, 1)
	case head == 0x99:
		p, size, err := withPayload(Packet{}, data, 1, 1)
		if p.Value>>5 > 1 {
			break
		}
		return Packet{Kind: ModeExec + Kind(p.Value>>5), Value: p.Value & 31}, size, err
	case head == 0xd9 && len(data) < 2:
		return Packet{}, 0, ErrTruncated
	case head == 0xd9:
		flags := data[1]
		trigger := Packet{Kind: Trig, Extra: uint16(flags & 0x7f), HasFUP: flags&0x80 != 0}
		return withPayload(trigger, data, 2, trigSize(uint16(flags)))
	}
	return Packet{}, 0, ErrBadPacket
}

func trigSize(flags uint16) int {
	if flags&trigCountValid != 0 {
		return 3
	}
	return 1
}

// branches takes the stop bit off a TNT packet's payload.
func branches(kind Kind, payload uint64) Packet {
	count := bits.Len64(payload) - 1
	return Packet{Kind: kind, Value: payload &^ (1 << count), Extra: uint16(count)}
}

func parseCycles(data []byte) (Packet, int, error) {
	p, size := Packet{Kind: CYC, Value: uint64(data[0] >> 3)}, 1
	for more, shift := data[0]&4 != 0, 5; more; shift += 7 {
		if size == len(data) {
			return Packet{}, 0, ErrTruncated
		} else if shift >= 64 {
			return Packet{}, 0, ErrBadPacket
		}
		p.Value |= uint64(data[size]>>1) << shift
		more, size = data[size]&1 != 0, size+1
	}
	return p, size, nil
}

// escapedForm is a packet whose second byte gives its type.
type escapedForm struct {
	Packet
	size int // of the payload
}

var escapedForms = [256]escapedForm{
	0xa3: {Packet{Kind: LongTNT}, 6}, 0x43: {Packet{Kind: PIP}, 6}, 0x73: {Packet{Kind: TMA}, 5},
	0x03: {Packet{Kind: CBR}, 2}, 0xc8: {Packet{Kind: VMCS}, 5}, 0xf3: {Packet{Kind: OVF}, 0},
	0x23: {Packet{Kind: PSBEnd}, 0}, 0x83: {Packet{Kind: TraceStop}, 0},
	0x12: {Packet{Kind: PTW}, 4}, 0x92: {Packet{Kind: PTW, HasFUP: true}, 4},
	0x32: {Packet{Kind: PTW, Extra: 1}, 8}, 0xb2: {Packet{Kind: PTW, Extra: 1, HasFUP: true}, 8},
	0x62: {Packet{Kind: ExStop}, 0}, 0xe2: {Packet{Kind: ExStop, HasFUP: true}, 0},
	0xc2: {Packet{Kind: MWait}, 8}, 0x22: {Packet{Kind: PwrE}, 2}, 0xa2: {Packet{Kind: PwrX}, 5},
	0x63: {Packet{Kind: BBP}, 1}, 0x33: {Packet{Kind: BEP}, 0}, 0xb3: {Packet{Kind: BEP, HasFUP: true}, 0},
	0x13: {Packet{Kind: CFE}, 2},
}

func parseEscaped(data []byte) (Packet, int, error) {
	switch {
	case bytes.HasPrefix(data, SyncPattern):
		return Packet{Kind: PSB}, len(SyncPattern), nil
	case bytes.HasPrefix(SyncPattern, data), len(data) == 2 && (data[1] == 0xc3 || data[1] == 0x53):
		return Packet{}, 0, ErrTruncated
	case data[1] == 0xc3 && data[2] == 0x88:
		return withPayload(Packet{Kind: MNT}, data, 3, 8)
	case data[1] == 0x53:
		return withPayload(Packet{Kind: EVD, Extra: uint16(data[2] & 0x3f)}, data, 3, 8)
	}
	form := &escapedForms[data[1]]
	if form.Kind == PAD {
		return Packet{}, 0, ErrBadPacket
	}
	p, size, err := withPayload(form.Packet, data, 2, form.size)
	switch raw := p.Value; p.Kind {
	case LongTNT:
		if raw == 0 {
			return Packet{}, 0, ErrBadPacket
		}
		p = branches(LongTNT, raw)
	case PIP:
		p.Value, p.Extra = raw>>1<<5, uint16(raw&1)
	case TMA:
		p.Value, p.Extra = raw&0xffff, uint16(raw>>24&0x1ff)
	case CBR:
		p.Value &= 0xff
	case VMCS:
		p.Value <<= 12
	case BBP:
		p.Value, p.Extra = raw&31, uint16(raw>>7)
	case CFE:
		p.Value = raw >> 8
		p.Extra = uint16(raw & 31)
		p.HasFUP = raw&0x80 != 0
	}
	return p, size, err
}
