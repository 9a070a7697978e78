package replay

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// Block is a basic block that a trace ran through, with the meaning of each of its instructions.
type Block struct {
	*flow.Block
	Frames []Frame
}

// blockKey tells blocks apart by where their bytes came from.
type blockKey struct {
	source     sourceID
	addr, bias uint64
	arch       isa.Arch
	// poked is the moment of the last change to the bytes.
	poked timeline.Moment
}

// cachedBlock is what a process found at an address during a span of moments.
type cachedBlock struct {
	addr         uint64
	since, until timeline.Moment
	pid          int32
	arch         isa.Arch
	kernel       bool
	block        *flow.Block
	err          error
}

// errNothingMapped is the failure that a later moment may mend.
var errNothingMapped = errors.New("no code: the recording knows of nothing at this address")

// Block implements flow.Machine.
func (s *traceStream) Block(arch isa.Arch, addr uint64, nextTime func() uint64) (*flow.Block, error) {
	c, at := &s.cache[(addr^addr>>8)%uint64(len(s.cache))], s.scene.Moment
	if c.addr == addr && at-c.since < c.until-c.since && c.arch == arch && (c.kernel || c.pid == s.scene.Pid) {
		return c.block, c.err
	}
	*c = s.blockAt(arch, addr, &s.scene, at)
	found := *c
	if s.estimated && found.since > s.piece.earliest {
		before := s.blockAt(arch, addr, &s.scene, found.since-1)
		if errors.Is(found.err, errNothingMapped) {
			found = before
		} else if found.block != nil && before.block != nil && s.differ(found.block, before.block) {
			s.warn(fmt.Sprintf("the trace has no times of its own, and %s took the place of other code while a part of it was written; "+
				"that part was decoded with the newer code", s.blocks[found.block.ID].Frames[0].Function.Name))
		}
	}
	if errors.Is(found.err, errNothingMapped) && c.until != timeline.Forever && (s.estimated || c.until <= cmp.Or(nextTime(), s.piece.latest)) {
		found = s.blockAt(arch, addr, &s.scene, c.until)
	}
	if found.block != c.block || c.until != timeline.Forever && c.block == nil {
		c.block, c.err, c.since, c.until = found.block, found.err, at, at+1
	}
	return c.block, c.err
}

func (t *tracer) differ(a, b *flow.Block) bool {
	return t.blocks[a.ID].Frames[0].Function != t.blocks[b.ID].Frames[0].Function
}

func (t *tracer) modeOf(addr uint64) perfdata.Misc {
	// Only a 32-bit kernel lies in the lower half.
	if int64(addr) < 0 || t.r.kernel.refAddr != 0 && t.r.kernel.refAddr < 1<<32 && addr >= t.r.kernel.refAddr {
		return perfdata.ModeKernel
	}
	return perfdata.ModeUser
}

// blockAt finds the block at an address in a scene's process at a moment.
func (t *tracer) blockAt(arch isa.Arch, addr uint64, scene *flow.Scene, at timeline.Moment) cachedBlock {
	task, mode := t.enter(scene.Pid, scene.Tid, at), t.modeOf(addr)
	w := *t.window(mode, addr)
	c := cachedBlock{addr: addr, since: w.Since, until: w.Until, pid: scene.Pid, arch: arch, kernel: mode == perfdata.ModeKernel}
	key := blockKey{source: w.source, addr: addr, bias: w.bias, arch: arch}
	var pokes []overlay
	if c.kernel {
		pokes, key.poked = t.pokesAt(addr, at, &c)
	} else {
		c.since, c.until = max(c.since, task.Same.Since), min(c.until, task.Same.Until)
	}
	if c.block = t.known[key]; c.block != nil {
		return c
	}
	var code []byte
	if c.kernel {
		code, c.err = t.kernelCode(addr, &w, pokes)
	} else {
		code, c.err = t.userCode(addr, &w)
	}
	if c.err == nil {
		if c.block, c.err = flow.NewBlock(arch, code, addr); c.err != nil {
			c.err = fmt.Errorf("no code: %w", c.err)
		}
	}
	if c.err != nil {
		return c
	}
	block := &Block{c.block, make([]Frame, c.block.Len())}
	for i := range block.Frames {
		block.Frames[i] = t.frame(mode, block.Addr(i))
	}
	c.block.ID, t.blocks, t.known[key] = len(t.blocks), append(t.blocks, block), c.block
	return c
}

