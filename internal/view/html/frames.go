package html

import (
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/base/prefixtree"
	"hotbee/internal/profile"
)

// The kinds of frame, which the page tells apart by colour and pattern.
const (
	kindBPF      = "bpf"
	kindHelper   = "helper"
	kindHook     = "hook"
	kindKernel   = "kernel"
	kindUser     = "user"
	kindProgram  = "program"
	kindAsleep   = "asleep"
	kindRunnable = "runnable"
	kindGroup    = "group" // no code: a command's name, or frames that were left out
)

// frame is a box of the flame graph.
type frame struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Map is the one that a helper works on.
	Map string `json:"map,omitempty"`
	// Row is an index in the table of functions, or -1.
	Row int `json:"row"`
	// Program is an index in the list of programs, or -1.
	Program  int  `json:"program"`
	Deferred bool `json:"deferred,omitempty"`
	// Source is an index in the sources, or -1.
	Source int `json:"source"`

	// within keeps a function that two programs share apart, since each has its own source.
	within *profile.Program
}

// functionRow is a row of 'report --sort dso,sym --inline'.
type functionRow struct {
	Name   string `json:"name"`
	Object string `json:"object"`
	// Sources are indexes in the sources. A function that programs share has one for each.
	Sources []int `json:"sources,omitempty"`
	// Total is the period with callees, which a folded tree can no longer give.
	Total uint64 `json:"total"`
	// Hidden says that the filter names other functions. This one only calls them, or is called by them.
	Hidden bool `json:"hidden,omitempty"`

	function *profile.Function
}

// frameTable turns samples into stacks of frames.
type frameTable struct {
	*cost.Account
	frames []frame
	rows   []functionRow

	ids      map[frame]uint32
	rowIDs   map[[2]string]int
	ofCode   [][2]uint32 // by Function.Index: its own frame and its frame as a helper, plus one
	programs map[*profile.Program]int
	// These are small, since every frame of every stack goes through them. The first frame is a thread's,
	// so no location has the frame 0. Those of threads are plus one.
	ofLocation []uint32
	ofThread   []uint32
	facts      []frameFacts // by frame
	sums       []cost.Sum   // by row
	whole      []uint32
}

type frameFacts struct {
	row               int32
	enablesInterrupts bool
}

// newFrameTable takes an account with inlined frames.
func newFrameTable(account *cost.Account) *frameTable {
	t := &frameTable{
		Account:    account,
		ids:        map[frame]uint32{},
		rowIDs:     map[[2]string]int{},
		ofCode:     make([][2]uint32, len(account.Profile.Functions)),
		programs:   map[*profile.Program]int{},
		ofLocation: make([]uint32, len(account.Profile.Locations)),
		ofThread:   make([]uint32, len(account.Profile.Threads)),
	}
	for i, program := range account.Programs {
		t.programs[program.Program] = i
	}
	return t
}

func (t *frameTable) id(f frame) uint32 {
	id, known := t.ids[f]
	if !known {
		id = uint32(len(t.frames))
		t.ids[f] = id
		t.frames = append(t.frames, f)
		t.facts = append(t.facts, frameFacts{row: int32(f.Row)})
	}
	return id
}

func (t *frameTable) label(name, kind string) uint32 {
	return t.id(frame{Name: name, Kind: kind, Row: -1, Program: -1, Source: -1})
}

func kindOf(f *profile.Function, calledByProgram bool) string {
	switch {
	case f.Load != nil:
		return kindBPF
	case calledByProgram:
		return kindHelper
	case f.Role.Hook != "":
		return kindHook
	case f.Object.Kind == profile.KindKernel:
		return kindKernel
	}
	return kindUser
}

func (t *frameTable) place(id profile.LocationID, calledByProgram bool) uint32 {
	frame := t.code(t.Profile.Locations[id].Function, calledByProgram)
	if !calledByProgram {
		t.ofLocation[id] = frame
	}
	return frame
}

func (t *frameTable) code(f *profile.Function, calledByProgram bool) uint32 {
	cached := &t.ofCode[f.Index][0]
	if calledByProgram {
		cached = &t.ofCode[f.Index][1]
	}
	if *cached == 0 {
		made := frame{Name: f.Label(), Kind: kindOf(f, calledByProgram), Row: t.rowOf(f), Program: -1, Source: -1}
		if f.Load != nil {
			made.within = f.Load.Program
		}
		id := t.id(made)
		if f.Role.EnablesInterrupts {
			t.facts[id].enablesInterrupts = true
		}
		*cached = 1 + id
	}
	return *cached - 1
}

