package html

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
	"hotbee/internal/view/text"
)

// sourceFunction is an annotated function.
type sourceFunction struct {
	timed
	Name   string `json:"name"`
	Within string `json:"within"` // its program or binary
	// Group is the index of its program. Outside BPF it is shared by those that were inlined into one function.
	Group   int          `json:"group"`
	Inlined bool         `json:"inlined,omitempty"`
	Own     timed        `json:"own"`
	Lines   []sourceLine `json:"lines"`
}

type sourceLine struct {
	timed
	File   string `json:"file,omitempty"`
	Number int    `json:"number,omitempty"`
	Text   string `json:"text,omitempty"`
	PerRun string `json:"perRun,omitempty"`
	// Aside marks a row that is no line of the file.
	Aside bool `json:"aside,omitempty"`
	// Tag says that it runs where a timer cannot sample, or what coverage it lacks.
	Tag    string        `json:"tag,omitempty"`
	Calls  []sourceEntry `json:"calls,omitempty"`
	BPF    []sourceEntry `json:"bpf,omitempty"`
	Native []sourceEntry `json:"native,omitempty"`
}

// sourceEntry is a call or an instruction.
type sourceEntry struct {
	timed
	At     string `json:"at,omitempty"`
	Text   string `json:"text"`
	PerRun string `json:"perRun,omitempty"`
	// Names are all that a call's frame may have, and Map is its helper's.
	Names []string `json:"names,omitempty"`
	Map   string   `json:"map,omitempty"`
	// Source is the index of the function that a call leads into, if the page has it.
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
	// room is the lines and instructions that may still be added.
	room    int
	runs    []*runcost.TestRun
	exactIn func(*profile.Function) bool
	// outside has the index of each user or kernel function that was tried, or -1.
	outside map[*profile.Function]int
	// firstOutside has the first index of each that was added, inlined ones too.
	firstOutside map[outsideKey]int
	// leads are the calls into the kernel that have not been followed yet.
	leads []lead
	// unlinked are the calls that may stay within the program or function that is being added.
	unlinked []*sourceEntry
}

type lead struct {
	call  annotate.Call
	entry *sourceEntry
}

type sourceKey struct {
	name   string
	within *profile.Program
}

type outsideKey struct {
	name   string
	object *profile.Object
}

func newSourceSet(account *cost.Account, options Options) *sourceSet {
	wanted := annotate.Options{Instructions: true, Files: options.Files, Buckets: bucketsOf(account)}
	return &sourceSet{
		annotator: annotate.New(account, wanted),
		indexes:   map[sourceKey]int{},
		outside:   map[*profile.Function]int{},
		room:      roomFor(account, maxSourceEntries),
		runs:      options.Runs,
		exactIn:   options.ExactIn,

		firstOutside: map[outsideKey]int{},
	}
}

// find returns the index of a program's function, or -1.
func (s *sourceSet) find(name string, within *profile.Program) int {
	if at, known := s.indexes[sourceKey{name, within}]; known {
		return at
	}
	return -1
}

// addProgram passes over a program that has no code or no room.
func (s *sourceSet) addProgram(program *cost.Program, index int) {
	if s.room < 0 {
		return
	}
	result, err := s.annotator.Program(program.Loads)
	if err != nil {
		return
	}
	run := findRun(s.runs, s.annotator.Account, program)
	first := len(s.functions)
	for _, function := range result.Functions {
		s.indexes[sourceKey{function.Label, program.Program}] = s.add(function, program.Name, index, run)
	}
	s.linkCalls(first)
}

// linkCalls has the waiting calls lead to their functions, among those from an index on.
func (s *sourceSet) linkCalls(first int) {
	indexes := map[string]*int{}
	for i, function := range s.functions[first:] {
		index := first + i
		indexes[function.Name] = &index
	}
	for _, call := range s.unlinked {
		call.Source = indexes[call.Names[0]]
	}
	s.unlinked = nil
}

// addOutsideBPF adds the helpers that the programs call, and the hottest user and kernel functions.
func (s *sourceSet) addOutsideBPF() {
	s.followLeads()
	s.addHottest(profile.KindUser, maxUserFunctions)
	s.addHottest(profile.KindKernel, maxKernelFunctions)
}

// followLeads takes the costliest call each time, be it a program's or that of a helper which was added before.
func (s *sourceSet) followLeads() {
	for len(s.leads) > 0 {
		slices.SortStableFunc(s.leads, func(x, y lead) int { return cmp.Compare(y.call.Period, x.call.Period) })
		next := s.leads[0]
		s.leads = s.leads[1:]
		callee := s.annotator.Callee(&next.call)
		if _, isTried := s.outside[callee]; callee == nil || !isTried && len(s.outside) >= maxHelpers {
			continue
		}
		if index := s.addHost(callee); index >= 0 {
			next.entry.Source = &index
		}
	}
}

func (s *sourceSet) addHottest(kind profile.Kind, most int) {
	hot := s.annotator.HotFunctions(kind)
	if kind == profile.KindUser && s.exactIn != nil {
		hot = slices.DeleteFunc(hot, func(f *profile.Function) bool { return !s.exactIn(f) })
	}
	hot = s.chosenFirst(kind, hot)
	for _, host := range hot[:min(len(hot), most)] {
		s.addHost(host)
	}
}

