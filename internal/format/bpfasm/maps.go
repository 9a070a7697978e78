package bpfasm

import (
	"cmp"
	"slices"
	"strings"

	"hotbee/internal/format/bpfprog"
)

// Which map a call works on is found by following pointers forward through registers, spills and
// the arguments of subprograms, until nothing changes. Where paths bring two maps, both are named.
// Where they disagree any further, nothing is claimed.

// fact is what a register or a stack slot is known to hold.
type fact struct {
	kind factKind
	target
	// otherwise is a second map that it may be instead, or else zero.
	otherwise target
}

type target struct {
	inner bool   // of a map that was looked up in the map of maps id
	id    uint32 // of a map, or the index of a subprogram
}

// compare puts an inner map first, since a plain one beside it is its fallback.
func (t target) compare(other target) int {
	switch {
	case t.inner == other.inner:
		return cmp.Compare(t.id, other.id)
	case t.inner:
		return -1
	}
	return 1
}

func factOf(kind factKind, id uint32) fact { return fact{kind: kind, target: target{id: id}} }

func (f fact) isOfMap() bool { return f.kind == holdsMap || f.kind == holdsValue }

func (f fact) targets() []target {
	if f.otherwise == (target{}) {
		return []target{f.target}
	}
	return []target{f.target, f.otherwise}
}

type factKind uint8

const (
	holdsAnything factKind = iota
	holdsZero
	holdsMap
	holdsValue // a pointer into a map
	holdsFunc
)

// join keeps what holds on both of two paths. The verifier lets no call have a null pointer, so zero gives way.
func (f fact) join(other fact) fact {
	switch {
	case f == other, other.kind == holdsZero:
		return f
	case f.kind == holdsZero:
		return other
	case f.kind != other.kind || !f.isOfMap():
		return fact{}
	}
	both := append(f.targets(), other.targets()...)
	slices.SortFunc(both, target.compare)
	both = slices.Compact(both)
	// A second target of zero would pass for none.
	if len(both) != 2 || both[1] == (target{}) {
		return fact{}
	}
	return fact{kind: f.kind, target: both[0], otherwise: both[1]}
}

// stackSlots covers the 512 bytes of a BPF stack frame.
const stackSlots = 64

type facts struct {
	registers [16]fact
	stack     [stackSlots]fact
}

func (f *facts) join(other *facts) {
	for i := range f.registers {
		f.registers[i] = f.registers[i].join(other.registers[i])
	}
	for i := range f.stack {
		f.stack[i] = f.stack[i].join(other.stack[i])
	}
}

// slot returns the stack slot that a load or store through a register touches, or nil.
func (f *facts) slot(base uint8, offset int16) *fact {
	if slot := (-int(offset) - 1) / 8; base == framePointer && offset < 0 && slot < stackSlots {
		return &f.stack[slot]
	}
	return nil
}

type mapTracer struct {
	*Code
	entries map[int]*facts // at the starts of functions and the targets of jumps
	targets map[int]bool
	pending []int
}

// maxTargets bounds the memory that following maps takes. The verifier stops far below it.
const maxTargets = 100_000

func (c *Code) traceMaps() {
	if len(c.insns) == 0 {
		return
	}
	takesMap := false
	for i := range c.sites {
		if _, ok := mapArgument(c.sites[i].Helper); ok {
			c.nameMap(&c.sites[i], fact{})
			takesMap = true
		}
	}
	t := mapTracer{Code: c, entries: map[int]*facts{}, targets: map[int]bool{}}
	for i, in := range c.insns {
		if distance, _, ok := in.jump(); ok {
			t.targets[i+1+distance] = true
		}
	}
	if !takesMap || len(t.targets) > maxTargets {
		return
	}
	// A function that no call has reached by its turn is a callback.
	for _, f := range c.Program.Funcs {
		if t.entries[f.FirstInsn] == nil {
			t.reach(f.FirstInsn, &facts{})
		}
		for len(t.pending) > 0 {
			next := t.pending[len(t.pending)-1]
			t.pending = t.pending[:len(t.pending)-1]
			t.follow(next)
		}
	}
}

func (t *mapTracer) reach(index int, state *facts) {
	if index < 0 || index >= len(t.insns) {
		return
	}
	joined := *state
	if known := t.entries[index]; known == nil {
		t.entries[index] = &joined
	} else {
		joined.join(known)
		if joined == *known {
			return
		}
		*known = joined
	}
	t.pending = append(t.pending, index)
}

// follow runs from an entry to the next.
func (t *mapTracer) follow(start int) {
	state, end := *t.entries[start], t.Program.FuncOfInsn(start).EndInsn
	for i := start; i < end; {
		if i != start && t.targets[i] {
			t.reach(i, &state)
			return
		}
		in := t.insns[i]
		if site := t.siteOfInsn(i); site != nil && site.FirstInsn == i {
			t.call(site, &state)
			i = site.EndInsn
			continue
		}
		if distance, conditional, ok := in.jump(); ok {
			t.reach(i+1+distance, &state)
			if !conditional {
				return
			}
		} else if in.opcode == opcodeExit || in.opcode == opcodeGoto|fromRegister {
			return
		} else {
			t.step(i, &state)
		}
		i += in.slots()
	}
}