func (t *tracer) userCode(addr uint64, w *window) ([]byte, error) {
	if w.source == unmappedUser {
		return nil, errNothingMapped
	}
	file := t.r.symbols.files[w.source-t.r.fileSource(0)]
	if file.JIT {
		return nil, errors.New("no code: it was made at run time, in anonymous memory")
	}
	binary, err := file.binary()
	if err != nil {
		return nil, fmt.Errorf("no code for %s (--symfs names a folder to look in): %w", path.Base(file.Path), err)
	}
	offset := addr + w.bias
	if offset >= binary.Size() {
		return nil, fmt.Errorf("no code: the address lies beyond the end of %s", binary.Path())
	}
	return binary.Code(offset, min(flow.MaxBlockSize, binary.Size()-offset))
}

// overlay is bytes that TEXT_POKE records give for an address.
type overlay struct {
	addr uint64
	code []byte
}

// pokesAt finds the changes to the code from an address on, and the moment of the last. It narrows c to the span in which they hold.
// Where the first change is still to come, its old bytes count: a copy of the kernel's text is made when a recording ends.
func (t *tracer) pokesAt(addr uint64, at timeline.Moment, c *cachedBlock) (overlays []overlay, last timeline.Moment) {
	// What was poked into other code that once lay here does not count.
	born, dies := c.since, c.until
	for next := addr; next-addr < flow.MaxBlockSize; {
		poke, found, same := t.index.pokes.At(next, at)
		var code []byte
		if found && poke.at >= born {
			code, last, c.since = poke.New, max(last, poke.at+1), max(c.since, poke.at)
		} else if same.Until < dies {
			poke, _, _ = t.index.pokes.At(next, same.Until)
			code = poke.Old
		}
		if c.until = min(c.until, same.Until); len(code) > 0 && next-poke.Addr < uint64(len(code)) {
			overlays = append(overlays, overlay{next, code[next-poke.Addr : min(uint64(len(code)), same.End-poke.Addr)]})
		}
		if same.End <= next {
			break
		}
		next = same.End
	}
	return overlays, last
}

func (t *tracer) kernelCode(addr uint64, w *window, pokes []overlay) ([]byte, error) {
	var in *region
	size := uint64(flow.MaxBlockSize)
	if w.source != unmappedKernel {
		in = t.r.kernel.regions[w.source-firstRegion]
		size = min(size, in.end-addr)
	}
	code, err := t.unpokedCode(addr, size, in, w)
	for _, poke := range pokes {
		if at := poke.addr - addr; at <= uint64(len(code)) {
			code = append(code[:at:at], append(poke.code[:len(poke.code):len(poke.code)], code[min(len(code), int(at)+len(poke.code)):]...)...)
		}
	}
	if len(code) == 0 {
		return nil, err
	}
	return code[:min(size, uint64(len(code)))], nil
}

func (t *tracer) unpokedCode(addr, size uint64, in *region, w *window) ([]byte, error) {
	if in != nil && in.program != nil && in.program.Code != nil {
		if f := in.program.Code.Funcs[in.subprogram]; addr-f.Addr < uint64(len(f.JIT)) {
			return f.JIT[addr-f.Addr:], nil
		}
	}
	// A copy of the kernel's text has only what was there at the end.
	if w.Until == timeline.Forever {
		if code := t.text.read(addr, size, in == nil || in.layer == layerImage); len(code) > 0 {
			return code, nil
		}
	}
	switch {
	case in != nil && in.program != nil:
		return nil, fmt.Errorf("no code: that of the BPF program %s is not in the recording", in.program.Name)
	case in == nil && (w.Since != 0 || w.Until != timeline.Forever):
		return nil, errNothingMapped
	case t.text.problem != nil:
		return nil, fmt.Errorf("no code for the kernel: %w", t.text.problem)
	case in == nil:
		return nil, errNothingMapped
	}
	return nil, fmt.Errorf("no code: the copy of the kernel's text lacks this part of %s", cmp.Or(in.name, in.symbol))
}
