package html

import (
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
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
	sum      cost.Sum
}

// frameTable turns samples into stacks of frames.
type frameTable struct {
	*cost.Account
	frames []frame
	rows   []functionRow

	ids      map[frame]int32
	rowIDs   map[[2]string]int
	ofCode   [][2]int32 // by Function.Index: its own frame and its frame as a helper, plus one
	programs map[*profile.Program]int
	arena    []int32
	// These are small, since every frame of every stack goes through them. The first frame is a thread's,
	// so no location has the frame 0. Those of threads are plus one.
	ofLocation []framePlace
	ofThread   []int32
	sums       []cost.Sum // by row
}

// newFrameTable takes an account with inlined frames.
func newFrameTable(account *cost.Account) *frameTable {
	t := &frameTable{
		Account:    account,
		ids:        map[frame]int32{},
		rowIDs:     map[[2]string]int{},
		ofCode:     make([][2]int32, len(account.Profile.Functions)),
		programs:   map[*profile.Program]int{},
		ofLocation: make([]framePlace, len(account.Profile.Locations)),
		ofThread:   make([]int32, len(account.Profile.Threads)),
	}
	for i, program := range account.Programs {
		t.programs[program.Program] = i
	}
	return t
}

func (t *frameTable) id(f frame) int32 {
	id, known := t.ids[f]
	if !known {
		id = int32(len(t.frames))
		t.ids[f] = id
		t.frames = append(t.frames, f)
	}
	return id
}

func (t *frameTable) label(name, kind string) int32 {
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

// framePlace is a location's frame and its row.
type framePlace struct{ frame, row int32 }

func (t *frameTable) place(id profile.LocationID, calledByProgram bool) framePlace {
	if known := t.ofLocation[id]; known.frame != 0 && !calledByProgram {
		return known
	}
	at := framePlace{frame: t.code(t.Profile.Locations[id].Function, calledByProgram)}
	at.row = int32(t.frames[at.frame].Row)
	if !calledByProgram {
		t.ofLocation[id] = at
	}
	return at
}

func (t *frameTable) code(f *profile.Function, calledByProgram bool) int32 {
	cached := &t.ofCode[f.Index][0]
	if calledByProgram {
		cached = &t.ofCode[f.Index][1]
	}
	if *cached == 0 {
		made := frame{Name: f.Label(), Kind: kindOf(f, calledByProgram), Row: t.rowOf(f), Program: -1, Source: -1}
		if f.Load != nil {
			made.within = f.Load.Program
		}
		*cached = 1 + t.id(made)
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
func (t *frameTable) stacks() (all, inBPF []stack) {
	all = make([]stack, 0, len(t.Entries))
	for _, entry := range t.Entries {
		whole, part := t.add(entry)
		isWait := t.Profile.Threads[entry.Thread].State != profile.Running
		all = append(all, stack{frames: whole, bucket: entry.Bucket, weight: entry.Weight(), isWait: isWait})
		if part != nil {
			inBPF = append(inBPF, stack{frames: part, bucket: entry.Bucket, weight: entry.Weight()})
		}
	}
	for i := range t.rows {
		t.rows[i].sum = t.sums[i]
	}
	return all, inBPF
}

// add returns an entry's whole stack under its command, and its part that is BPF's cost under its program, if any.
func (t *frameTable) add(entry cost.Entry) (whole, inBPF []int32) {
	charge := entry.Charge
	depth := len(entry.Stack)
	if len(t.arena) <= depth {
		t.arena = make([]int32, max(1<<16, depth+1))
	}
	whole = t.arena[: depth+1 : depth+1]
	t.arena = t.arena[depth+1:]
	if t.ofThread[entry.Thread] == 0 {
		t.ofThread[entry.Thread] = 1 + t.label(t.Profile.Threads[entry.Thread].Comm, kindGroup)
	}
	whole[0] = t.ofThread[entry.Thread] - 1
	for i, id := range entry.Stack {
		at := t.place(id, charge.Load != nil && i < charge.Frame)
		whole[depth-i] = at.frame
		t.sums[at.row].Add(entry.Sample, i == 0)
	}
	if t.Profile.Deferred(entry.Sample) {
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
		return whole, append([]int32{t.label(report.HookOverhead, kindHook)}, whole[depth-charge.Frame:]...)
	}
	if charge.Load == nil {
		return whole, nil
	}
	root := frame{Name: charge.Load.Name, Kind: kindProgram, Row: -1, Program: t.programs[charge.Load.Program], Source: -1}
	inBPF = []int32{t.id(root)}
	isHelper := false
	for step := range t.Path(entry) {
		var id int32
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
func (t *frameTable) finish(sourceOf func(name string, within *profile.Program) int) {
	for i := range t.frames {
		f := &t.frames[i]
		switch {
		case f.within != nil:
			f.Source = sourceOf(f.Name, f.within)
			if row := &t.rows[f.Row]; f.Source >= 0 && !slices.Contains(row.Sources, f.Source) {
				row.Sources = append(row.Sources, f.Source)
			}
		case f.Row >= 0 && len(t.rows[f.Row].Sources) > 0:
			f.Source = t.rows[f.Row].Sources[0]
		}
	}
	for i := range t.rows {
		t.rows[i].Total = t.rows[i].sum.Total.Period
	}
}
