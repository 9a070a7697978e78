package names

import (
	"fmt"

	"hotbee/internal/format/annex"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// GeneratedID numbers the functions that a process generated, from 1. Several may have had one address in turn.
type GeneratedID uint32

// GeneratedAt finds the function of a JIT file at a runtime address, or 0. It narrows same to when that holds.
func (f *File) GeneratedAt(addr uint64, at timeline.Moment, same *timeline.Window) GeneratedID {
	first := 1
	for _, load := range []func() *binaries.JITNames{f.keptJIT, f.writtenJIT} {
		names := load()
		found := names.At(addr, at)
		same.Since = max(same.Since, found.Since)
		same.Until = min(same.Until, found.Until)
		if found.Index >= 0 {
			return GeneratedID(first + found.Index)
		}
		first += names.Len()
	}
	return 0
}

// Generated returns the function that GeneratedAt found.
func (f *File) Generated(id GeneratedID) annex.Symbol {
	index := int(id) - 1
	kept := f.keptJIT()
	if index < kept.Len() {
		return kept.Symbol(index)
	}
	return f.writtenJIT().Symbol(index - kept.Len())
}

func (s *Sources) readJIT(f *File) *binaries.JITNames {
	names, err := s.finder.JITNames(binaries.JITRef{Pid: f.Pid, Dump: f.Dump, IsMonotonic: s.isMonotonic})
	if err != nil && len(f.embedded) == 0 {
		s.note(fmt.Errorf("generated code of process %d may lack names: %w", f.Pid, err))
	}
	return names
}
