package tracetest

import (
	"math/rand/v2"

	"hotbee/internal/format/intelpt"
	"hotbee/internal/format/isa"
)

// IntelPT is a CPU that writes Intel PT.
type IntelPT struct {
	Tracing
	// LongTNT packs up to 47 branches in a packet, DeferTIPs holds targets back until a TNT is full, and Cycles adds
	// CYC packets.
	LongTNT, DeferTIPs, Cycles bool

	out      intelpt.Encoder
	branches intelpt.Packet
	deferred []uint64
	returns  []uint64
	on       bool
}

// outside is where interrupts and the end of a run go.
const outside = 0xffffffff81000000

// Trace returns the packets for a run, and the addresses that they tell of.
func (c IntelPT) Trace(random *rand.Rand, ran []Instruction) (trace []byte, traced []uint64) {
	c.sync(0)
	for i := 0; i < len(ran); i++ {
		inst := ran[i]
		if c.Counter != 0 {
			c.Counter++
		}
		if c.hides(inst.Addr) {
			continue
		}
		switch {
		case !c.on:
		case chance(random, c.Syncs):
			c.sync(inst.Addr)
		case chance(random, c.Interrupts):
			c.address(intelpt.FUP, inst.Addr)
			c.address(intelpt.PGD, outside)
			c.on = false
		case ran[i-1].Class == isa.IndirectJump && i+40 < len(ran) &&
			!c.hides(ran[i+20].Addr) && chance(random, c.Overflows):
			c.flush()
			i += 20
			inst = ran[i]
			c.returns = nil
			c.out.Put(intelpt.Packet{Kind: intelpt.OVF})
			c.address(intelpt.FUP, inst.Addr)
		}
		if !c.on {
			c.out.Put(intelpt.Packet{Kind: intelpt.ModeExec, Value: intelpt.Mode64})
			c.address(intelpt.PGE, inst.Addr)
			c.on = true
		}
		traced = append(traced, inst.Addr)
		if i == len(ran)-1 {
			c.address(intelpt.PGD, outside)
		} else {
			c.execute(inst)
		}
	}
	return c.out.Data, traced
}

func (c *IntelPT) execute(inst Instruction) {
	var expected uint64
	if inst.Class == isa.Return && len(c.returns) > 0 {
		expected, c.returns = c.returns[len(c.returns)-1], c.returns[:len(c.returns)-1]
	} else if inst.Class.IsCall() && !c.hides(inst.Next) {
		c.returns = append(c.returns, inst.End)
	}
	switch {
	case c.hides(inst.Next):
		c.address(intelpt.PGD, inst.Next)
		c.on = false
	case inst.Class == isa.CondJump:
		c.branch(inst.Taken)
	case inst.Class == isa.Return && c.CompressReturns && expected == inst.Next:
		c.branch(true)
	case inst.Class == isa.Other || inst.Class.IsDirect():
	case c.DeferTIPs && inst.Class != isa.Return && c.branches.Extra > 0:
		c.deferred = append(c.deferred, inst.Next)
	default:
		c.address(intelpt.TIP, inst.Next)
	}
}

func (c *IntelPT) branch(taken bool) {
	c.branches.Value <<= 1
	c.branches.Extra++
	if taken {
		c.branches.Value++
	}
	if c.branches.Extra == 47 || c.branches.Extra == 6 && !c.LongTNT {
		c.flush()
	}
}

func (c *IntelPT) flush() {
	if c.Cycles && c.branches.Extra > 0 {
		c.out.Put(intelpt.Packet{Kind: intelpt.CYC, Value: uint64(c.branches.Extra)})
	}
	c.branches.Kind = intelpt.TNT
	if c.branches.Extra > 6 {
		c.branches.Kind = intelpt.LongTNT
	}
	if c.branches.Extra > 0 {
		c.out.Put(c.branches)
	}
	for _, addr := range c.deferred {
		c.out.Address(intelpt.TIP, addr)
	}
	c.branches, c.deferred = intelpt.Packet{}, nil
}

func (c *IntelPT) address(kind intelpt.Kind, addr uint64) {
	c.flush()
	c.out.Address(kind, addr)
}

func (c *IntelPT) sync(addr uint64) {
	c.flush()
	c.out.Put(intelpt.Packet{Kind: intelpt.PSB})
	if c.Counter != 0 {
		c.out.Put(intelpt.Packet{Kind: intelpt.TSC, Value: c.Counter})
	}
	c.returns = nil
	if c.on {
		c.out.Put(intelpt.Packet{Kind: intelpt.ModeExec, Value: intelpt.Mode64})
		c.out.Address(intelpt.FUP, addr)
	}
	c.out.Put(intelpt.Packet{Kind: intelpt.PSBEnd})
}