func (t *frameTable) rowOf(f *profile.Function) int {
	name := report.FrameName(f)
	key := [2]string{f.Object.Name, name}
	row, known := t.rowIDs[key]
	if !known {
		row = len(t.rows)
		t.rowIDs[key] = row
		filter := t.Filter()
		t.rows = append(t.rows, functionRow{Name: name, Object: f.Object.Name, Hidden: !filter.KeepsFunction(f), function: f})
		t.sums = append(t.sums, cost.Sum{})
	}
	return row
}

// stacks returns those of all entries, and those of BPF's cost.
func (t *frameTable) stacks() (all, inBPF *stackSet) {
	var wholes, parts prefixtree.Set
	var charged []cost.Entry
	wholes.Expect(len(t.Entries))
	for _, entry := range t.Entries {
		whole, part := t.add(entry)
		wholes.Add(whole)
		if part != nil {
			parts.Add(part)
			charged = append(charged, entry)
		}
	}
	for i := range t.rows {
		t.rows[i].Total = t.sums[i].Total.Period
	}
	return newStackSet(&wholes, t.Entries, t.Profile.Threads), newStackSet(&parts, charged, nil)
}

// add returns an entry's whole stack under its command, and its part that is BPF's cost under its program, if any.
// The first is valid until the next call.
func (t *frameTable) add(entry cost.Entry) (whole, inBPF []uint32) {
	charge := entry.Charge
	depth := len(entry.Stack)
	// There is room for a state too.
	t.whole = slices.Grow(t.whole[:0], depth+2)
	whole = t.whole[:depth+1]
	if t.ofThread[entry.Thread] == 0 {
		t.ofThread[entry.Thread] = 1 + t.label(t.Profile.Threads[entry.Thread].Comm, kindGroup)
	}
	whole[0] = t.ofThread[entry.Thread] - 1
	for i, id := range entry.Stack {
		frame := t.ofLocation[id]
		if calledByProgram := charge.Load != nil && i < charge.Frame; frame == 0 || calledByProgram {
			frame = t.place(id, calledByProgram)
		}
		whole[depth-i] = frame
		t.sums[t.facts[frame].row].Add(entry.Sample, i == 0)
	}
	if t.facts[whole[depth]].enablesInterrupts && t.Profile.Deferred(entry.Sample) {
		leaf := t.frames[whole[depth]]
		leaf.Deferred = true
		whole[depth] = t.id(leaf)
	}
	if state := t.Profile.Threads[entry.Thread].State; state == profile.Runnable {
		whole = append(whole, t.label(state.Frame(), kindRunnable))
	} else if state != profile.Running {
		whole = append(whole, t.label(state.Frame(), kindAsleep))
	}
	if charge.Hook != "" {
		return whole, append([]uint32{t.label(report.HookOverhead, kindHook)}, whole[depth-charge.Frame:]...)
	}
	if charge.Load == nil {
		return whole, nil
	}
	root := frame{Name: charge.Load.Name, Kind: kindProgram, Row: -1, Program: t.programs[charge.Load.Program], Source: -1}
	inBPF = []uint32{t.id(root)}
	isHelper := false
	for step := range t.Path(entry) {
		var id uint32
		if step.Frame < 0 {
			id = t.label(step.Name, kindHelper)
		} else {
			id = whole[depth-step.Frame]
		}
		if isHelper {
			helper := t.frames[id]
			helper.Map = t.Helper(entry).Map
			id = t.id(helper)
		}
		inBPF = append(inBPF, id)
		isHelper = step.Frame == charge.Frame
	}
	return whole, inBPF
}

// finish fills in what is known only once all entries and sources are.
func (t *frameTable) finish(sources *sourceSet) {
	for i := range t.rows {
		row := &t.rows[i]
		if index, isKnown := sources.firstOutside[outsideKey{row.function.Label(), row.function.Object}]; isKnown {
			row.Sources = []int{index}
		}
	}
	for i := range t.frames {
		f := &t.frames[i]
		switch {
		case f.within != nil:
			f.Source = sources.find(f.Name, f.within)
			if row := &t.rows[f.Row]; f.Source >= 0 && !slices.Contains(row.Sources, f.Source) {
				row.Sources = append(row.Sources, f.Source)
			}
		case f.Row >= 0 && len(t.rows[f.Row].Sources) > 0:
			f.Source = t.rows[f.Row].Sources[0]
		}
	}
}
