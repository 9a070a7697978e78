package kernelspace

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
	Recorded
	programs *Programs
	live     map[uint64]*Region // by address
	// unclaimed has the functions that each thread announced since its last load event.
	unclaimed map[int32][]*Region
	regions   []*Region
	placed    map[*profile.Program][]*Region
	announced map[*profile.Program]bool
}

// jitChange is a KSYMBOL or a BPF_EVENT record.
type jitChange struct {
	origin   *perfdata.Origin
	position uint64
	ksymbol  *perfdata.Ksymbol
	event    *perfdata.BPFEvent
}

// unloadGrace is how long code may still be running after its unload was announced.
// The kernel announces it first, and waits for running programs before it frees their memory.
const unloadGrace = 10_000_000

func newJITHistory(recorded Recorded, programs *Programs) *jitHistory {
	return &jitHistory{
		Recorded:  recorded,
		programs:  programs,
		live:      map[uint64]*Region{},
		unclaimed: map[int32][]*Region{},
		placed:    map[*profile.Program][]*Region{},
		announced: map[*profile.Program]bool{},
	}
}

// replay applies the changes in the order of time, and returns all JIT code.
func (h *jitHistory) replay(changes []jitChange) []*Region {
	moment := func(c jitChange) timeline.Moment { return timeline.MomentOf(h.Timed, c.origin.Time, c.position) }
	slices.SortStableFunc(changes, func(a, b jitChange) int { return cmp.Compare(moment(a), moment(b)) })
	for _, change := range changes {
		switch {
		case change.ksymbol != nil:
			h.ksymbol(moment(change), change.ksymbol)
		case change.event.Kind == perfdata.BPFLoad:
			h.load(moment(change), change.event)
		case change.event.Kind == perfdata.BPFUnload:
			h.unload(moment(change), change.event)
		}
	}
	h.placeOlderPrograms()
	return h.regions
}

func (h *jitHistory) ksymbol(at timeline.Moment, k *perfdata.Ksymbol) {
	current := h.live[k.Addr]
	if k.Unregister {
		h.end(current, at)
		return
	}
	if current == nil || current.Symbol != k.Name || current.Program != nil && at > current.since {
		current = h.begin(at, k.Addr, k.Length, k.Name)
	}
	if _, _, isProgram := bpfprog.SplitSymbol(k.Name); isProgram && k.Origin.Time != 0 {
		h.unclaimed[k.Origin.Tid] = append(h.unclaimed[k.Origin.Tid], current)
	}
}

func (h *jitHistory) begin(at timeline.Moment, addr uint64, size uint32, symbol string) *Region {
	born := &Region{
		Start: addr, End: addr + uint64(size), Symbol: symbol,
		since: at, until: timeline.Forever, layer: layerJIT,
	}
	h.live[addr] = born
	h.regions = append(h.regions, born)
	return born
}

func (h *jitHistory) end(dying *Region, at timeline.Moment) {
	if dying == nil || dying.until != timeline.Forever {
		return
	}
	dying.until = at
	if h.Timed {
		dying.until += min(unloadGrace, timeline.Forever-1-at)
	}
	if h.live[dying.Start] == dying {
		delete(h.live, dying.Start)
	}
}

func (h *jitHistory) unload(at timeline.Moment, e *perfdata.BPFEvent) {
	// Classic programs have the ID 0, and one that failed to load was never announced.
	program := h.programs.byID[e.ID]
	if program == nil || e.ID == 0 {
		return
	}
	program.Unloaded = e.Origin.Time
	for _, function := range h.placed[program] {
		h.end(function, at)
	}
}

func (h *jitHistory) load(at timeline.Moment, e *perfdata.BPFEvent) {
	program := h.programs.program(e.ID)
	h.announced[program] = true
	program.Tag = cmp.Or(program.Tag, hex.EncodeToString(e.Tag[:]))
	if e.Origin.Time != 0 {
		loader := h.Tasks.TaskAt(e.Origin.Pid, e.Origin.Tid, at)
		program.Loaded, program.ByWorkload = e.Origin.Time, h.Tasks.Tracks(e.Origin.Pid)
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
		if function.Program == nil && function.until == timeline.Forever {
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
		isFree := known != nil && (known.Program == nil || known.Program == program)
		if !isFree || known.End != function.Addr+uint64(function.Size) {
			known = h.begin(at, function.Addr, function.Size, function.Symbol())
		}
		h.claim(known, program, i)
	}
}

func (h *jitHistory) claim(function *Region, program *profile.Program, index int) {
	if function.Program == program {
		return
	}
	if program.Code != nil {
		index = min(index, len(program.Code.Funcs)-1)
	}
	function.Program, function.Subprogram = program, index
	program.Symbols = append(program.Symbols, function.Symbol)
	h.placed[program] = append(h.placed[program], function)
	if index == 0 && program.Code == nil {
		tag, name, _ := bpfprog.SplitSymbol(function.Symbol)
		program.Name = cmp.Or(name, program.Name)
		program.Tag = cmp.Or(program.Tag, tag)
	}
}

// isStranger reports whether perf copied a program that some process outside the recording loaded. Nothing
// says when it lived, and others may have had its addresses before and after, so no sample is taken for its.
func (h *jitHistory) isStranger(program *profile.Program) bool {
	return !h.announced[program] && !h.ByHotbee &&
		slices.ContainsFunc(h.File.Events, func(e perfdata.Event) bool { return e.Attr.Has(perfdata.FlagBPFEvent) })
}

// placeOlderPrograms places the programs that were there from the start.
func (h *jitHistory) placeOlderPrograms() {
	first := map[uint64]*Region{}
	for _, function := range h.regions {
		if function.Program == nil && first[function.Start] == nil && (function.since == 0 || !h.Timed) {
			first[function.Start] = function
		}
	}
	h.live = first
	byTag := map[string]*profile.Program{}
	for _, program := range h.programs.All {
		switch {
		case program.Loaded != 0, h.isStranger(program):
		case program.Code != nil && program.Code.Funcs[0].Addr != 0:
			h.placeCode(program, 0)
			for _, function := range h.placed[program] {
				if program.Unloaded != 0 && h.Timed {
					h.end(function, program.Unloaded)
				}
			}
		default:
			byTag[program.Tag] = program
		}
	}
	for _, function := range h.regions {
		// With no code to give addresses and no load to give a time, only the tag is left.
		if tag, _, isProgram := bpfprog.SplitSymbol(function.Symbol); isProgram && function.Program == nil {
			if byTag[tag] == nil {
				byTag[tag] = h.programs.program(0)
			}
			h.claim(function, byTag[tag], 0)
		}
	}
}
