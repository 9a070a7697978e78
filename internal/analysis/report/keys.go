// Package report arranges an account: as a table by any keys, with call graphs, and with advice.
package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"hotbee/internal/profile"
)

// Key is something to sort by. It is also the name of the row's field in JSON.
type Key string

// The keys that code refers to. The table below has all.
const (
	Comm         Key = "comm"
	Tid          Key = "tid"
	DSO          Key = "dso"
	Symbol       Key = "sym"
	SymbolOffset Key = "symoff"
	SourceLine   Key = "srcline"
	Program      Key = "prog"
	Map          Key = "map"
	Trace        Key = "trace"
)

// DefaultKeys are perf's.
var DefaultKeys = []Key{Comm, DSO, Symbol}

// The values of keys where there is nothing to name.
const (
	NotBPF       = "[not BPF]"
	HookOverhead = "[hook overhead]"
	OwnCode      = "[own code]"
	NoMap        = "[no map]"
	Unknown      = "[unknown]"
)

// Needs is what keys read, and so what the profile must keep.
type Needs uint16

// What a key can read.
const (
	NeedsThread  Needs = 1 << iota
	NeedsTaskIDs       // pids and tids, which a profile keeps only on request
	NeedsCPU
	NeedsHost
	NeedsEvent
	NeedsOutput
	NeedsTime
	// NeedsAddresses says that the places within a function are told apart.
	NeedsAddresses
	NeedsLoad
	NeedsCall
	// NeedsCaller says that the kernel code that a program called takes the value of the calling frame.
	NeedsCaller
	NeedsUserLines
	NeedsInlinedFrames

	// NeedsCharge is any of those that follow the rules of attribution, for which a profile must have stacks.
	NeedsCharge = NeedsLoad | NeedsCall | NeedsCaller
)

// definition is all that there is to a key. It has one of the four functions.
type definition struct {
	key, alias Key
	title      string
	needs      Needs
	ofSample   func(*group) string
	ofFunction func(*profile.Function) string
	// ofLocation goes with NeedsAddresses.
	ofLocation func(*profile.Location) string
	// ofCaller goes with NeedsCaller.
	ofCaller func(*profile.Location) string
}

var definitions = []definition{
	{key: Comm, title: "Command", needs: NeedsThread, ofSample: func(g *group) string { return g.thread.Comm }},
	{key: "pid", title: "Pid", needs: NeedsThread | NeedsTaskIDs, ofSample: func(g *group) string {
		return number(g.thread.Pid)
	}},
	{key: Tid, title: "Tid", needs: NeedsThread | NeedsTaskIDs, ofSample: func(g *group) string {
		return number(g.thread.Tid)
	}},
	{key: "cpu", title: "CPU", needs: NeedsCPU, ofSample: func(g *group) string { return number(g.cpu) }},
	{key: "pmu", title: "PMU", needs: NeedsEvent, ofSample: func(g *group) string {
		return cmp.Or(g.event.PMU(), Unknown)
	}},
	{key: "cgroup", title: "Cgroup", needs: NeedsThread, ofSample: func(g *group) string {
		return cmp.Or(g.thread.Cgroup, Unknown)
	}},
	{key: "state", title: "State", needs: NeedsThread, ofSample: func(g *group) string { return g.thread.State.String() }},
	{key: "host", title: "Host", needs: NeedsHost, ofSample: func(g *group) string { return cmp.Or(g.host, Unknown) }},
	{key: "time", title: "Time", needs: NeedsTime, ofSample: func(g *group) string {
		return fmt.Sprintf("%d.%06d", g.since/1e9, g.since%1e9/1e3)
	}},
	{key: Trace, title: "Trace output", needs: NeedsOutput, ofSample: ofField(profile.Field{})},
	{key: DSO, title: "Shared Object", ofFunction: func(f *profile.Function) string { return f.Object.Name }},
	{key: Symbol, alias: "symbol", title: "Symbol", ofFunction: FrameName},
	{key: SymbolOffset, title: "Symbol Offset", needs: NeedsAddresses, ofLocation: withOffset},
	{
		key: SourceLine, title: "Source:Line", needs: NeedsCaller | NeedsUserLines,
		// Code without lines goes by its function, as in perf.
		ofCaller: func(l *profile.Location) string { return cmp.Or(l.Source.String(), l.Function.Label()) },
	},
	{key: "srcfile", title: "Source File", needs: NeedsCaller | NeedsUserLines, ofCaller: sourceFile},
	{
		key: "func", alias: "function", title: "Function", needs: NeedsCaller | NeedsUserLines | NeedsInlinedFrames,
		ofCaller: func(l *profile.Location) string { return l.Function.Label() },
	},
	{key: Program, title: "Program", needs: NeedsLoad, ofSample: ofProgram(func(g *group) string { return g.load.Name })},
	{key: "helper", title: "Helper", needs: NeedsLoad | NeedsCall, ofSample: ofProgram(func(g *group) string {
		return cmp.Or(g.helper, OwnCode)
	})},
	{key: Map, title: "Map", needs: NeedsLoad | NeedsCall, ofSample: ofProgram(func(g *group) string {
		return cmp.Or(g.mapUsed, NoMap)
	})},
	{key: "owner", title: "Owner", needs: NeedsLoad, ofSample: ofProgram(func(g *group) string {
		return cmp.Or(g.load.Owner(), Unknown)
	})},
	{key: "tenant", title: "Tenant", needs: NeedsLoad, ofSample: ofProgram(func(g *group) string {
		return cmp.Or(g.load.Tenant(), Unknown)
	})},
	{key: "attach", title: "Attached To", needs: NeedsLoad, ofSample: attachedTo},
}

