// Package script prints events one by one, in the text that perf script prints and other tools parse.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/format/perfdata"
)

// Fields is a set of the things that can be printed for an event.
type Fields uint32

// The fields. Their names in fieldNames are perf's, but for prog.
const (
	Comm Fields = 1 << iota
	Pid
	Tid
	CPU
	Misc
	Time
	Period
	Event
	Trace
	Addr
	DataSrc
	Weight
	IP
	Symbol
	SymbolOffset
	DSO
	SourceLine
	IntrRegs
	UserRegs
	Branches
	BranchSymbols
	PhysAddr
	Program
	SourceCode
	// These come from a hardware trace.
	Instruction
	InstructionLength
	Disassembly
	BranchFlags
	CallIndent
)

var fieldNames = []string{
	"comm", "pid", "tid", "cpu", "misc", "time", "period", "event", "trace", "addr", "data_src", "weight",
	"ip", "sym", "symoff", "dso", "srcline", "iregs", "uregs", "brstack", "brstacksym", "phys_addr", "prog",
	"srccode", "insn", "insnlen", "disasm", "flags", "callindent",
}

// needs is what samples must carry for a field to be printed.
var needs = map[Fields]perfdata.SampleType{
	Pid: perfdata.SampleTID, Tid: perfdata.SampleTID, CPU: perfdata.SampleCPU,
	Time: perfdata.SampleTime, Addr: perfdata.SampleAddr,
	DataSrc: perfdata.SampleDataSrc, Weight: perfdata.SampleWeight | perfdata.SampleWeightStruct, IP: perfdata.SampleIP,
	IntrRegs: perfdata.SampleRegsIntr, UserRegs: perfdata.SampleRegsUser, PhysAddr: perfdata.SamplePhysAddr,
	Branches: perfdata.SampleBranchStack, BranchSymbols: perfdata.SampleBranchStack,
}

// Choice is what -F asked for, for each class of event.
type Choice struct{ byClass map[string]selection }

type selection struct {
	replace      bool
	add, without Fields
}

// classes are the prefixes of -F that limit it to some events, by the number of their PMU.
var classes = []string{
	perfdata.PMUHardware: "hw", perfdata.PMUSoftware: "sw", perfdata.PMUTracepoint: "trace",
	perfdata.PMUCache: "hw", perfdata.PMURaw: "raw", perfdata.PMUBreakpoint: "break",
}

// ParseFields reads the values of -F: lists that replace the default, or that change it with + and -.
func ParseFields(specs []string) (Choice, error) {
	choice := Choice{map[string]selection{}}
	for _, spec := range specs {
		class, list, limited := strings.Cut(spec, ":")
		if !limited {
			class, list = "", spec
		} else if !slices.Contains(classes, class) {
			return choice, fmt.Errorf("-F %s: the kinds of event are hw, sw, trace, raw and break", spec)
		}
		chosen, err := choice.byClass[class].with(list)
		if err != nil {
			return choice, fmt.Errorf("-F %s: %w", spec, err)
		}
		choice.byClass[class] = chosen
	}
	return choice, nil
}

func (s selection) with(list string) (selection, error) {
	var plain Fields
	changes := false
	for item := range strings.SplitSeq(list, ",") {
		name := strings.TrimLeft(strings.TrimSpace(item), "+-")
		at := slices.Index(fieldNames, name)
		switch {
		case at < 0:
			hint := cmp.Or(spelling.Hint(name, fieldNames), "; the fields are "+strings.Join(fieldNames, ", "))
			return s, fmt.Errorf("unknown field %q%s", name, hint)
		case strings.HasPrefix(item, "+"):
			s.add |= 1 << at
			changes = true
		case strings.HasPrefix(item, "-"):
			s.without |= 1 << at
			changes = true
		default:
			plain |= 1 << at
		}
	}
	if plain != 0 && changes {
		return s, errors.New("give either a whole list of fields, or changes with + and -")
	} else if plain != 0 {
		s = selection{replace: true, add: plain}
	}
	return s, nil
}

// Has reports whether a field was asked for by name, for any event.
func (c Choice) Has(field Fields) bool {
	for _, chosen := range c.byClass {
		if chosen.add&field != 0 {
			return true
		}
	}
	return false
}

// of returns the fields to print for an event: those chosen, or else perf's, less what its samples lack.
func (c Choice) of(event *perfdata.Event) Fields {
	attr := &event.Attr
	fields := Comm | Tid | CPU | Time | Period | Event | IP | Symbol | SymbolOffset | DSO
	class := "raw"
	if int(attr.Type) < len(classes) {
		class = classes[attr.Type]
	}
	switch {
	case class == "trace" && attr.SampleType&perfdata.SampleCallchain == 0:
		fields = Comm | Tid | CPU | Time | Event | Trace
	case class == "trace":
		fields = fields&^Period | Trace
	case event.IsOffCPU():
		fields |= Trace
	case class == "raw":
		fields |= Addr | DataSrc | Weight | PhysAddr
	}
	for _, chosen := range []selection{c.byClass[""], c.byClass[class]} {
		if chosen.replace {
			fields = 0
		}
		fields = (fields | chosen.add) &^ chosen.without
	}
	for field, needed := range needs {
		if attr.SampleType&needed == 0 {
			fields &^= field
		}
	}
	return fields
}

// check refuses a field that was asked for by name and that no event's samples carry.
func (c Choice) check(events []perfdata.Event) error {
	for at, name := range fieldNames {
		needed := needs[1<<at]
		carried := func(e perfdata.Event) bool { return e.Attr.SampleType&needed != 0 }
		if needed != 0 && c.Has(1<<at) && !slices.ContainsFunc(events, carried) {
			return fmt.Errorf("the recording's samples do not carry the field %s", name)
		}
	}
	return nil
}
