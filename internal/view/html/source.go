package html

import (
	"cmp"
	"fmt"
	"slices"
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
	// Group is shared by the functions of one program, and by those inlined into one user or kernel function.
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
	// Source is the index of the kernel function that a call leads into, if the page has it.
	Source *int `json:"source,omitempty"`
}

// These bound the page. Programs take their turn by cost, and the first always has source.
const (
	maxSourceEntries = 150_000
	maxUserFunctions = 20
	// maxHelpers counts the kernel functions that calls lead to, and maxKernelFunctions the hottest others.
	maxHelpers         = 60
	maxKernelFunctions = 10
)

type sourceSet struct {
	annotator annotate.Annotator
	functions []sourceFunction
	indexes   map[sourceKey]int
	entries   int
	// outside has the index of each user or kernel function that was tried, or -1.
	outside map[*profile.Function]int
	// leads are the calls into the kernel that have not been followed yet.
	leads []lead
}

type lead struct {
	call  annotate.Call
	entry *sourceEntry
}

type sourceKey struct {
	name   string
	within *profile.Program
}

func newSourceSet(account *cost.Account, files annotate.Files) *sourceSet {
	annotator := annotate.New(account, annotate.Options{Instructions: true, Files: files})
	return &sourceSet{annotator: annotator, indexes: map[sourceKey]int{}, outside: map[*profile.Function]int{}}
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

// addOutsideBPF adds the helpers that the programs call, and the hottest user and kernel functions.
func (s *sourceSet) addOutsideBPF(rows []functionRow) {
	s.followLeads(rows)
	s.addHottest(rows, profile.KindUser, maxUserFunctions)
	s.addHottest(rows, profile.KindKernel, maxKernelFunctions)
}

// followLeads takes the costliest call each time, be it a program's or that of a helper which was added before.
func (s *sourceSet) followLeads(rows []functionRow) {
	for len(s.leads) > 0 {
		slices.SortStableFunc(s.leads, func(x, y lead) int { return cmp.Compare(y.call.Period, x.call.Period) })
		next := s.leads[0]
		s.leads = s.leads[1:]
		callee := s.annotator.Callee(&next.call)
		if _, isTried := s.outside[callee]; callee == nil || !isTried && len(s.outside) >= maxHelpers {
			continue
		}
		if index := s.addHost(rows, callee); index >= 0 {
			next.entry.Source = &index
		}
	}
}

func (s *sourceSet) addHottest(rows []functionRow, kind profile.Kind, most int) {
	hot := s.annotator.HotFunctions(kind)
	for _, host := range hot[:min(len(hot), most)] {
		s.addHost(rows, host)
	}
}

// addHost returns the index of a user or kernel function, or -1 if it has no code or no room.
func (s *sourceSet) addHost(rows []functionRow, host *profile.Function) int {
	if index, isTried := s.outside[host]; isTried {
		return index
	}
	s.outside[host] = -1
	if s.entries > maxSourceEntries {
		return -1
	}
	result, err := s.annotator.Function(host)
	if err != nil {
		return -1 // the page says of a function without source that it has none
	}
	// The functions that were inlined into one are offered together, as a program's are.
	group := len(s.annotator.Programs) + len(s.functions)
	for _, function := range result.Functions {
		if function.Total.Count == 0 {
			continue
		}
		index := s.add(function, host.Object.Name, group)
		linkRows(rows, function, index)
		if !function.Inlined {
			s.outside[host] = index
		}
	}
	return s.outside[host]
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
		for i, call := range text.Calls(from) {
			if call.Kind == profile.KindKernel {
				s.leads = append(s.leads, lead{call, &line.Calls[i]})
			}
		}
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
			entry := sourceEntry{At: fmt.Sprintf("+%#x", insn.Offset), Text: insn.Text, Total: insn.Total.Period}
			line.Native = append(line.Native, entry)
		}
	}
	return line
}
