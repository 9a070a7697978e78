package coresight

import (
	"fmt"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
)

// state is what the decoder knows of where control is.
type state uint8

const (
	// lost waits for any address, and passes over what comes before.
	lost state = iota
	following
	// awaitingTarget follows an indirect branch, and awaitingHandler an exception.
	awaitingTarget
	awaitingHandler
)

// Decoder follows one trace unit's packets through code.
type Decoder struct {
	config   Config
	machine  flow.Machine
	elements elementReader
	path     flow.Path
	// nextTime is elements.nextTime, bound once.
	nextTime func() uint64

	state   state
	addr    uint64
	tid     int32
	is32    bool
	returns flow.ReturnStack
	// link is the return address of an indirect call. It is pushed after the call's own target was looked for in the
	// stack.
	link uint64
	// justSynced says that nothing has run since a TraceInfo.
	justSynced bool
}

// NewDecoder starts at a trace's first Async. The source gives the unit's own bytes, without frames.
func NewDecoder(source flow.Source, config Config, machine flow.Machine) *Decoder {
	d := &Decoder{config: config, machine: machine, tid: -1}
	d.elements = elementReader{window: flow.NewWindow(source), parser: Parser{Config: &d.config}, seeking: true}
	d.nextTime = d.elements.nextTime
	return d
}

// Next implements flow.Decoder.
func (d *Decoder) Next() []flow.Step { return d.path.Fill(d.advance) }

// advance takes one element, and returns false at the end of the trace.
func (d *Decoder) advance() bool {
	e := d.elements.read()
	if e.kind == elementContext {
		d.is32 = !e.context.Is64
		if d.config.threadOf(e.context) >= 0 {
			d.tid = d.config.threadOf(e.context)
		}
		return true
	}
	d.path.Scene = d.machine.Enter(e.time, d.tid)
	switch e.kind {
	case elementAtom:
		if block := d.nextBranch(); block != nil {
			d.branch(block, e.taken)
		}
	case elementSource:
		d.runTo(e.addr)
	case elementException:
		d.raise(e)
	case elementAddress:
		d.arrive(e.addr)
	case elementUntraced:
		d.path.Fail(d.addr, flow.FaultUnsupported, e.cause)
		d.stop()
	case elementSync:
		d.returns.Clear()
		d.justSynced, d.link = true, 0
	default:
		if e.fault != 0 {
			d.path.Fail(d.position(), e.fault, e.cause)
		}
		d.stop()
	}
	return e.kind != elementEnd
}

func (d *Decoder) position() uint64 {
	if d.state != following {
		return 0
	}
	return d.addr
}

// stop marks the last branch as the end of tracing.
func (d *Decoder) stop() {
	if last := d.path.Last(); last != nil && last.Note == nil && last.Branch&flow.Begin == 0 && d.state != lost {
		last.Branch |= flow.Taken | flow.End
		if last.From == 0 && last.Count > 0 {
			last.From = last.Block.Addr(int(last.Count) - 1)
		}
	}
	d.path.Confirm()
	d.returns.Clear()
	d.state, d.link = lost, 0
}

// arrive takes an address at which execution goes on.
func (d *Decoder) arrive(addr uint64) {
	switch {
	case d.state == awaitingTarget || d.state == awaitingHandler:
		d.land(addr)
	case d.state == following && d.addr == addr:
	default:
		// Some trace units start again with no TraceOn after their first TraceInfo.
		if d.state == following && !d.justSynced {
			const cause = "the trace goes on at %#x, where the code does not lead: one is damaged, or the code was changed"
			d.path.Fail(d.addr, flow.FaultMismatch, fmt.Sprintf(cause, addr))
		}
		d.stop()
		d.path.Begin(addr)
		d.state, d.addr = following, addr
	}
	d.path.ConfirmEarlier()
}

// land completes the last branch.
func (d *Decoder) land(addr uint64) {
	if last := d.path.Last(); last != nil {
		last.To = addr
	}
	if d.link != 0 {
		d.returns.Push(d.link)
	}
	d.state = following
	d.addr = addr
	d.link = 0
}

