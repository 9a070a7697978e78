package coresight

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"hotbee/internal/format/flow"
)

type elementKind uint8

const (
	// These are the manual's P0 elements, which speculation counts.
	elementAtom elementKind = iota
	elementException
	elementSource
	elementUntraced // instructions whose path the trace does not give

	elementAddress
	elementContext
	elementOn
	elementSync
	elementGap // with a fault, unless the trace merely paused
	elementEnd
)

// element is something that the CPU did.
type element struct {
	kind     elementKind
	taken    bool
	atTarget bool
	// hasAddr is set for those elements that can lack one.
	hasAddr   bool
	addr      uint64
	exception uint16
	context   Context
	time      uint64
	fault     flow.Fault
	cause     string
}

// elementReader turns packets into elements, and holds each back until it is no longer speculative.
type elementReader struct {
	window *flow.Window
	parser Parser
	packet Packet
	time   uint64
	// seeking says that bytes mean nothing before the next Async, and synced that a TraceInfo has followed it.
	seeking, synced bool
	// exception waits for its address, if hasException.
	exception    element
	hasException bool

	// queue[next:committed] is ready. What follows has depth P0 elements, and unseen more came before the trace's start.
	queue                          []element
	next, committed, depth, unseen int
}

// maxQueue is reached only by a damaged trace that never commits.
const maxQueue = 1 << 14

func (r *elementReader) read() *element {
	if r.next == r.committed {
		r.queue = r.queue[:copy(r.queue, r.queue[r.next:])]
		for r.next, r.committed = 0, 0; r.committed == 0; {
			r.step()
		}
	}
	r.next++
	return &r.queue[r.next-1]
}

func (r *elementReader) step() {
	w := r.window
	if r.seeking && !w.SkipTo(SyncPattern) {
		r.advance()
		return
	}
	r.seeking = false
	w.TopUp()
	size, err := r.parser.Parse(w.Rest, &r.packet)
	switch {
	case err == nil && !swallowsSync(w.Rest, size) && len(r.queue) < maxQueue:
		w.Rest = w.Rest[size:]
		r.take(&r.packet)
	case errors.Is(err, ErrTruncated):
		r.advance()
	case len(bytes.TrimLeft(w.Rest, "\x00")) == 0 || isPaddedSync(w.Rest):
		// A recorder pads a buffer with zeros.
		r.breakOff(0, "")
	default:
		head := w.Rest[:min(4, len(w.Rest))]
		r.breakOff(flow.FaultBadPacket, fmt.Sprintf("bad packet at offset %#x of the trace: % x", w.Offset(), head))
		w.Rest = w.Rest[1:]
	}
}

func isPaddedSync(data []byte) bool {
	rest := bytes.TrimLeft(data, "\x00")
	return len(data)-len(rest) >= len(SyncPattern)-1 && rest[0] == 0x80
}

// swallowsSync reports whether a packet reaches into an Async, as one does that was cut short.
func swallowsSync(data []byte, size int) bool {
	return size > 1 && data[size-1] == 0 && bytes.Contains(data[1:min(len(data), size-1+len(SyncPattern))], SyncPattern)
}

func (r *elementReader) advance() {
	w := r.window
	leftOver := len(w.Rest)
	switch {
	case !w.Advance():
		r.discard(element{kind: elementEnd})
	case w.Lost:
		r.breakOff(flow.FaultLost, "trace data was lost: the buffer was full")
	case !w.Continues:
		r.breakOff(0, "")
	case bytes.HasPrefix(w.Rest[leftOver:], SyncPattern) && leftOver > 0:
		// The trace unit was stopped in the middle of a packet, and started afresh.
		w.Rest = w.Rest[leftOver:]
		r.breakOff(0, "")
	}
}

// breakOff passes over all before the next Async.
func (r *elementReader) breakOff(fault flow.Fault, cause string) {
	r.discard(element{kind: elementGap, fault: fault, cause: cause})
	r.seeking, r.synced = true, false
}

// discard drops what is speculative, and adds an element that says why.
func (r *elementReader) discard(e element) {
	r.queue = r.queue[:r.committed]
	r.depth = 0
	r.unseen = 0
	r.hasException = false
	r.add(e)
}

// abandon is for a decoder that has lost its way.
func (r *elementReader) abandon() {
	if at := slices.IndexFunc(r.queue[r.next:], func(e element) bool { return e.kind >= elementSync }); at >= 0 {
		r.next = min(r.next+at, r.committed)
		return
	}
	r.committed = r.next
	r.breakOff(0, "")
}

func (r *elementReader) add(e element) {
	e.time = r.time
	r.queue = append(r.queue, e)
	if e.kind <= elementUntraced {
		r.depth++
	}
	r.commit(max(0, r.unseen+r.depth-r.parser.Config.maxSpeculation()))
}

// commit releases the oldest P0 elements, and all else up to the next one.
func (r *elementReader) commit(count int) {
	gone := min(count, r.unseen)
	for r.unseen, count = r.unseen-gone, count-gone; r.committed < len(r.queue) && r.unseen == 0; r.committed++ {
		if r.queue[r.committed].kind <= elementUntraced {
			if count == 0 {
				return
			}
			count, r.depth = count-1, r.depth-1
		}
	}
}

