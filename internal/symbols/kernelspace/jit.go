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
	loads *Loads
	live  map[uint64]*Region // by address
	// unclaimed has the functions that each thread announced since its last load event.
	unclaimed map[int32][]*Region
	regions   []*Region
	placed    map[*profile.Load][]*Region
	announced map[*profile.Load]bool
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

func newJITHistory(recorded Recorded, loads *Loads) *jitHistory {
	return &jitHistory{
		Recorded:  recorded,
		loads:     loads,
		live:      map[uint64]*Region{},
		unclaimed: map[int32][]*Region{},
		placed:    map[*profile.Load][]*Region{},
		announced: map[*profile.Load]bool{},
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
	if current == nil || current.Symbol != k.Name || current.Load != nil && at > current.since {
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
	load := h.loads.byID[e.ID]
	if load == nil || e.ID == 0 {
		return
	}
	load.Unloaded = e.Origin.Time
	for _, function := range h.placed[load] {
		h.end(function, at)
	}
}

func (h *jitHistory) load(at timeline.Moment, e *perfdata.BPFEvent) {
	load := h.loads.load(e.ID)
	h.announced[load] = true
	load.Tag = cmp.Or(load.Tag, hex.EncodeToString(e.Tag[:]))
	if e.Origin.Time != 0 {
		loader := h.Tasks.TaskAt(e.Origin.Pid, e.Origin.Tid, at)
		load.Loaded, load.ByWorkload = e.Origin.Time, h.Tasks.Tracks(e.Origin.Pid)
		load.Loader = &profile.Thread{Pid: e.Origin.Pid, Tid: e.Origin.Tid, Comm: loader.Comm}
	}
	announced := h.unclaimed[e.Origin.Tid]
	delete(h.unclaimed, e.Origin.Tid)
	if load.Code != nil && load.Code.Funcs[0].Addr != 0 {
		if e.Origin.Time != 0 {
			h.placeCode(load, at)
		}
		return
	}
	for i, function := range announced {
		if function.Load == nil && function.until == timeline.Forever {
			h.claim(function, load, i)
		}
	}
}

// placeCode gives a program the symbols that now stand at its addresses, or else makes them.
func (h *jitHistory) placeCode(load *profile.Load, at timeline.Moment) {
	for i, function := range load.Code.Funcs {
		if function.Addr == 0 {
			continue
		}
		known := h.live[function.Addr]
		isFree := known != nil && (known.Load == nil || known.Load == load)
		if !isFree || known.End != function.Addr+uint64(function.Size) {
			known = h.begin(at, function.Addr, function.Size, function.Symbol())
		}
		h.claim(known, load, i)
	}
}

func (h *jitHistory) claim(function *Region, load *profile.Load, index int) {
	if function.Load == load {
		return
	}
	if load.Code != nil {
		index = min(index, len(load.Code.Funcs)-1)
	}
	function.Load, function.Subprogram = load, index
	load.Symbols = append(load.Symbols, function.Symbol)
	h.placed[load] = append(h.placed[load], function)
	if index == 0 && load.Code == nil {
		tag, name, _ := bpfprog.SplitSymbol(function.Symbol)
		load.Name = cmp.Or(name, load.Name)
		load.Tag = cmp.Or(load.Tag, tag)
	}
}

// isStranger reports whether perf copied a program that some process outside the recording loaded. Nothing
// says when it lived, and others may have had its addresses before and after, so no sample is taken for its.
func (h *jitHistory) isStranger(load *profile.Load) bool {
	return !h.announced[load] && !h.ByHotbee &&
		slices.ContainsFunc(h.File.Events, func(e perfdata.Event) bool { return e.Attr.Has(perfdata.FlagBPFEvent) })
}

// placeOlderPrograms places the programs that were there from the start.
func (h *jitHistory) placeOlderPrograms() {
	first := map[uint64]*Region{}
	for _, function := range h.regions {
		if function.Load == nil && first[function.Start] == nil && (function.since == 0 || !h.Timed) {
			first[function.Start] = function
		}
	}
	h.live = first
	byTag := map[string]*profile.Load{}
	for _, load := range h.loads.All {
		switch {
		case load.Loaded != 0, h.isStranger(load):
		case load.Code != nil && load.Code.Funcs[0].Addr != 0:
			h.placeCode(load, 0)
			for _, function := range h.placed[load] {
				if load.Unloaded != 0 && h.Timed {
					h.end(function, load.Unloaded)
				}
			}
		default:
			byTag[load.Tag] = load
		}
	}
	for _, function := range h.regions {
		// With no code to give addresses and no load to give a time, only the tag is left.
		if tag, _, isProgram := bpfprog.SplitSymbol(function.Symbol); isProgram && function.Load == nil {
			if byTag[tag] == nil {
				byTag[tag] = h.loads.load(0)
			}
			h.claim(function, byTag[tag], 0)
		}
	}
}