// resume reports whether the address of the next instruction is known. Where none has come, the return stack has it.
func (d *Decoder) resume() bool {
	d.justSynced = false
	switch {
	case d.state == awaitingTarget && d.config.returnStack():
		if addr, known := d.returns.Pop(); known {
			d.land(addr)
		} else {
			d.path.Fail(0, flow.FaultLost, "a return goes back to a call that was not decoded")
			d.stop()
		}
	case d.state == awaitingTarget:
		d.mismatch(d.addr, "gives no target for an indirect branch")
	case d.state == awaitingHandler:
		d.stop()
	}
	return d.state == following
}

func (d *Decoder) mismatch(addr uint64, how string) {
	d.path.Fail(addr, flow.FaultMismatch, "the trace "+how+": one of trace and code is damaged, or the code was changed")
	d.stop()
	d.elements.abandon()
}

func (d *Decoder) block() *flow.Block {
	if d.is32 {
		d.path.Fail(d.addr, flow.FaultUnsupported, "32-bit Arm code is not decoded")
		d.stop()
		return nil
	}
	block, err := d.machine.Block(isa.ARM64, d.addr, d.nextTime)
	if err != nil {
		d.path.Fail(d.addr, flow.FaultNoCode, err.Error())
		d.stop()
		return nil
	}
	return block
}

// hasAtom reports whether the trace says what a block's last instruction did.
func (d *Decoder) hasAtom(block *flow.Block) bool {
	class := block.Last.Class
	return class != isa.Other && class != isa.FarCall && (class != isa.Wait || d.config.waitsAreBranches())
}

// nextBranch runs up to the next block that has an atom, and returns it, or nil if the way is lost.
func (d *Decoder) nextBranch() *flow.Block {
	if !d.resume() {
		return nil
	}
	for {
		block := d.block()
		if block == nil || d.hasAtom(block) {
			return block
		} else if block.Last.Class == isa.FarCall {
			d.mismatch(block.Addr(block.Len()-1), "has no exception where the code makes one")
			return nil
		}
		d.path.Pass(block)
		d.addr = block.End
	}
}

func (d *Decoder) branch(block *flow.Block, taken bool) {
	switch class := block.Last.Class; {
	case class == isa.Barrier || class == isa.Wait || class == isa.CondJump && !taken:
		d.path.Pass(block)
		d.addr = block.End
	case !taken:
		d.mismatch(block.Addr(block.Len()-1), "says that a "+class.String()+" was not taken")
	case class.IsDirect():
		d.path.Leave(block, 0, block.Last.Target)
		d.addr = block.Last.Target
		if class.IsCall() {
			d.returns.Push(block.End)
		}
	default:
		d.path.Leave(block, 0, 0)
		d.state = awaitingTarget
		d.addr = block.Addr(block.Len() - 1)
		if class.IsCall() {
			d.link = block.End
		}
	}
}

// runTo takes the address of a branch that was taken, after any number that were not.
func (d *Decoder) runTo(source uint64) {
	for block := d.nextBranch(); block != nil; block = d.nextBranch() {
		last := block.Addr(block.Len() - 1)
		if last > source {
			d.mismatch(last, fmt.Sprintf("has a branch at %#x, and the code has none", source))
			return
		}
		d.branch(block, last == source)
		if last == source {
			return
		}
	}
}

// raise runs up to the address to which an exception will return.
func (d *Decoder) raise(e *element) {
	switch {
	case !e.hasAddr:
		d.stop()
		return
	case e.atTarget, d.state == awaitingHandler, d.state == awaitingTarget && !d.config.returnStack():
		d.arrive(e.addr)
	}
	if !d.resume() {
		return
	}
	branch := flow.HardwareInterrupt
	for d.addr != e.addr {
		block := d.block()
		if block == nil {
			return
		}
		if count, inside := block.Index(e.addr); inside {
			d.path.Run(block, count, 0, 0, 0)
			break
		}
		if d.hasAtom(block) {
			d.mismatch(block.Addr(block.Len()-1), fmt.Sprintf("has an exception at %#x, beyond a branch", e.addr))
			return
		}
		d.addr = block.End
		if d.addr == e.addr && block.Last.Class == isa.FarCall {
			d.path.Leave(block, 0, 0)
			branch = 0
		} else {
			d.path.Pass(block)
		}
	}
	if branch != 0 {
		d.path.Run(nil, 0, branch, e.addr, 0)
	}
	d.path.ConfirmEarlier()
	d.state = awaitingHandler
}
