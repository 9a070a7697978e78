package tracetest

import (
	"math/rand/v2"

	"hotbee/internal/format/coresight"
	"hotbee/internal/format/isa"
)

// CoreSight is a CPU with an ETMv4 or an ETE.
type CoreSight struct {
	Tracing
	Tid int32
	// ETE gives some taken branches by their source address.
	// Speculates adds elements that are cancelled, and atoms that are corrected.
	ETE, Speculates bool

	random  *rand.Rand
	out     *coresight.Encoder
	atoms   []bool
	returns []uint64
	on      bool
}

// Config has the unit's registers.
func (c CoreSight) Config() coresight.Config {
	const (
		contextIDs  = 1 << 6
		timestamps  = 1 << 11
		returnStack = 1 << 12
	)
	config := coresight.Config{ConfigR: contextIDs, IDR0: 0x28000ea1, IDR2: 0x488, ETE: c.ETE}
	if c.Counter != 0 {
		config.ConfigR |= timestamps
	}
	if c.CompressReturns {
		config.ConfigR |= returnStack
	}
	if c.Speculates {
		config.IDR8 = 64
	}
	return config
}

// Trace returns the packets for a run, without frames, and the addresses that they tell of.
func (c CoreSight) Trace(random *rand.Rand, ran []Instruction) (trace []byte, traced []uint64) {
	c.random, c.out = random, coresight.NewEncoder(c.Config())
	c.out.Sync()
	for i := 0; i < len(ran); i++ {
		inst := ran[i]
		if c.Counter != 0 {
			c.Counter++
		}
		if c.hides(inst.Addr) {
			c.on = false
			continue
		}
		switch afterBranch := i > 0 && ran[i-1].Class != isa.Other; {
		case !c.on:
		case afterBranch && chance(random, c.Syncs):
			c.flush()
			c.out.Sync()
			c.start(inst.Addr)
		case chance(random, c.Interrupts):
			c.flush()
			c.out.Exception(coresight.ExceptionIRQ, inst.Addr, false)
			c.commit(1)
			c.on = false
		case afterBranch && i+40 < len(ran) && !c.hides(ran[i+20].Addr) && chance(random, c.Overflows):
			c.flush()
			c.out.Bare(coresight.Overflow)
			c.out.Sync()
			i += 20
			inst = ran[i]
			c.on = false
		}
		if !c.on {
			c.flush()
			c.out.Bare(coresight.TraceOn)
			c.start(inst.Addr)
		}
		traced = append(traced, inst.Addr)
		c.execute(inst)
	}
	c.flush()
	return c.out.Data, traced
}

func (c *CoreSight) start(addr uint64) {
	c.out.AddressContext(addr, uint8(addr>>63), c.Tid)
	if c.Counter != 0 {
		c.out.Timestamp(c.Counter)
	}
	c.on, c.returns = true, nil
}

func (c *CoreSight) execute(inst Instruction) {
	switch {
	case inst.Class == isa.Other:
		return
	case c.ETE && inst.Taken && chance(c.random, 4):
		// The branches that were not taken since the last element go without saying.
		for len(c.atoms) > 0 && !c.atoms[len(c.atoms)-1] {
			c.atoms = c.atoms[:len(c.atoms)-1]
		}
		c.flush()
		c.out.Address(coresight.SourceAddress, inst.Addr)
		c.commit(1)
	case c.Speculates && inst.Class == isa.CondJump && chance(c.random, 4):
		c.flush()
		c.out.Atoms(!inst.Taken, true, false)
		c.out.Address(coresight.Address, outside)
		c.out.Cancel(2, true)
		c.commit(1)
	default:
		c.atoms = append(c.atoms, inst.Taken)
		if len(c.atoms) == 48 {
			c.flush()
		}
	}
	last := len(c.returns) - 1
	if c.CompressReturns && inst.Class == isa.Return && last >= 0 && c.returns[last] == inst.Next {
		c.returns = c.returns[:last]
	} else if !inst.Class.IsDirect() {
		c.flush()
		c.out.Address(coresight.Address, inst.Next)
	}
	if inst.Class.IsCall() {
		c.returns = append(c.returns, inst.End)
	}
}

func (c *CoreSight) flush() {
	c.out.Atoms(c.atoms...)
	c.commit(len(c.atoms))
	c.atoms = nil
}

func (c *CoreSight) commit(count int) {
	if c.Speculates && count > 0 {
		c.out.Commit(uint32(count))
	}
}
