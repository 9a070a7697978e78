// Package report says where the time went: a table by any keys, and an overview of BPF programs.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/profile"
)

// Key is something to sort by.
type Key string

// The keys. DSO, Symbol and SourceLine describe a frame; the others describe a whole sample.
const (
	Comm       Key = "comm"
	Pid        Key = "pid"
	Tid        Key = "tid"
	CPU        Key = "cpu"
	Cgroup     Key = "cgroup"
	DSO        Key = "dso"
	Symbol     Key = "sym"
	SourceLine Key = "srcline"
	Program    Key = "prog"
	Helper     Key = "helper"
	Map        Key = "map"
	Owner      Key = "owner"
	Attach     Key = "attach"
)

// Keys lists every key.
var Keys = []Key{Comm, Pid, Tid, CPU, Cgroup, DSO, Symbol, SourceLine, Program, Helper, Map, Owner, Attach}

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

// ParseKey reads a key, also in perf's longer spelling.
func ParseKey(name string) (Key, error) {
	if name == "symbol" {
		return Symbol, nil
	}
	if slices.Contains(Keys, Key(name)) {
		return Key(name), nil
	}
	names := make([]string, len(Keys))
	for i, key := range Keys {
		names[i] = string(key)
	}
	return "", fmt.Errorf("unknown key %q%s", name, cmp.Or(spelling.Hint(name, names), "; the keys are "+strings.Join(names, ", ")))
}

// Attributes reports whether a key follows the rules of attribution, and so needs stacks.
func (k Key) Attributes() bool {
	return slices.Contains([]Key{SourceLine, Program, Helper, Map, Owner, Attach}, k)
}

// group is what the keys that describe a whole sample depend on. Fields that no key needs stay zero.
type group struct {
	thread          profile.ThreadID
	cpu             int32
	program         *profile.Program
	hook            string
	helper, mapUsed string
}

// value is a key's text for a group, or "" for a key that describes a frame.
func (g *group) value(p *profile.Profile, key Key) string {
	thread := &p.Threads[g.thread]
	switch key {
	case Comm:
		return thread.Comm
	case Pid:
		return number(thread.Pid)
	case Tid:
		return number(thread.Tid)
	case CPU:
		return number(g.cpu)
	case Cgroup:
		return cmp.Or(thread.Cgroup, Unknown)
	case DSO, Symbol, SourceLine:
		return ""
	}
	switch {
	case g.hook != "" && key == Attach:
		return g.hook
	case g.hook != "":
		return HookOverhead
	case g.program == nil:
		return NotBPF
	case key == Helper:
		return cmp.Or(g.helper, OwnCode)
	case key == Map:
		return cmp.Or(g.mapUsed, NoMap)
	case key == Owner:
		return cmp.Or(g.program.Owner(), Unknown)
	case key == Attach:
		return cmp.Or(g.program.Attach(), Unknown)
	}
	return g.program.Name
}

func number(n int32) string {
	if n < 0 {
		return Unknown
	}
	return strconv.Itoa(int(n))
}

// frame is the values of the keys that describe a frame. Those that are not asked for stay zero.
type frame struct {
	dso, symbol, line string
	kind              profile.Kind
}

func (f *frame) value(key Key) string {
	switch key {
	case DSO:
		return f.dso
	case Symbol:
		return f.symbol
	case SourceLine:
		return f.line
	}
	return ""
}

func functionName(f *profile.Function) string {
	if f.Inlined {
		return f.Name + " (inlined)"
	}
	return f.Name
}

// interned numbers distinct values.
type interned[T comparable] struct {
	ids    map[T]uint32
	values []T
}

func (t *interned[T]) id(value T) uint32 {
	id, known := t.ids[value]
	if !known {
		if t.ids == nil {
			t.ids = map[T]uint32{}
		}
		id = uint32(len(t.values))
		t.ids[value], t.values = id, append(t.values, value)
	}
	return id
}
