package replay

import (
	"cmp"
	"encoding/hex"
	"slices"

	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/timeline"
)

// jitHistory follows JIT memory through time, and joins the kernel's symbols to programs.
//
// A load is one KSYMBOL record for each function and then a BPF_EVENT, all from the loading
// thread. The tags in the two can differ, so they are joined by address and time, never by tag.
type jitHistory struct {
	r    *Recording
	live map[uint64]*region // by address
	// unclaimed has the functions that each thread announced since its last load event.
	unclaimed map[int32][]*region
	regions   []*region
	placed    map[*profile.Program][]*region
	announced map[*profile.Program]bool
}

// unloadGrace is how long code may still be running after its unload was announced.
// The kernel announces it first, and waits for running programs before it frees their memory.
const unloadGrace = 10_000_000

func newJITHistory(r *Recording) *jitHistory {
	return &jitHistory{
		r: r, live: map[uint64]*region{}, unclaimed: map[int32][]*region{},
		placed: map[*profile.Program][]*region{}, announced: map[*profile.Program]bool{},
	}
}

func (h *jitHistory) ksymbol(at timeline.Moment, k *perfdata.Ksymbol) {
	current := h.live[k.Addr]
	if k.Unregister {
		h.end(current, at)
		return
	}
	if current == nil || current.symbol != k.Name || current.program != nil && at > current.since {
		current = h.begin(at, k.Addr, k.Length, k.Name)
	}
	if _, _, isProgram := bpfprog.SplitSymbol(k.Name); isProgram && k.Origin.Time != 0 {
		h.unclaimed[k.Origin.Tid] = append(h.unclaimed[k.Origin.Tid], current)
	}
}

func (h *jitHistory) begin(at timeline.Moment, addr uint64, size uint32, symbol string) *region {
	born := &region{start: addr, end: addr + uint64(size), since: at, until: timeline.Forever, symbol: symbol, layer: layerJIT}
	h.live[addr], h.regions = born, append(h.regions, born)
	return born
}

func (h *jitHistory) end(dying *region, at timeline.Moment) {
	if dying == nil || dying.until != timeline.Forever {
		return
	}
	if dying.until = at; h.r.timed {
		dying.until += min(unloadGrace, timeline.Forever-1-at)
	}
	if h.live[dying.start] == dying {
		delete(h.live, dying.start)
	}
}

func (h *jitHistory) event(at timeline.Moment, e *perfdata.BPFEvent) {
	if e.Kind == perfdata.BPFUnload {
		// Classic programs have the ID 0, and one that failed to load was never announced.
		if program := h.r.programs.byID[e.ID]; program != nil && e.ID != 0 {
			program.Unloaded = e.Origin.Time
			for _, function := range h.placed[program] {
				h.end(function, at)
			}
		}
		return
	}
	if e.Kind != perfdata.BPFLoad {
		return
	}
	program := h.r.programs.program(e.ID)
	h.announced[program] = true
	program.Tag = cmp.Or(program.Tag, hex.EncodeToString(e.Tag[:]))
	if e.Origin.Time != 0 {
		loader := h.r.tasks.TaskAt(e.Origin.Pid, e.Origin.Tid, at)
		program.Loaded, program.ByWorkload = e.Origin.Time, h.r.tasks.Tracks(e.Origin.Pid)
		program.Loader = &profile.Thread{Pid: e.Origin.Pid, Tid: e.Origin.Tid, Comm: loader.Comm}
	}
	announced := h.unclaimed[e.Origin.Tid]
	delete(h.unclaimed, e.Origin.Tid)
	if program.Code != nil && program.Code.Funcs[0].Addr != 0 {
		if e.Origin.Time != 0 {
			h.placeCode(program, at)
		}
		return
	}
	for i, function := range announced {
		if function.program == nil && function.until == timeline.Forever {
			h.claim(function, program, i)
		}
	}
}

// placeCode gives a program the symbols that now stand at its addresses, or else makes them.
func (h *jitHistory) placeCode(program *profile.Program, at timeline.Moment) {
	for i, function := range program.Code.Funcs {
		if function.Addr == 0 {
			continue
		}
		known := h.live[function.Addr]
		if known == nil || known.program != nil && known.program != program || known.end != function.Addr+uint64(function.Size) {
			known = h.begin(at, function.Addr, function.Size, function.Symbol())
		}
		h.claim(known, program, i)
	}
}

func (h *jitHistory) claim(function *region, program *profile.Program, index int) {
	if function.program == program {
		return
	}
	if program.Code != nil {
		index = min(index, len(program.Code.Funcs)-1)
	}
	function.program, function.subprogram = program, index
	program.Symbols = append(program.Symbols, function.symbol)
	h.placed[program] = append(h.placed[program], function)
	if tag, name, _ := bpfprog.SplitSymbol(function.symbol); index == 0 && program.Code == nil {
		program.Name, program.Tag = cmp.Or(name, program.Name), cmp.Or(program.Tag, tag)
	}
}

// isStranger reports whether perf copied a program that some process outside the recording loaded. Nothing
// says when it lived, and others may have had its addresses before and after, so no sample is taken for its.
func (h *jitHistory) isStranger(program *profile.Program) bool {
	return !h.announced[program] && h.r.start == nil &&
		slices.ContainsFunc(h.r.File.Events, func(e perfdata.Event) bool { return e.Attr.Has(perfdata.FlagBPFEvent) })
}

// finish places the programs that were there from the start, and hands all JIT code to the kernel's space.
func (h *jitHistory) finish() {
	first := map[uint64]*region{}
	for _, function := range h.regions {
		if function.program == nil && first[function.start] == nil && (function.since == 0 || !h.r.timed) {
			first[function.start] = function
		}
	}
	h.live = first
	byTag := map[string]*profile.Program{}
	for _, program := range h.r.programs.sorted {
		switch {
		case program.Loaded != 0, h.isStranger(program):
		case program.Code != nil && program.Code.Funcs[0].Addr != 0:
			h.placeCode(program, 0)
			for _, function := range h.placed[program] {
				if program.Unloaded != 0 && h.r.timed {
					h.end(function, program.Unloaded)
				}
			}
		default:
			byTag[program.Tag] = program
		}
	}
	for _, function := range h.regions {
		// With no code to give addresses and no load to give a time, only the tag is left.
		if tag, _, isProgram := bpfprog.SplitSymbol(function.symbol); isProgram && function.program == nil {
			if byTag[tag] == nil {
				byTag[tag] = h.r.programs.program(0)
			}
			h.claim(function, byTag[tag], 0)
		}
		h.r.kernel.regions = append(h.r.kernel.regions, function)
	}
}
