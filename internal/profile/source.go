package profile

import (
	"slices"
	"sync"
)

// ProgramSource is what a program's object file added to the recording. Its methods accept nil.
type ProgramSource struct {
	// Files has the lines of each source file, by its path in the line records.
	Files map[string][]string
	// Inlined has the inlined calls around each line record, by the record's instruction index.
	Inlined map[int][]InlinedCall

	listNames sync.Once
	names     []string
}

// InlinedFunctions returns the names of the functions that were inlined, sorted.
func (s *ProgramSource) InlinedFunctions() []string {
	if s == nil {
		return nil
	}
	s.listNames.Do(func() {
		for _, calls := range s.Inlined {
			for _, call := range calls {
				s.names = append(s.names, call.Name)
			}
		}
		slices.Sort(s.names)
		s.names = slices.Clone(slices.Compact(s.names))
	})
	return s.names
}

// Lines returns all of a file, with line 1 first, or nil.
func (s *ProgramSource) Lines(file string) []string {
	if s == nil {
		return nil
	}
	return s.Files[file]
}

// Line returns a place with its text, as far as that is known.
func (s *ProgramSource) Line(file string, number int) SourceLine {
	line := SourceLine{File: file, Line: number}
	if lines := s.Lines(file); 0 < number && number <= len(lines) {
		line.Text = lines[number-1]
	}
	return line
}

// InlinedAt returns the inlined calls around the line record at an instruction index, innermost first.
func (s *ProgramSource) InlinedAt(insn int) []InlinedCall {
	if s == nil {
		return nil
	}
	return s.Inlined[insn]
}
