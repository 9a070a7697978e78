package scan

import (
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/bpfobject"
)

// addRecordedSources gives the loads what object files added to the recording.
func (r *Result) addRecordedSources() error {
	all, err := Annexes[annex.Source](r)
	// The programs of one object share its files.
	objects := map[uint32]map[string][]string{}
	for _, recorded := range all {
		if objects[recorded.Object] == nil {
			objects[recorded.Object] = map[string][]string{}
		}
		files := objects[recorded.Object]
		addFiles(files, recorded.Files)
		if load := r.Loads.Find(recorded.ProgramID); load != nil {
			load.Source = newSource(files, recorded.Lines)
		}
	}
	return err
}

// AddObject does for a reader what an object file would have done for the recorder.
// It returns what the reader should know about it.
func (r *Result) AddObject(object *bpfobject.Object) []profile.Notice {
	files := map[string][]string{}
	addFiles(files, object.Files)
	matched := false
	for _, program := range r.Programs {
		load := profile.WithCode(program.Loads)
		if load == nil {
			continue
		}
		lines, ours := object.Describe(load.Code)
		matched = matched || ours
		if ours && len(program.Source.InlinedFunctions()) == 0 {
			program.Source = newSource(files, lines)
		}
	}
	return object.Notices(matched)
}

func addFiles(files map[string][]string, more []annex.SourceFile) {
	for _, file := range more {
		files[file.Path] = bpfobject.SplitLines(file.Text)
	}
}

func newSource(files map[string][]string, lines []annex.InlinedAt) *profile.ProgramSource {
	source := &profile.ProgramSource{Files: files, Inlined: map[int][]profile.InlinedCall{}}
	for _, line := range lines {
		calls := make([]profile.InlinedCall, len(line.Calls))
		for i, call := range line.Calls {
			calls[i] = profile.InlinedCall{Name: call.Name, Caller: source.Line(call.File, int(call.Line))}
		}
		source.Inlined[int(line.Insn)] = calls
	}
	return source
}
