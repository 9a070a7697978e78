package html

import (
	"fmt"
	"strconv"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
	"hotbee/internal/view/text"
)

// sourceFunction is an annotated function. Weights are periods, over the whole recording.
type sourceFunction struct {
	Name   string `json:"name"`
	Within string `json:"within"` // its program or binary
	// Group is shared by the functions of one program, and by those inlined into one user function.
	Group int          `json:"group"`
	Own   uint64       `json:"own"`
	Total uint64       `json:"total"`
	Lines []sourceLine `json:"lines"`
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
	annotator annotate.Annotator
	functions []sourceFunction
	indexes   map[sourceKey]int
	entries   int
}

type sourceKey struct {
	name   string
	within *profile.Program
}

func newSourceSet(account *cost.Account, files annotate.Files) *sourceSet {
	annotator := annotate.New(account, annotate.Options{Instructions: true, Files: files})
	return &sourceSet{annotator: annotator, indexes: map[sourceKey]int{}}
}

// find returns the index of a program's function, or -1.
func (s *sourceSet) find(name string, within *profile.Program) int {
	if at, known := s.indexes[sourceKey{name, within}]; known {
		return at
	}
	return -1
}

// addProgram returns the index of the program's hottest function, or -1 if it has no code or no room.
func (s *sourceSet) addProgram(program *cost.Program, index int) int {
	if s.entries > maxSourceEntries {
		return -1
	}
	result, err := s.annotator.Program(program.Loads)
	if err != nil {
		return -1
	}
	hottest := 0
	first := len(s.functions)
	for i, function := range result.Functions {
		s.indexes[sourceKey{function.Label, program.Program}] = s.add(function, program.Name, index)
		if function.Own.Period > result.Functions[hottest].Own.Period {
			hottest = i
		}
	}
	return first + hottest
}

func (s *sourceSet) addUserFunctions(rows []functionRow) {
	hot := s.annotator.HotUserFunctions()
	for _, host := range hot[:min(len(hot), maxUserFunctions)] {
		if s.entries > maxSourceEntries {
			return
		}
		result, err := s.annotator.Function(host)
		if err != nil {
			continue // the page says of a function without source that it has none
		}
		// The functions that were inlined into one are offered together, as a program's are.
		group := len(s.annotator.Programs) + len(s.functions)
		for _, function := range result.Functions {
			if function.Total.Count > 0 {
				linkRows(rows, function, s.add(function, host.Object.Name, group))
			}
		}
	}
}

func linkRows(rows []functionRow, function *annotate.Function, source int) {
	for i := range rows {
		f := rows[i].function
		if rows[i].Source < 0 && f.Object == function.Object && f.Label() == function.Label {
			rows[i].Source = source
		}
	}
}

func (s *sourceSet) add(f *annotate.Function, within string, group int) int {
	function := sourceFunction{
		Name: f.Label, Within: within, Group: group, Own: f.Own.Period, Total: f.Total.Period, Lines: []sourceLine{},
	}
	for _, from := range f.Lines {
		line := newSourceLine(from)
		s.entries += 1 + len(line.BPF) + len(line.Native)
		function.Lines = append(function.Lines, line)
	}
	s.functions = append(s.functions, function)
	return len(s.functions) - 1
}

func newSourceLine(from *annotate.Line) sourceLine {
	line := sourceLine{
		File: from.File, Number: from.Number, Text: from.Text, Total: from.Total.Period,
		Aside: from.Kind != annotate.Source, Masked: from.Masked,
	}
	if from.Kind == annotate.NoSource {
		line.Text = "code without a source line"
	}
	for _, call := range text.Calls(from) {
		line.Calls = append(line.Calls, sourceEntry{Text: text.Call(&call), Total: call.Period})
	}
	for _, block := range from.Blocks {
		for _, insn := range block.BPF {
			entry := sourceEntry{At: strconv.Itoa(insn.Index), Text: insn.Text}
			if insn.Note != "" {
				entry.Text += "  ; " + insn.Note
			}
			line.BPF = append(line.BPF, entry)
		}
		for _, insn := range block.Native {
			line.Native = append(line.Native, sourceEntry{fmt.Sprintf("+%#x", insn.Offset), insn.Text, insn.Total.Period})
		}
	}
	return line
}
