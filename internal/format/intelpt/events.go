package intelpt

import (
	"bytes"
	"errors"
	"fmt"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
)

type eventKind uint8

const (
	// These answer what a branch instruction did.
	eventBranches eventKind = iota // conditional branches and compressed returns
	eventTarget
	eventDisable

	// These happen when control reaches their from address.
	eventInterrupt
	eventInterruptDisable
	eventPosition // control was at from, and nothing else: a PSB, a transaction, the end of an overflow

	// These happen at once.
	eventEnable
	eventIdle // a PSB while tracing is off
	eventNote
	eventOverflow
	eventGap
	eventDamage
	eventEnd
)

// event is what one or more packets say about the flow.
type event struct {
	kind     eventKind
	from, to uint64
	hasTo    bool
	aborted  bool
	// synced marks the position that a PSB gives.
	synced bool
	// bits has count branches, oldest highest. full says that their packet had room for no more.
	bits  uint64
	count uint16
	full  bool
	// arch is the instruction set after the event, or unknown where the code cannot be followed. time is in nanoseconds.
	arch isa.Arch
	time uint64

	note  flow.NoteKind
	value uint64
	fault flow.Fault
	cause string
}

// eventReader joins packets into events.
type eventReader struct {
	window *flow.Window
	parser Parser
	clock  clock
	time   uint64
	// seeking says that packets mean nothing before the next PSB.
	seeking bool
	last    uint64
	arch    isa.Arch
	inGuest bool

	// inPSB is set between a PSB and its PSBEND, where packets give state and not changes.
	inPSB bool
	// from is the address of a FUP that waits for its TIP, or in a PSB for the end.
	from    uint64
	hasFrom bool
	// positionNext says that the next FUP stands alone, and aborted that it starts a transaction's abort.
	positionNext, aborted bool
	syncOffset            uint64
	// notes wait to be returned, but not before the end of a PSB, which gives their time and address.
	notes []event
	ratio uint64
}

func (r *eventReader) next(e *event) {
	for {
		if len(r.notes) > 0 && !r.inPSB {
			*e, r.notes = r.notes[0], r.notes[:copy(r.notes, r.notes[1:])]
			break
		}
		if r.step(e) {
			break
		}
	}
	e.arch = r.arch
	e.time = r.time
	if r.inGuest {
		e.arch = isa.Unknown
	}
}

// step reads one packet, and reports whether that completes an event.
func (r *eventReader) step(e *event) bool {
	w := r.window
	if r.seeking && !w.SkipTo(SyncPattern) {
		return r.advance(e)
	}
	// The bytes before a PSB can look like its start.
	for r.seeking && bytes.HasPrefix(w.Rest[2:], SyncPattern) {
		w.Rest = w.Rest[2:]
		w.TopUp()
	}
	r.seeking = false
	w.TopUp()
	p, size, err := r.parser.Parse(w.Rest)
	if err != nil && errors.Is(err, ErrTruncated) {
		return r.advance(e)
	} else if err != nil || r.swallowsSync(p, size) {
		cause := fmt.Sprintf("bad packet at offset %#x of the trace: % x", w.Offset(), w.Rest[:min(4, len(w.Rest))])
		w.Rest = w.Rest[1:]
		return r.damage(e, cause)
	}
	w.Rest = w.Rest[size:]
	return r.take(p, e)
}

// swallowsSync reports whether a packet reaches into a PSB, as one does that was cut short.
func (r *eventReader) swallowsSync(p Packet, size int) bool {
	rest := r.window.Rest
	if size == 1 || p.Kind == PSB || len(rest) <= size {
		return false
	}
	if rest[size]&0x7f != escape || bytes.HasPrefix(rest[size:], SyncPattern) {
		return false
	}
	return bytes.Contains(rest[1:min(len(rest), size-1+len(SyncPattern))], SyncPattern)
}

func (r *eventReader) advance(e *event) bool {
	switch w := r.window; {
	case !w.Advance():
		*e = event{kind: eventEnd}
	case w.Continues:
		return false
	case w.Lost:
		*e = event{kind: eventGap, fault: flow.FaultLost, cause: "trace data was lost: the AUX ring was full"}
	default:
		*e = event{kind: eventGap}
	}
	r.resync()
	return true
}

// resync passes over all before the next PSB.
func (r *eventReader) resync() {
	r.seeking, r.notes = true, r.notes[:0]
	r.inPSB = false
	r.hasFrom = false
	r.positionNext = false
	r.aborted = false
}

