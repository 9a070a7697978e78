package html

import (
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
)

// The kinds of frame, which the page tells apart by colour and pattern.
const (
	kindBPF     = "bpf"
	kindHelper  = "helper"
	kindHook    = "hook"
	kindKernel  = "kernel"
	kindUser    = "user"
	kindProgram = "program"
	kindGroup   = "group" // no code: a command's name, or frames that were left out
)

// frame is a box of the flame graph.
type frame struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Row is an index in the table of functions, or -1.
	Row int `json:"row"`
	// Program is an index in the list of programs, or -1.
	Program  int  `json:"program"`
	Deferred bool `json:"deferred,omitempty"`
}

// functionRow is a row of 'report --sort dso,sym'.
type functionRow struct {
	Name   string `json:"name"`
	Object string `json:"object"`
	Source int    `json:"source"` // an index in the sources, or -1
	// Total is the period with callees, which a folded tree can no longer give.
	Total uint64 `json:"total"`

	function  *profile.Function
	self      uint64
	lastStack int
}

// frameTable turns samples into stacks of frames.
type frameTable struct {
	p      *profile.Profile
	frames []frame
	rows   []functionRow

	ids      map[frame]int32
	rowIDs   map[[2]string]int
	ofCode   [][2]int32 // by Function.Index: its own frame and its frame as a helper, plus one
	programs map[*profile.Program]int
	arena    []int32
	stacks   int
}

func newFrameTable(p *profile.Profile, overview *report.Overview) *frameTable {
	t := &frameTable{p: p, ids: map[frame]int32{}, rowIDs: map[[2]string]int{}, ofCode: make([][2]int32, len(p.Functions)), programs: map[*profile.Program]int{}}
	for i, program := range overview.Programs {
		for _, load := range program.Loads {
			t.programs[load] = i
		}
	}
	return t
}

func (t *frameTable) id(f frame) int32 {
	id, known := t.ids[f]
	if !known {
		id = int32(len(t.frames))
		t.ids[f], t.frames = id, append(t.frames, f)
	}
	return id
}

func (t *frameTable) label(name, kind string) int32 {
	return t.id(frame{Name: name, Kind: kind, Row: -1, Program: -1})
}

func kindOf(f *profile.Function, calledByProgram bool) string {
	switch {
	case f.Program != nil:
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

func (t *frameTable) code(f *profile.Function, calledByProgram bool) int32 {
	cached := &t.ofCode[f.Index][0]
	if calledByProgram {
		cached = &t.ofCode[f.Index][1]
	}
	if *cached == 0 {
		key := [2]string{f.Object.Name, f.Name}
		row, known := t.rowIDs[key]
		if !known {
			row = len(t.rows)
			t.rowIDs[key], t.rows = row, append(t.rows, functionRow{Name: f.Name, Object: f.Object.Name, Source: -1, function: f})
		}
		*cached = 1 + t.id(frame{Name: f.Name, Kind: kindOf(f, calledByProgram), Row: row, Program: -1})
	}
	return *cached - 1
}

// add returns a sample's whole stack under its command, and its part that is BPF's cost under its program, if any.
func (t *frameTable) add(s *profile.Sample) (whole, inBPF []int32) {
	charge, depth := t.p.Charge(s), len(s.Stack)
	if len(t.arena) <= depth {
		t.arena = make([]int32, max(1<<16, depth+1))
	}
	whole, t.arena = t.arena[:depth+1:depth+1], t.arena[depth+1:]
	whole[0] = t.label(t.p.Threads[s.Thread].Comm, kindGroup)
	t.stacks++
	for i, id := range s.Stack {
		whole[depth-i] = t.code(t.p.Locations[id].Function, charge.Program != nil && i < charge.Frame)
		if row := &t.rows[t.frames[whole[depth-i]].Row]; row.lastStack != t.stacks {
			row.lastStack, row.Total = t.stacks, row.Total+s.Period
		}
	}
	leaf := t.frames[whole[depth]]
	if t.rows[leaf.Row].self += s.Period; charge.Deferred {
		leaf.Deferred = true
		whole[depth] = t.id(leaf)
	}
	switch {
	case charge.Program != nil:
		root := t.id(frame{Name: charge.Program.Name, Kind: kindProgram, Row: -1, Program: t.programs[charge.Program]})
		return whole, append([]int32{root}, whole[depth-outermostFrame(t.p, s, charge):]...)
	case charge.Hook != "":
		return whole, append([]int32{t.label(report.HookOverhead, kindHook)}, whole[depth-charge.Frame:]...)
	}
	return whole, nil
}

// outermostFrame finds where a charged sample entered its program.
func outermostFrame(p *profile.Profile, s *profile.Sample, charge profile.Charge) int {
	entry := charge.Frame
	for i := entry + 1; i < len(s.Stack); i++ {
		f := p.Locations[s.Stack[i]].Function
		if f.Program == charge.Program {
			entry = i
		} else if f.Program != nil || f.Role.Hook != "" || f.Role.Interrupt {
			break
		}
	}
	return entry
}
