// Package objects adds to a recording what BPF object files know about its programs:
// inlined calls and source files.
package objects

import (
	"fmt"
	"maps"
	"slices"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/compile/clang"
	"hotbee/internal/compile/object"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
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
	path              string
	matched, inWindow bool
}

// Open reads object files.
func Open(paths []string) (*Set, error) {
	set := &Set{}
	for _, path := range paths {
		o, err := object.Open(path, clang.Options{})
		if err != nil {
			return nil, err
		}
		described, err := bpfobject.New(o.Path, o.ELF, o.Spec)
		if err != nil {
			return nil, err
		}
		set.Add(path, described)
	}
	return set, nil
}

// Add returns the object's number.
func (set *Set) Add(path string, described *bpfobject.Object) int {
	set.members = append(set.members, &member{Object: described, path: path})
	return len(set.members) - 1
}

// Extension writes a Source for each program that came from one of the objects.
func (set *Set) Extension() *record.Extension {
	set.loaded = map[uint32]annex.Source{}
	return &record.Extension{
		Begin: set.begin, Program: set.program, Summary: set.summary,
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

func (set *Set) summary() (lines []string) {
	for _, m := range set.members {
		switch {
		case set.Owners != nil:
		case !m.matched:
			const text = "no program of the recording came from %s as it is now, so it added nothing"
			lines = append(lines, fmt.Sprintf(text, m.path))
			continue
		case !m.HasDWARF:
			const text = "%s has no DWARF, so inlined calls are not known; " +
				"name the object as it was before 'llvm-strip -g'"
			lines = append(lines, fmt.Sprintf(text, m.path))
		}
		for _, path := range m.Stale {
			const text = "%s has changed since %s was built, so only its lines with code are kept"
			lines = append(lines, fmt.Sprintf(text, path, m.path))
		}
	}
	return lines
}
