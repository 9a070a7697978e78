package intelpt

import (
	"fmt"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
)

// Config is what a trace does not say about itself.
type Config struct {
	// Nanoseconds converts the time stamp counter. If it is nil, steps have no times.
	Nanoseconds func(counter uint64) uint64
	// MTCPeriod is the lowest bit of the crystal clock that MTC packets carry.
	MTCPeriod uint8
	// The counter ticks TSCRatioN/TSCRatioD times for each tick of the crystal, and NominalRatio times for each of the
	// bus.
	TSCRatioN, TSCRatioD, NominalRatio uint64
	// Filtered, if set, reports whether an address lies outside the address filters.
	Filtered func(addr uint64) bool
}

func (c *Config) nanoseconds(counter uint64) uint64 {
	if c.Nanoseconds == nil {
		return 0
	}
	return c.Nanoseconds(counter)
}

// state is what the decoder knows of where control is.
type state uint8

const (
	unknown state = iota // tracing may be on: any address will do
	off
	on
)

// Decoder follows a trace through code.
type Decoder struct {
	config  Config
	machine flow.Machine
	events  eventReader
	path    flow.Path
	// nextTime is events.nextTime, bound once.
	nextTime func() uint64

	// event is the next one, if peeked is set.
	event  event
	peeked bool
	// ahead says that control has yet to reach the newest event, and earlier is the scene of the one before.
	ahead   bool
	earlier flow.Scene
	// bits holds count branches that are yet to be used, oldest highest.
	bits  uint64
	count uint16

	state   state
	addr    uint64
	arch    isa.Arch
	returns flow.ReturnStack
	// unaided counts the blocks since the trace last had a say.
	unaided int
	// leftByBranch says that tracing went off at a near branch, so that it may come back on by a return.
	leftByBranch bool
	// defers says that this CPU holds TIP packets back until a TNT is full, and afterFullTNT that it may just have.
	defers, afterFullTNT bool
}

// maxUnaided is far more direct jumps and calls in a row than code has, unless they form a loop.
const maxUnaided = 4096

// NewDecoder starts at a trace's first PSB.
func NewDecoder(source flow.Source, config Config, machine flow.Machine) *Decoder {
	d := &Decoder{config: config, machine: machine}
	d.events = eventReader{window: flow.NewWindow(source), clock: clock{config: &d.config}, seeking: true, arch: isa.AMD64}
	d.nextTime = d.events.nextTime
	return d
}

// Next implements flow.Decoder.
func (d *Decoder) Next() []flow.Step { return d.path.Fill(d.advance) }

func (d *Decoder) peek() *event {
	if !d.peeked {
		d.events.next(&d.event)
		d.peeked = true
		d.ahead = true
		d.earlier = d.path.Scene
		d.path.Scene = d.machine.Enter(d.event.time, -1)
	}
	return &d.event
}

// agree uses up the next event, whose place the code bore out.
func (d *Decoder) agree() {
	d.peeked = false
	d.ahead = false
	d.unaided = 0
	d.arch = d.event.arch
	d.path.Confirm()
}

// advance takes one event or one block, and returns false at the end of the trace.
func (d *Decoder) advance() bool {
	if d.count > 0 {
		d.walk(nil)
		return true
	}
	switch e := d.peek(); {
	case e.kind == eventEnd:
		return false
	case e.kind >= eventEnable:
		d.happen(e)
	case d.state != on:
		d.seek(e)
	case e.kind == eventBranches:
		d.bits = e.bits
		d.count = e.count
		d.peeked = false
		d.afterFullTNT = e.full
	case e.kind >= eventInterrupt && e.from == d.addr:
		d.arrive(e, nil, 0)
	default:
		d.walk(e)
	}
	return true
}

