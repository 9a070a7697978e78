package story

import (
	"bytes"
	"encoding/binary"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit/bpftest"
)

// Code is one load of a BPF program that may have subprograms.
type Code struct {
	ID    uint32
	Addr  uint64
	Funcs []bpftest.Func
	// Inlined has the calls around the lines that were inlined, by each line's text.
	// If it is nil, the recording knows nothing of the object file.
	Inlined map[string][]annex.InlinedCall
}

// At returns the address of the first line with a text.
func (c *Code) At(text string) uint64 {
	for i, function := range c.Funcs {
		addr := c.Addr + uint64(i)*bpftest.FuncSpacing
		for _, line := range function.Lines {
			if line.Text == text {
				return addr
			}
			addr += uint64(len(line.Native))
		}
	}
	panic("story: no line " + text)
}

// LoadCode announces a load and keeps all that is known of it. Loads of the same functions have the same tag.
func (s *Story) LoadCode(c *Code, pid int32, time uint64) {
	raw, types := bpftest.Build(binary.LittleEndian, c.ID, c.Addr, c.Funcs...)
	s.Add(&perfdata.BPFEvent{Origin: At(pid, time), Kind: perfdata.BPFLoad, ID: c.ID})
	s.Annex(&annex.BTF{ID: c.ID, Data: types.Data})
	s.Annex(raw)
	if c.Inlined == nil {
		return
	}
	source := &annex.Source{ProgramID: c.ID}
	var insn uint32
	for _, function := range c.Funcs {
		for _, line := range function.Lines {
			if calls := c.Inlined[line.Text]; len(calls) > 0 {
				source.Lines = append(source.Lines, annex.InlinedAt{Insn: insn, Calls: calls})
			}
			insn++
		}
	}
	s.Annex(source)
}

// UnloadCode announces the end of a load.
func (s *Story) UnloadCode(c *Code, pid int32, time uint64) {
	s.Add(&perfdata.BPFEvent{Origin: At(pid, time), Kind: perfdata.BPFUnload, ID: c.ID})
}

// KeepKernelCode has the recording hold the code of a function that Kernel makes up. It is all nop but for a last ret.
func (s *Story) KeepKernelCode(name string) {
	start := s.Kernel(name) - kernelFunctionSize/2
	code := append(bytes.Repeat([]byte{0x90}, kernelFunctionSize-1), 0xc3)
	s.Annex(&annex.Symbols{Path: annex.KernelPath, Code: []annex.Code{{Start: start, Name: name, Bytes: code}}})
}