// chosenFirst puts the functions that the filter lists before their callees, which may all be hotter.
// One that it names needs no samples of its own.
func (s *sourceSet) chosenFirst(kind profile.Kind, hot []*profile.Function) []*profile.Function {
	filter := s.annotator.Filter()
	var chosen, others []*profile.Function
	for _, f := range hot {
		if filter.KeepsFunction(f) {
			chosen = append(chosen, f)
		} else {
			others = append(others, f)
		}
	}
	if len(filter.Symbols) > 0 {
		for _, f := range s.annotator.Profile.Functions {
			if f.Object.Kind == kind && filter.KeepsFunction(f) && !slices.Contains(chosen, f) {
				chosen = append(chosen, f)
			}
		}
	}
	return append(chosen, others...)
}

// ExactIn picks the user functions whose source a page is likely to have. It needs no exact addresses in others.
// The account may be from a glance at the same recording: some of its samples, without stacks or time.
func ExactIn(account *cost.Account) func(*profile.Function) bool {
	type identity struct {
		file  int
		start uint64
	}
	wanted := map[identity]bool{}
	for i, event := range account.Profile.SampledEvents() {
		ofEvent := account
		if i > 0 {
			ofEvent = cost.New(account.Profile, event, account.Filter())
		}
		hot := annotate.New(ofEvent, annotate.Options{}).HotFunctions(profile.KindUser)
		for _, f := range hot[:min(len(hot), 2*maxUserFunctions)] {
			wanted[identity{f.Object.File, f.Start}] = true
		}
	}
	return func(f *profile.Function) bool { return wanted[identity{f.Object.File, f.Start}] }
}

// addHost returns the index of a user or kernel function, or -1 if it has no code or no room.
func (s *sourceSet) addHost(host *profile.Function) int {
	if index, isTried := s.outside[host]; isTried {
		return index
	}
	s.outside[host] = -1
	if s.room < 0 {
		return -1
	}
	result, err := s.annotator.Function(host)
	if err != nil {
		return -1 // the page says of a function without source that it has none
	}
	// The functions that were inlined into one are offered together, as a program's are.
	first := len(s.functions)
	group := len(s.annotator.Programs) + first
	for _, function := range result.Functions {
		if function.Total.Count == 0 {
			continue
		}
		index := s.add(function, host.Object.Name, group, testedProgram{})
		key := outsideKey{function.Label, function.Object}
		if _, isKnown := s.firstOutside[key]; !isKnown {
			s.firstOutside[key] = index
		}
		if !function.Inlined {
			s.outside[host] = index
		}
	}
	s.linkCalls(first)
	return s.outside[host]
}

func (s *sourceSet) add(f *annotate.Function, within string, group int, run testedProgram) int {
	function := sourceFunction{
		timed: newTimed(f.Total, f.Series), Own: newTimed(f.Own, f.OwnSeries),
		Name: f.Label, Within: within, Group: group, Inlined: f.Inlined, Lines: []sourceLine{},
	}
	for _, from := range f.Lines {
		line := newSourceLine(from, run)
		for i, call := range text.Calls(from) {
			if call.Kind == profile.KindKernel {
				s.leads = append(s.leads, lead{call, &line.Calls[i]})
			}
			if call.Expanded || f.Load != nil {
				s.unlinked = append(s.unlinked, &line.Calls[i])
			}
		}
		s.room -= 1 + len(line.BPF) + len(line.Native)
		function.Lines = append(function.Lines, line)
	}
	s.functions = append(s.functions, function)
	return len(s.functions) - 1
}

func newSourceLine(from *annotate.Line, run testedProgram) sourceLine {
	line := sourceLine{
		timed: newTimed(from.Total, from.Series), File: from.File, Number: from.Number, Text: from.Text,
		PerRun: run.perRun(from.Total), Aside: from.Kind != annotate.Source,
		Tag: run.coverage[place{from.File, from.Number}],
	}
	if from.Masked {
		line.Tag = "interrupts off"
	}
	if from.Kind == annotate.NoSource {
		line.Text = "code without a source line"
	}
	for _, call := range text.Calls(from) {
		line.Calls = append(line.Calls, sourceEntry{
			timed: newTimed(call.Weight, call.Series), Text: text.Call(&call), PerRun: run.perRun(call.Weight),
			Names: namesOf(from, &call), Map: call.Map,
		})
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
			entry := sourceEntry{At: fmt.Sprintf("+%#x", insn.Offset), Text: insn.Text}
			entry.timed = newTimed(insn.Total, insn.Series)
			line.Native = append(line.Native, entry)
		}
	}
	return line
}

// namesOf starts with the call's name in the source, and adds the kernel functions that ran for it.
func namesOf(line *annotate.Line, call *annotate.Call) []string {
	names := []string{call.Label()}
	for _, part := range line.Calls {
		if part.Label() == call.Label() && part.Map == call.Map {
			names = appendNew(names, []string{part.Name})
		}
	}
	return names
}