// happen takes an event that is bound to no instruction.
func (d *Decoder) happen(e *event) {
	d.peeked = false
	switch e.kind {
	case eventEnable:
		// By erratum BDM70, a PSB can give the address before the TIP.PGE does.
		if d.state != on || d.addr != e.to {
			if d.leftByBranch {
				d.returns.PopIf(e.to)
			}
			d.begin(e.to)
		}
		d.arch = e.arch
	case eventIdle:
		d.state = off
		d.path.Note(0, flow.NoteSync, e.value)
		d.path.Confirm()
	case eventNote:
		d.path.Note(d.position(), e.note, e.value)
	default:
		if e.fault != 0 {
			d.path.Fail(d.position(), e.fault, e.cause)
		}
		d.path.Confirm()
		d.forget()
	}
}

func (d *Decoder) position() uint64 {
	if d.state != on {
		return 0
	}
	return d.addr
}

func (d *Decoder) begin(addr uint64) {
	d.path.Confirm()
	d.path.Begin(addr)
	d.state = on
	d.addr = addr
	d.arch = d.event.arch
	d.unaided = 0
	d.leftByBranch = false
}

func (d *Decoder) forget() {
	d.state, d.count = unknown, 0
	d.returns.Clear()
}

// seek takes an event while the decoder is not following, and starts again if it gives an address.
func (d *Decoder) seek(e *event) {
	d.peeked = false
	switch {
	case e.synced:
		d.path.Note(e.from, flow.NoteSync, e.value)
		d.begin(e.from)
	case e.kind == eventDisable || e.kind == eventInterruptDisable:
		d.state = off
	case d.state == off && e.kind != eventPosition:
		d.path.Fail(0, flow.FaultBadPacket, "the trace has branches while tracing is off")
		d.events.resync()
		d.forget()
	case d.state == off:
	case e.kind == eventBranches:
		d.afterFullTNT = e.full
	case e.kind == eventPosition:
		d.begin(e.from)
	case e.kind == eventInterrupt || !d.defers || !d.afterFullTNT:
		// After a deferred TIP, the first branches would be in the TNT that has just gone by.
		d.begin(e.to)
	}
}

// walk runs one block. e is the next event, or nil while branches are left from the last.
func (d *Decoder) walk(e *event) {
	if d.arch == isa.Unknown {
		d.path.Fail(d.addr, flow.FaultUnsupported, "the code of a virtual machine, and 16-bit code, are not decoded")
		d.forget()
		return
	}
	block, err := d.machine.Block(d.arch, d.addr, d.nextTime)
	if err != nil {
		d.path.Fail(d.addr, flow.FaultNoCode, err.Error())
		d.forget()
		return
	}
	if e != nil && e.kind >= eventInterrupt {
		if count, inside := block.Index(e.from); inside {
			d.arrive(e, block, count)
			return
		}
	}
	if e != nil && e.kind == eventDisable && d.disables(e, block) {
		return
	}
	switch class := block.Last.Class; {
	case class == isa.Other || class == isa.Jump || class == isa.Call:
		d.goOn(block)
	case e == nil && (class == isa.CondJump || class == isa.Return):
		d.useBit(block)
	default:
		d.useTarget(block)
	}
}

// goOn runs a block that needs nothing from the trace.
// It came before the next event, so that one's time is not its own.
func (d *Decoder) goOn(block *flow.Block) {
	d.addr = block.End
	if block.Last.Class == isa.Other {
		d.path.Pass(block)
	} else {
		d.addr = block.Last.Target
		d.path.Leave(block, 0, d.addr)
		d.pushReturn(block)
	}
	if d.ahead {
		d.path.Last().Scene = d.earlier
	}
	d.unaided++
	if d.unaided > maxUnaided {
		d.giveUp(d.addr, flow.FaultEndlessLoop, "the code loops for ever, but the trace goes on")
	}
}

// pushReturn leaves out a call to the next instruction, as the CPU does.
func (d *Decoder) pushReturn(block *flow.Block) {
	if block.Last.Class.IsCall() && block.Last.Target != block.End {
		d.returns.Push(block.End)
	}
}

