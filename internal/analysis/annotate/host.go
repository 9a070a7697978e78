package annotate

import (
	"slices"
	"sort"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

// host is a function that has a symbol, cut into blocks.
type host struct {
	// Function describes it, and has no lines.
	Function
	// key is its name in a breakdown.
	key string
	// isNamed says that all of it is wanted. Otherwise only an inlined function in it may be.
	isNamed bool
}

// focus says which code of a program, or of some user functions, is wanted.
type focus struct {
	whole       bool
	subprograms []int
	// inlined names a function whose inlined copies are wanted, wherever they are.
	inlined string
}

func (f focus) isEmpty() bool { return !f.whole && len(f.subprograms) == 0 && f.inlined == "" }

// depth returns how many of the functions around an instruction are wanted, from the innermost out.
func (h *host) depth(on focus, inlined []profile.InlinedCall) int {
	if h.isNamed {
		return len(inlined) + 1
	}
	for i, call := range slices.Backward(inlined) {
		if call.Name == on.inlined {
			return i + 1
		}
	}
	return 0
}

func (h *host) addBlock(source profile.SourceLine, inlined []profile.InlinedCall, addr, end uint64) {
	h.HasSource = h.HasSource || source.Line != 0
	h.Blocks = append(h.Blocks, &Block{source: source, Inlined: inlined, Addr: addr, End: end})
}

func (a Annotator) addNative(h *host, arch isa.Arch, code []isa.Line) {
	for _, instruction := range code {
		if a.options.Intel {
			instruction.Text = arch.InIntelSyntax(&instruction)
		}
		if block := blockAt(h.Blocks, instruction.Addr); block != nil {
			block.Native = append(block.Native, Native{Line: instruction, Offset: instruction.Addr - h.Addr})
		}
	}
}

// blockOf finds a location in any load or mapping of the function.
func (h *host) blockOf(location *profile.Location) (block *Block, sums []*cost.Sum) {
	addr := h.Addr + location.Addr - location.Function.Start
	block = blockAt(h.Blocks, addr)
	if block == nil {
		return nil, nil
	}
	sums = append(sums, &block.Cost)
	if native := block.nativeAt(addr); native != nil {
		sums = append(sums, &native.Cost)
	}
	return block, sums
}

// lineAt returns a line that nobody sees if the address is in no listing.
func (h *host) lineAt(addr uint64) *Line {
	if block := blockAt(h.Blocks, addr); block != nil && block.Line != nil {
		return block.Line
	}
	return &Line{}
}

func blockAt(blocks []*Block, addr uint64) *Block {
	i := sort.Search(len(blocks), func(i int) bool { return blocks[i].End > addr })
	if i == len(blocks) || addr < blocks[i].Addr {
		return nil
	}
	return blocks[i]
}

func (b *Block) nativeAt(addr uint64) *Native {
	after := sort.Search(len(b.Native), func(i int) bool { return b.Native[i].Addr > addr })
	if after == 0 {
		return nil
	}
	return &b.Native[after-1]
}
