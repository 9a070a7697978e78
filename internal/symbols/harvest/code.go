package harvest

import (
	"bytes"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/isa"
)

// CodeReader copies a function out of the running kernel, or returns nil.
type CodeReader func(annex.Symbol) []byte

// maxFunctionSize is several times that of the kernel's largest function.
const maxFunctionSize = 256 << 10

// KeepCode has the recording carry the code of each kernel function that is in a sample or its stack.
func (h *Harvester) KeepCode(read CodeReader) { h.readCode = read }

func (h *Harvester) observeKernel(addr uint64) {
	if isSampled := h.kernelSeen[addr]; isSampled {
		return
	}
	h.KeepKernel(addr)
	h.kernelSeen[addr] = true
	if h.readCode != nil {
		h.codePending = append(h.codePending, addr)
	}
}

// collectCode returns the code that the file lacks, and asks for the names of all that this code branches to.
func (h *Harvester) collectCode() (functions []annex.Code) {
	for _, addr := range h.codePending {
		symbol, found := h.lookup(addr)
		if !found || h.codeKept[symbol] || symbol.Size > maxFunctionSize {
			continue
		}
		h.codeKept[symbol] = true
		code, targets := outline(h.readCode(symbol), symbol)
		if len(code) > 0 {
			functions = append(functions, annex.Code{Start: symbol.Start, Name: symbol.Name, Bytes: code})
			h.KeepKernel(targets...)
		}
	}
	h.codePending = h.codePending[:0]
	return functions
}

// The fillers of the rest of a page.
var (
	zeros       = make([]byte, 16)
	breakpoints = bytes.Repeat([]byte{0xcc}, 16)
)

// outline cuts a function where its code ends, and lists its branches to others. kallsyms has no sizes, so
// a module's last function seems to reach into memory that may hold data.
func outline(code []byte, symbol annex.Symbol) (kept []byte, targets []uint64) {
	for addr, inst := range isa.Host().Walk(code, symbol.Start) {
		rest := code[addr-symbol.Start:]
		if bytes.HasPrefix(rest, zeros) || symbol.Module != "" && bytes.HasPrefix(rest, breakpoints) {
			break
		}
		kept = code[:len(kept)+int(inst.Len)]
		if inst.Target != 0 && inst.Target-symbol.Start >= symbol.Size {
			targets = append(targets, inst.Target)
		}
	}
	return kept, targets
}
