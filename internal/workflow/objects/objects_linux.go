package objects

import (
	"maps"
	"slices"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/bpfobject"
	"hotbee/internal/workflow/record"
)

// Set is the objects of a recording.
type Set struct {
	// Owners, if not nil, says which object each program ID is from. Otherwise line records tell.
	Owners  map[uint32]int
	members []*member
	// loaded is what a later window has to repeat.
	loaded map[uint32]annex.Source
}

type member struct {
	*bpfobject.Object
	matched, inWindow bool
}

// Open reads object files for a recorder.
func Open(paths []string) (*Set, error) {
	all, err := Read(paths)
	set := &Set{}
	for _, described := range all {
		set.Add(described)
	}
	return set, err
}

// Add returns the object's number.
func (set *Set) Add(described *bpfobject.Object) int {
	set.members = append(set.members, &member{Object: described})
	return len(set.members) - 1
}

// Extension writes a Source for each program that came from one of the objects.
func (set *Set) Extension() *record.Extension {
	set.loaded = map[uint32]annex.Source{}
	return &record.Extension{
		Begin: set.begin, Program: set.program, Remarks: set.remarks,
		BPFEvent: func(_ *record.Stream, event perfdata.BPFEvent) error {
			if event.Kind == perfdata.BPFUnload {
				delete(set.loaded, event.ID)
			}
			return nil
		},
	}
}

func (set *Set) begin(stream *record.Stream) error {
	for _, m := range set.members {
		m.inWindow = false
	}
	for _, id := range slices.Sorted(maps.Keys(set.loaded)) {
		set.write(stream, set.loaded[id])
	}
	return nil
}

func (set *Set) program(stream *record.Stream, raw *annex.Program, _ int, _ bool) error {
	program := withLines(raw)
	for i, m := range set.members {
		if program == nil || set.Owners != nil && set.Owners[raw.ID] != i {
			continue
		}
		if lines, ours := m.Describe(program); ours {
			m.matched = true
			set.loaded[raw.ID] = annex.Source{ProgramID: raw.ID, Object: uint32(i), Lines: lines}
			set.write(stream, set.loaded[raw.ID])
			break
		}
	}
	return nil
}

// withLines is nil for a program whose line records cannot be had, and which no object can therefore claim.
func withLines(raw *annex.Program) *bpfprog.Program {
	if len(raw.LineInfo) == 0 {
		return nil
	}
	types := bpfinfo.Types(raw.BTFID)
	if types == nil {
		return nil
	}
	program, _ := bpfprog.Parse(raw, types, false)
	return program
}

func (set *Set) write(stream *record.Stream, source annex.Source) {
	if m := set.members[source.Object]; !m.inWindow {
		source.Files = m.Files
		m.inWindow = true
	}
	stream.Annex(&source)
}

func (set *Set) remarks() []profile.Notice {
	var notices []profile.Notice
	for _, m := range set.members {
		notices = append(notices, m.Notices(m.matched)...)
	}
	if set.Owners != nil {
		// Whoever loaded the objects knows that they were used, and how they were built.
		notices = slices.DeleteFunc(notices, func(n profile.Notice) bool { return n.Kind != profile.ObjectSourceStale })
	}
	return notices
}
