// Package eventlist describes what -e can name, for listing.
package eventlist

// List is some events, by kind and then by name.
type List struct {
	Events []Event
	// Warnings say which events could not be looked for.
	Warnings []string
}

// Kind is a sort of event. Its text is part of the JSON output.
type Kind string

// The kinds, in the order of a list.
const (
	Hardware   Kind = "hardware"
	Software   Kind = "software"
	Tool       Kind = "tool"
	Cache      Kind = "cache"
	PMU        Kind = "pmu"
	Tracepoint Kind = "tracepoint"
	USDT       Kind = "usdt"
	Uprobe     Kind = "uprobe"
	Kprobe     Kind = "kprobe"
)

// Event is one of a list.
type Event struct {
	Name    string // as -e takes it
	Kind    Kind
	Aliases []string
	// PMUs count it. A hybrid CPU has one for each kind of core.
	PMUs []string
	// Encoding is the event by its numbers, and Unit that of its counts. Either may be "".
	Encoding, Unit string
	// Fields are a tracepoint's, or the arguments of a USDT probe. Sites are that probe's.
	Fields []Field
	Sites  []Site
}

// Field is something that an event's samples have, and that its filters can test.
type Field struct {
	Name, Type string
	IsReadable bool
}

// Site is one place of a USDT probe.
type Site struct {
	Address      uint64
	Function     string // "" if unknown
	HasSemaphore bool
	Arguments    string // in the assembler's syntax
}
