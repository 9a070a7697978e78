package html

import (
	"cmp"
	"fmt"
	"slices"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/profile"
)

// sourceFunction is an annotated function. Weights are periods, over the whole recording.
type sourceFunction struct {
	Name    string       `json:"name"`
	Within  string       `json:"within"` // its program or binary
	Program int          `json:"program"`
	Self    uint64       `json:"self"`
	Total   uint64       `json:"total"`
	Lines   []sourceLine `json:"lines"`
}

type sourceLine struct {
	File   string `json:"file,omitempty"`
	Number int    `json:"number,omitempty"`
	Text   string `json:"text,omitempty"`
	Total  uint64 `json:"total,omitempty"`
	// Aside marks a row that is no line of the file, and Masked a line that runs where a timer cannot sample.
	Aside  bool          `json:"aside,omitempty"`
	Masked bool          `json:"masked,omitempty"`
	Calls  []sourceEntry `json:"calls,omitempty"`
	BPF    []sourceEntry `json:"bpf,omitempty"`
	Native []sourceEntry `json:"native,omitempty"`
}

// sourceEntry is a call or an instruction.
type sourceEntry struct {
	At    string `json:"at,omitempty"`
	Text  string `json:"text"`
	Total uint64 `json:"total,omitempty"`
}

// These bound the page. Programs take their turn by cost, and the first always has source.
const (
	maxSourceEntries = 150_000
	maxUserFunctions = 20
)

type sourceSet struct {
	annotator *annotate.Annotator
	frames    *frameTable
	hasFiles  bool
	functions []sourceFunction
	entries   int
}

func newSourceSet(p *profile.Profile, options Options, frames *frameTable) *sourceSet {
	return &sourceSet{
		annotator: annotate.New(p, annotate.Options{Event: options.Event, Instructions: true, Files: options.Files}),
		frames:    frames, hasFiles: options.Files != nil,
	}
}

// addProgram returns the index of the program's hottest function, or -1 if it has no code or no room.
func (s *sourceSet) addProgram(program *profile.Program) int {
	if s.entries > maxSourceEntries || program.Code == nil {
		return -1
	}
	result, err := s.annotator.Program(program)
	if err != nil {
		return -1
	}
	hottest, index := -1, s.frames.programs[program]
	for _, function := range result.Functions {
		at := s.add(function, program.Name, index)
		if hottest < 0 || s.functions[at].Self > s.functions[hottest].Self {
			hottest = at
		}
		for i := range s.frames.rows {
			if row := &s.frames.rows[i]; row.function.Program != nil && row.Source < 0 && row.Name == function.Name && s.frames.programs[row.function.Program] == index {
				row.Source = at
			}
		}
	}
	return hottest
}

func (s *sourceSet) addUserFunctions() {
	var hot []*functionRow
	for i := range s.frames.rows {
		if row := &s.frames.rows[i]; s.hasFiles && row.self > 0 && row.function.Object.Kind == profile.KindUser && row.function.Symbol != "" {
			hot = append(hot, row)
		}
	}
	slices.SortFunc(hot, func(a, b *functionRow) int { return cmp.Or(cmp.Compare(b.self, a.self), cmp.Compare(a.Name, b.Name)) })
	for _, row := range hot[:min(len(hot), maxUserFunctions)] {
		if s.entries > maxSourceEntries {
			return
		}
		// The page says of a function without source that it has none.
		if result, err := s.annotator.Function(row.function); err == nil && len(result.Functions) > 0 {
			row.Source = s.add(result.Functions[0], row.Object, -1)
		}
	}
}

func (s *sourceSet) add(f *annotate.Function, within string, program int) int {
	function := sourceFunction{Name: f.Name, Within: within, Program: program, Self: f.Self.Period, Total: f.Total.Period, Lines: []sourceLine{}}
	for _, from := range f.Lines {
		line := sourceLine{File: from.File, Number: from.Number, Text: from.Text, Total: from.Total.Period, Aside: from.Kind != annotate.Source, Masked: from.Masked}
		if from.Kind == annotate.NoSource {
			line.Text = "code without a source line"
		}
		for _, call := range from.Calls {
			line.Calls = append(line.Calls, sourceEntry{At: call.Map, Text: call.Name, Total: call.Period})
		}
		for _, block := range from.Blocks {
			for _, insn := range block.BPF {
				text := insn.Text
				if insn.Note != "" {
					text += "  ; " + insn.Note
				}
				line.BPF = append(line.BPF, sourceEntry{At: fmt.Sprint(insn.Index), Text: text})
			}
			for _, insn := range block.Native {
				line.Native = append(line.Native, sourceEntry{fmt.Sprintf("+%#x", insn.Addr-f.Addr), insn.Text, insn.Total.Period})
			}
		}
		s.entries += 1 + len(line.BPF) + len(line.Native)
		function.Lines = append(function.Lines, line)
	}
	s.functions = append(s.functions, function)
	return len(s.functions) - 1
}