// group is what the keys that describe a whole sample depend on. Fields that no key needs stay zero.
type group struct {
	thread          *profile.Thread
	event           *profile.Event
	output          *profile.Output
	cpu             int32
	since           uint64 // the start of its bucket of time
	load            *profile.Load
	host, hook      string
	helper, mapUsed string
}

// ofProgram adds the values for samples that are no program's.
func ofProgram(value func(*group) string) func(*group) string {
	return func(g *group) string {
		switch {
		case g.hook != "":
			return HookOverhead
		case g.load == nil:
			return NotBPF
		}
		return value(g)
	}
}

func attachedTo(g *group) string {
	if g.load == nil {
		return cmp.Or(g.hook, NotBPF)
	}
	return cmp.Or(g.load.Attach(), Unknown)
}

// withOffset gives a caller's return address, as stacks are printed.
func withOffset(l *profile.Location) string {
	if l.Function.IsUnnamed() {
		return l.Function.Name
	}
	offset := l.Addr - l.Function.Start
	if l.Caller {
		offset++
	}
	return fmt.Sprintf("%s+%#x", FrameName(l.Function), offset)
}

func sourceFile(l *profile.Location) string {
	if l.Source.File == "" {
		return Unknown
	}
	return path.Base(l.Source.File)
}

// fullPath stands in for DSO's definition under Options.FullPaths.
var fullPath = definition{key: DSO, ofFunction: func(f *profile.Function) string { return f.Object.Path }}

// namesFunctions says whether each row by these keys is of one function.
func namesFunctions(keys []Key) bool { return slices.ContainsFunc(keys, Key.NamesFunction) }

// NamesFunction says whether the key's values are names of functions.
func (k Key) NamesFunction() bool { return k == Symbol || k == SymbolOffset }

func number(n int32) string {
	if n < 0 {
		return Unknown
	}
	return strconv.Itoa(int(n))
}

// InlinedMark follows the name of an inlined function where it stands among symbols, as in perf.
const InlinedMark = " (inlined)"

// FrameName is what tables and call graphs call a function.
func FrameName(f *profile.Function) string {
	if f.Inlined {
		return f.Name + InlinedMark
	}
	return f.Label()
}

// KeyNames lists every key.
func KeyNames() []string {
	names := make([]string, len(definitions))
	for i := range definitions {
		names[i] = string(definitions[i].key)
	}
	return names
}

// keyNamed finds one of the definitions, also by its longer spelling.
func keyNamed(name string) (Key, bool) {
	for i := range definitions {
		if d := &definitions[i]; name != "" && (Key(name) == d.key || Key(name) == d.alias) {
			return d.key, true
		}
	}
	return "", false
}

func (k Key) definition() *definition {
	for i := range definitions {
		if definitions[i].key == k {
			return &definitions[i]
		}
	}
	if field, isField := k.Field(); isField {
		return fieldDefinition(field)
	}
	panic("report: no key " + string(k)) // a Vocabulary makes no such key
}

// Title heads the key's column.
func (k Key) Title() string { return k.definition().title }

// NeedsOf returns all that some keys read.
func NeedsOf(keys []Key) (needs Needs) {
	for _, key := range keys {
		needs |= key.definition().needs
	}
	return needs
}

// Any reports whether any of some needs is among these.
func (n Needs) Any(of Needs) bool { return n&of != 0 }
