package hwtrace

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/resolve"
	"hotbee/internal/symbols/kernelspace"
	"hotbee/internal/symbols/names"
	"hotbee/internal/symbols/timeline"
)

// Block is a basic block that a trace ran through, with the meaning of each of its instructions.
type Block struct {
	*flow.Block
	Frames []resolve.Frame
}

// blockKey tells blocks apart by where their bytes came from.
type blockKey struct {
	region     *kernelspace.Region
	file       *names.File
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
func (s *stream) Block(arch isa.Arch, addr uint64, nextTime func() uint64) (*flow.Block, error) {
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
		} else if found.block != nil && before.block != nil && s.functionOf(found.block) != s.functionOf(before.block) {
			s.warn(profile.Notice{Kind: profile.TraceCodeReplaced, Names: []string{s.functionOf(found.block).Name}})
		}
	}
	mappedLater := errors.Is(found.err, errNothingMapped) && c.until != timeline.Forever
	if mappedLater && (s.estimated || c.until <= cmp.Or(nextTime(), s.piece.latest)) {
		found = s.blockAt(arch, addr, &s.scene, c.until)
	}
	if found.block != c.block || c.until != timeline.Forever && c.block == nil {
		c.block, c.err = found.block, found.err
		c.since, c.until = at, at+1
	}
	return c.block, c.err
}

func (t *Tracer) functionOf(block *flow.Block) *profile.Function {
	return t.blocks[block.ID].Frames[0].Function
}

func (t *Tracer) modeOf(addr uint64) perfdata.Misc {
	// Only a 32-bit kernel lies in the lower half.
	if int64(addr) < 0 || t.kernelAddr != 0 && t.kernelAddr < 1<<32 && addr >= t.kernelAddr {
		return perfdata.ModeKernel
	}
	return perfdata.ModeUser
}

// blockAt finds the block at an address in a scene's process at a moment.
func (t *Tracer) blockAt(arch isa.Arch, addr uint64, scene *flow.Scene, at timeline.Moment) cachedBlock {
	task := t.resolver.Enter(scene.Pid, scene.Tid, at)
	mode := t.modeOf(addr)
	mapping := t.resolver.MappingAt(mode, addr)
	c := cachedBlock{
		addr: addr, since: mapping.Since, until: mapping.Until,
		pid: scene.Pid, arch: arch, kernel: mode == perfdata.ModeKernel,
	}
	key := blockKey{region: mapping.Region, file: mapping.File, addr: addr, bias: mapping.Bias, arch: arch}
	var pokes []overlay
	if c.kernel {
		pokes, key.poked = t.pokesAt(addr, at, &c)
	} else {
		c.since, c.until = max(c.since, task.Same.Since), min(c.until, task.Same.Until)
	}
	c.block = t.known[key]
	if c.block != nil {
		return c
	}
	var code []byte
	if c.kernel {
		code, c.err = t.kernelCode(addr, &mapping, pokes)
	} else {
		code, c.err = userCode(addr, &mapping)
	}
	if c.err == nil {
		c.block, c.err = flow.NewBlock(arch, code, addr)
		if c.err != nil {
			c.err = fmt.Errorf("no code: %w", c.err)
		}
	}
	if c.err != nil {
		return c
	}
	block := &Block{c.block, make([]resolve.Frame, c.block.Len())}
	for i := range block.Frames {
		block.Frames[i] = t.resolver.Frame(mode, block.Addr(i))
	}
	c.block.ID = len(t.blocks)
	t.blocks = append(t.blocks, block)
	t.known[key] = c.block
	return c
}

func userCode(addr uint64, mapping *resolve.Mapping) ([]byte, error) {
	file := mapping.File
	if file == nil {
		return nil, errNothingMapped
	}
	if file.JIT {
		return nil, errors.New("no code: it was made at run time, in anonymous memory")
	}
	binary, err := file.Binary()
	if err != nil {
		return nil, fmt.Errorf("no code for %s (--symfs names a folder to look in): %w", path.Base(file.Path), err)
	}
	offset := addr + mapping.Bias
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

// pokesAt finds the changes to the code from an address on, and the moment of the last.
// It narrows c to the span in which they hold. Where the first change is still to come, its old bytes count:
// a copy of the kernel's text is made when a recording ends.
func (t *Tracer) pokesAt(addr uint64, at timeline.Moment, c *cachedBlock) (overlays []overlay, last timeline.Moment) {
	// What was poked into other code that once lay here does not count.
	born, dies := c.since, c.until
	for next := addr; next-addr < flow.MaxBlockSize; {
		poke, found, same := t.index.pokes.At(next, at)
		var code []byte
		if found && poke.at >= born {
			code = poke.New
			last = max(last, poke.at+1)
			c.since = max(c.since, poke.at)
		} else if same.Until < dies {
			poke, _, _ = t.index.pokes.At(next, same.Until)
			code = poke.Old
		}
		c.until = min(c.until, same.Until)
		if len(code) > 0 && next-poke.Addr < uint64(len(code)) {
			end := min(uint64(len(code)), same.End-poke.Addr)
			overlays = append(overlays, overlay{next, code[next-poke.Addr : end]})
		}
		if same.End <= next {
			break
		}
		next = same.End
	}
	return overlays, last
}

func (t *Tracer) kernelCode(addr uint64, mapping *resolve.Mapping, pokes []overlay) ([]byte, error) {
	size := uint64(flow.MaxBlockSize)
	if mapping.Region != nil {
		size = min(size, mapping.Region.End-addr)
	}
	code, err := t.unpokedCode(addr, size, mapping)
	for _, poke := range pokes {
		if at := poke.addr - addr; at <= uint64(len(code)) {
			resume := min(len(code), int(at)+len(poke.code))
			code = slices.Concat(code[:at], poke.code, code[resume:])
		}
	}
	if len(code) == 0 {
		return nil, err
	}
	return code[:min(size, uint64(len(code)))], nil
}

func (t *Tracer) unpokedCode(addr, size uint64, mapping *resolve.Mapping) ([]byte, error) {
	in := mapping.Region
	if in != nil && in.Load != nil && in.Load.Code != nil {
		if f := in.Load.Code.Funcs[in.Subprogram]; addr-f.Addr < uint64(len(f.JIT)) {
			return f.JIT[addr-f.Addr:], nil
		}
	}
	// A copy of the kernel's text has only what was there at the end.
	if mapping.Until == timeline.Forever {
		if code := t.text.read(addr, size, in == nil || in.IsImage()); len(code) > 0 {
			return code, nil
		}
	}
	switch {
	case in != nil && in.Load != nil:
		return nil, fmt.Errorf("no code: that of the BPF program %s is not in the recording", in.Load.Name)
	case in == nil && (mapping.Since != 0 || mapping.Until != timeline.Forever):
		return nil, errNothingMapped
	case t.text.problem != nil:
		return nil, fmt.Errorf("no code for the kernel: %w", t.text.problem)
	case in == nil:
		return nil, errNothingMapped
	}
	return nil, fmt.Errorf("no code: the copy of the kernel's text lacks this part of %s", cmp.Or(in.Name, in.Symbol))
}