const lastArgument = 5

func (t *mapTracer) step(index int, state *facts) {
	in := t.insns[index]
	dst := &state.registers[in.dst]
	switch class := in.class(); {
	case in.opcode == opcodeCall:
		if callee := t.callee(index); callee != nil {
			var entry facts
			copy(entry.registers[1:], state.registers[1:lastArgument+1])
			t.reach(callee.FirstInsn, &entry)
		}
		clear(state.registers[:lastArgument+1])
	case in.opcode == opcodeWide:
		*dst = t.constant(index)
	case in.opcode == opcodeMoveReg && in.offset <= 0:
		*dst = state.registers[in.src]
	case in == insn{opcode: opcodeMoveImm, dst: in.dst}:
		*dst = fact{kind: holdsZero}
	case class == classALU && dst.kind == holdsValue && (in.operation() == opAdd || in.operation() == opSub):
	case class == classStore || class == classStoreReg:
		state.store(in)
	case in.opcode == opcodeLoad64 && state.slot(in.src, in.offset) != nil:
		*dst = *state.slot(in.src, in.offset)
	default:
		*dst = fact{}
	}
}

func (f *facts) store(in insn) {
	if slot := f.slot(in.dst, in.offset); slot != nil {
		*slot = fact{}
		if in.opcode == opcodeStore64 {
			*slot = f.registers[in.src]
		}
	}
	if in.class() != classStoreReg || in.mode() != modeAtomic {
		return
	}
	switch {
	case in.imm == atomicCompare:
		f.registers[0] = fact{}
	case in.imm == atomicLoadAcquire:
		f.registers[in.dst] = fact{}
	case in.imm&atomicFetch != 0:
		f.registers[in.src] = fact{}
	}
}

func (t *mapTracer) constant(index int) fact {
	switch in := t.insns[index]; in.src {
	case wideMap:
		return factOf(holdsMap, uint32(in.imm))
	case wideMapValue:
		return factOf(holdsValue, uint32(in.imm))
	}
	if f := t.callee(index); f != nil {
		return factOf(holdsFunc, uint32(f.Index))
	}
	return fact{}
}

// call names a site's map. Facts only ever weaken, so the last visit has the last word.
func (t *mapTracer) call(site *Site, state *facts) {
	register, takesMap := mapArgument(site.Helper)
	if !takesMap {
		// An inlined helper may leave the argument registers alone, and the compiler may count on that.
		state.registers[0] = fact{}
		if !site.Inlined {
			clear(state.registers[:lastArgument+1])
		}
		return
	}
	argument, callback := state.registers[register], state.registers[2]
	t.nameMap(site, argument)
	clear(state.registers[:lastArgument+1])
	if site.Helper == "bpf_for_each_map_elem" && callback.kind == holdsFunc {
		t.reach(t.Program.Funcs[callback.id].FirstInsn, &facts{registers: [16]fact{1: argument}})
	}
	switch {
	case argument.kind == holdsZero:
		state.registers[0] = argument
	case argument.kind != holdsMap:
	default:
		state.registers[0] = t.lookedUpIn(argument)
	}
}

// lookedUpIn is what a lookup in a map returns: a pointer into it, or from a map of maps an inner map.
func (t *mapTracer) lookedUpIn(argument fact) fact {
	found := fact{kind: holdsZero}
	for _, each := range argument.targets() {
		result := fact{kind: holdsValue, target: each}
		if !each.inner && bpfprog.IsMapOfMaps(t.maps[each.id].Type) {
			result.kind = holdsMap
			result.inner = true
		}
		found = found.join(result)
	}
	return found
}

func (c *Code) nameMap(site *Site, argument fact) {
	if !argument.isOfMap() {
		argument = c.onlyRing(site)
		if argument.kind != holdsMap {
			site.Map, site.MapID = UnknownMap, 0
			return
		}
	}
	var names []string
	for _, each := range argument.targets() {
		name := c.mapName(each.id)
		if each.inner {
			name += "[]"
		}
		names = append(names, name)
	}
	if argument.inner == argument.otherwise.inner {
		// IDs follow the order in which a loader happened to make the maps.
		slices.Sort(names)
	}
	site.Map = strings.Join(names, " or ")
	site.MapID = 0
	if len(names) == 1 {
		site.MapID = argument.id
	}
}

// onlyRing settles which ring buffer a record belongs to when the program can reach just one.
func (c *Code) onlyRing(site *Site) fact {
	ids := c.Program.Raw.MapIDs
	if !strings.HasPrefix(site.Helper, "bpf_ringbuf_") {
		return fact{}
	}
	rings := slices.DeleteFunc(slices.Clone(ids), func(id uint32) bool {
		m, described := c.maps[id]
		return described && m.Type != bpfprog.MapRingbuf && !bpfprog.IsMapOfMaps(m.Type)
	})
	if len(rings) != 1 || c.maps[rings[0]].Type != bpfprog.MapRingbuf {
		return fact{}
	}
	return factOf(holdsMap, rings[0])
}