func (d *Decoder) useBit(block *flow.Block) {
	d.count--
	d.unaided = 0
	d.ahead = false
	switch taken := d.bits>>d.count&1 != 0; {
	case block.Last.Class == isa.CondJump && taken:
		d.addr = block.Last.Target
		d.path.Leave(block, 0, d.addr)
	case block.Last.Class == isa.CondJump:
		d.addr = block.End
		d.path.Pass(block)
	case !taken:
		d.mismatch(block)
	default:
		to, known := d.returns.Pop()
		d.path.Leave(block, 0, to)
		d.addr = to
		if !known {
			d.path.Fail(block.Addr(block.Len()-1), flow.FaultLost, "a return goes back to a call that was not decoded")
			d.forget()
		}
	}
}

// useTarget takes the TIP for a branch. Branches may be left over, if the CPU deferred the TIP.
func (d *Decoder) useTarget(block *flow.Block) {
	e := d.peek()
	for ; e.kind == eventNote; e = d.peek() {
		d.happen(e)
	}
	switch {
	case e.kind >= eventOverflow:
		d.count = 0
	case e.kind != eventTarget || block.Last.Class == isa.CondJump:
		d.mismatch(block)
	default:
		d.path.Leave(block, 0, e.to)
		d.pushReturn(block)
		if block.Last.Class == isa.Return {
			d.returns.Pop()
		}
		d.addr, d.defers = e.to, d.defers || d.count > 0
		d.agree()
	}
}

// disables ends tracing with a block, if a TIP.PGD can belong to its last instruction.
func (d *Decoder) disables(e *event, block *flow.Block) bool {
	last, also := block.Last, flow.Taken|flow.End
	switch last.Class {
	case isa.Other:
		if !block.LoadsCR3 || e.hasTo {
			return false
		}
	case isa.Jump, isa.Call:
		// By erratum SKL014, a direct branch out of the filter can lack its target.
		if e.hasTo && e.to != last.Target || !e.hasTo && (d.config.Filtered == nil || !d.config.Filtered(last.Target)) {
			return false
		}
	case isa.CondJump:
		if e.hasTo && e.to != last.Target && e.to != block.End {
			return false
		}
	case isa.Return:
		d.returns.PopIf(e.to)
	}
	d.path.Leave(block, also, e.to)
	d.pushReturn(block)
	d.state, d.leftByBranch = off, last.Class != isa.Other && last.Class <= isa.Return
	d.agree()
	return true
}

// arrive takes an event that is bound to the address after count instructions of a block.
func (d *Decoder) arrive(e *event, block *flow.Block, count int) {
	branch := flow.HardwareInterrupt
	if e.aborted {
		branch = flow.Taken | flow.Async | flow.Abort
	} else if !e.hasTo {
		branch = flow.Taken | flow.Async
	}
	d.addr = e.to
	switch e.kind {
	case eventInterrupt:
		d.path.Run(block, count, branch, e.from, e.to)
	case eventInterruptDisable:
		d.path.Run(block, count, branch|flow.End, e.from, e.to)
		d.state = off
	default:
		d.addr = e.from
		if count > 0 {
			d.path.Run(block, count, 0, 0, 0)
		}
		if e.synced {
			d.path.Note(e.from, flow.NoteSync, e.value)
		}
	}
	d.agree()
}

func (d *Decoder) mismatch(block *flow.Block) {
	const cause = "the trace does not match the code, which has this %v: one is damaged, or the code was changed"
	d.giveUp(block.Addr(block.Len()-1), flow.FaultMismatch, fmt.Sprintf(cause, block.Last.Class))
}

// giveUp waits for the next PSB, because after damage even the addresses in packets may be wrong.
func (d *Decoder) giveUp(addr uint64, fault flow.Fault, cause string) {
	d.path.Fail(addr, fault, cause)
	d.forget()
	if e := &d.event; !d.peeked || !e.synced && e.kind != eventIdle && e.kind < eventGap {
		d.peeked = false
		d.events.resync()
	}
}
