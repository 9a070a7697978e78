package scan

import (
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/bpfobject"
)

// programSources decodes what object files added to the recording, by program ID.
func (r *Result) programSources() (map[uint32]*profile.ProgramSource, error) {
	all, err := Annexes[annex.Source](r)
	sources := map[uint32]*profile.ProgramSource{}
	// The programs of one object share its files.
	objects := map[uint32]map[string][]string{}
	for _, recorded := range all {
		if objects[recorded.Object] == nil {
			objects[recorded.Object] = map[string][]string{}
		}
		source := &profile.ProgramSource{Files: objects[recorded.Object], Inlined: map[int][]profile.InlinedCall{}}
		for _, file := range recorded.Files {
			source.Files[file.Path] = bpfobject.SplitLines(file.Text)
		}
		for _, line := range recorded.Lines {
			calls := make([]profile.InlinedCall, len(line.Calls))
			for i, call := range line.Calls {
				calls[i] = profile.InlinedCall{Name: call.Name, Caller: source.Line(call.File, int(call.Line))}
			}
			source.Inlined[int(line.Insn)] = calls
		}
		sources[recorded.ProgramID] = source
	}
	return sources, err
}