// cancel drops the newest P0 elements and what followed them.
func (r *elementReader) cancel(count int) {
	for ; count > 0 && len(r.queue) > r.committed; r.queue = r.queue[:len(r.queue)-1] {
		if r.queue[len(r.queue)-1].kind <= elementUntraced {
			count, r.depth = count-1, r.depth-1
		}
	}
	if count > r.unseen {
		r.breakOff(flow.FaultBadPacket, "the trace cancels more than was speculative")
		return
	}
	r.unseen -= count
}

// mispredict reverses the newest atom, which makes the addresses after it wrong.
func (r *elementReader) mispredict() {
	for at := len(r.queue) - 1; at >= r.committed; at-- {
		switch e := &r.queue[at]; e.kind {
		case elementAtom:
			e.taken = !e.taken
			return
		case elementAddress:
			r.queue = slices.Delete(r.queue, at, at+1)
		}
	}
	if r.unseen == 0 && r.synced {
		r.breakOff(flow.FaultBadPacket, "the trace corrects a branch that was not speculative")
	}
}

func (r *elementReader) take(p *Packet) {
	if !r.synced && p.Kind != TraceInfo {
		return
	}
	if r.hasException && r.completeException(p) {
		return
	}
	for i := range p.AtomCount {
		r.add(element{kind: elementAtom, taken: p.Atoms>>i&1 != 0})
	}
	switch p.Kind {
	case TraceInfo:
		if !r.synced {
			r.synced, r.unseen = true, min(int(p.Count), r.parser.Config.maxSpeculation())
		}
		r.lookForTime()
		r.add(element{kind: elementSync})
	case TraceOn:
		r.lookForTime()
		r.add(element{kind: elementOn})
	case Timestamp:
		r.setTime(p.Value)
	case AddressContext, ContextChange, Address:
		r.addContext(p)
		if p.Kind != ContextChange {
			r.add(element{kind: elementAddress, addr: p.Value})
		}
	case SourceAddress:
		r.add(element{kind: elementSource, addr: p.Value})
	case Exception:
		r.exception, r.hasException = element{kind: elementException, exception: uint16(p.Value), atTarget: p.AtTarget}, true
	case Q:
		r.add(element{kind: elementUntraced, cause: "the trace unit left out the path of some instructions (a Q element)"})
		if addressForms[p.Header].size != 0 {
			r.add(element{kind: elementAddress, addr: p.Value})
		}
	case TransactionStart:
		r.breakOff(flow.FaultUnsupported, "memory transactions are not decoded")
	case Commit, CycleCount:
		r.commit(int(p.Count))
	case Cancel, Mispredict:
		r.cancel(int(p.Count))
		if p.mispredicts() {
			r.mispredict()
		}
	case Discard:
		r.discard(element{kind: elementGap})
	case Overflow:
		r.discard(element{kind: elementGap, fault: flow.FaultOverflow, cause: "the CPU's trace buffer overflowed"})
	}
}

func (r *elementReader) addContext(p *Packet) {
	if p.Context.Changed {
		r.add(element{kind: elementContext, context: p.Context})
	}
}

// completeException takes the packet after an exception, and reports whether that is used up.
func (r *elementReader) completeException(p *Packet) bool {
	switch p.Kind {
	case Address, AddressContext:
		r.addContext(p)
		r.exception.addr, r.exception.hasAddr = p.Value, true
	case Ignore:
		// An ETE puts this in place of an address that it does not know.
	case ContextChange, Timestamp, Overflow, Discard:
		return false
	default:
		cause := fmt.Sprintf("an exception lacks its address before offset %#x of the trace", r.window.Offset())
		r.breakOff(flow.FaultBadPacket, cause)
		return true
	}
	r.hasException = false
	r.add(r.exception)
	return true
}

func (r *elementReader) setTime(timestamp uint64) {
	if convert := r.parser.Config.Nanoseconds; convert != nil && timestamp != 0 {
		r.time = convert(timestamp)
	}
}

// lookForTime runs when tracing starts. A timestamp follows what it times, and the one before may be from long ago.
func (r *elementReader) lookForTime() {
	if r.parser.Config.Nanoseconds == nil {
		return
	}
	parser, moved := r.parser, false
	var p Packet
	for rest := r.window.Rest; ; {
		size, err := parser.Parse(rest, &p)
		rest = rest[size:]
		moved = moved || p.Kind == Atoms || p.Kind == Exception
		switch {
		case err != nil, p.Kind == Async, p.Kind == TraceOn && (moved || r.packet.Kind == TraceOn):
			return
		case p.Kind == Timestamp:
			r.setTime(p.Value)
			return
		}
	}
}

// nextTime looks ahead for the next time that the trace gives, or returns 0.
func (r *elementReader) nextTime() uint64 {
	parser := r.parser
	var p Packet
	for rest := r.window.Rest; parser.Config.Nanoseconds != nil; {
		size, err := parser.Parse(rest, &p)
		rest = rest[size:]
		if err != nil {
			break
		} else if p.Kind == Timestamp && parser.Config.Nanoseconds(p.Value) > r.time {
			return parser.Config.Nanoseconds(p.Value)
		}
	}
	return 0
}