func (r *eventReader) damage(e *event, cause string) bool {
	*e = event{kind: eventDamage, fault: flow.FaultBadPacket, cause: cause}
	r.resync()
	return true
}

func (r *eventReader) misplaced(p Packet, e *event) bool {
	cause := fmt.Sprintf("a %v packet is out of place before offset %#x of the trace", p.Kind, r.window.Offset())
	return r.damage(e, cause)
}

func (r *eventReader) take(p Packet, e *event) bool {
	switch p.Kind {
	case TNT, LongTNT:
		if r.inPSB || r.hasFrom {
			return r.misplaced(p, e)
		}
		*e = event{kind: eventBranches, bits: p.Value, count: p.Extra, full: p.Extra == 6 || p.Extra == 47}
		return p.Extra > 0
	case TIP, PGE, PGD, FUP:
		return r.takeAddress(p, e)
	case TSC, TMA, MTC, CYC, CBR:
		r.clock.take(p, r.window.Reference)
		if r.clock.now != 0 {
			r.time = r.clock.config.nanoseconds(r.clock.now)
		}
		if p.Kind == CBR && p.Value != r.ratio && len(r.notes) < 8 {
			r.ratio, r.notes = p.Value, append(r.notes, event{kind: eventNote, note: flow.NoteRatio, value: p.Value})
		}
	case ModeExec:
		r.arch = [4]isa.Arch{Mode64: isa.AMD64, Mode32: isa.I386}[p.Value&3]
		r.positionNext = r.positionNext || !r.inPSB && !r.hasFrom
	case PIP:
		r.inGuest = p.Extra != 0
	case ModeTSX:
		r.aborted = !r.inPSB && p.Value&Aborted != 0
		r.positionNext = !r.inPSB && !r.aborted
	case PSB:
		r.inPSB = true
		r.hasFrom = false
		r.positionNext = false
		r.aborted = false
		r.last = 0
		r.syncOffset = uint64(r.window.Offset()) - uint64(len(SyncPattern))
	case PSBEnd:
		if !r.inPSB {
			return r.misplaced(p, e)
		}
		*e = event{kind: eventIdle, value: r.syncOffset}
		if r.hasFrom {
			e.kind = eventPosition
			e.from = r.from
			e.synced = true
		}
		r.inPSB, r.hasFrom = false, false
		return true
	case OVF:
		r.inPSB = false
		r.hasFrom = false
		r.positionNext = true
		r.aborted = false
		r.last = 0
		*e = event{kind: eventOverflow, fault: flow.FaultOverflow, cause: "the CPU's trace buffer overflowed"}
		return true
	case PTW:
		r.positionNext = p.HasFUP
		*e = event{kind: eventNote, note: flow.NotePTWrite, value: p.Value}
		return true
	default:
		r.positionNext = r.positionNext || p.HasFUP
	}
	return false
}

func (r *eventReader) takeAddress(p Packet, e *event) bool {
	addr, known := p.Address(r.last)
	if known {
		r.last = addr
	}
	if p.Kind == FUP && r.inPSB {
		r.from, r.hasFrom = addr, known
		return false
	}
	*e = event{from: r.from, to: addr, hasTo: known, aborted: r.aborted}
	switch {
	case r.inPSB, !known && p.Kind != PGD, r.hasFrom && (p.Kind == FUP || p.Kind == PGE):
		return r.misplaced(p, e)
	case p.Kind == FUP && !r.positionNext:
		r.from, r.hasFrom = addr, true
		return false
	case p.Kind == FUP:
		e.kind, e.from = eventPosition, addr
	case p.Kind == PGE:
		e.kind = eventEnable
	case p.Kind == TIP && r.hasFrom:
		e.kind = eventInterrupt
	case p.Kind == TIP:
		e.kind = eventTarget
	case r.hasFrom:
		e.kind = eventInterruptDisable
	default:
		e.kind = eventDisable
	}
	r.hasFrom = false
	r.positionNext = false
	r.aborted = false
	return true
}

// nextTime looks ahead for the next time that the trace gives, or returns 0.
func (r *eventReader) nextTime() uint64 {
	parser, ahead := r.parser, r.clock
	for rest := r.window.Rest; ; {
		p, size, err := parser.Parse(rest)
		if err != nil {
			return 0
		}
		rest = rest[size:]
		if ahead.take(p, r.window.Reference) && ahead.now > r.clock.now {
			return ahead.config.nanoseconds(ahead.now)
		}
	}
}
