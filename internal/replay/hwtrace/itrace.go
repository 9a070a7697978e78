package hwtrace

import (
	"fmt"
	"strconv"
	"strings"
)

// Itrace says which events to make of a hardware trace, as perf's option of that name does.
type Itrace struct {
	// Instructions gives a sample for each Period of the Unit. A period of 0 gives one for every instruction.
	Instructions bool
	Period       uint64
	Unit         PeriodUnit
	// Branches gives every branch that was taken. Calls and Returns give only those.
	Branches, Calls, Returns bool
	Errors, Power, PTWrites  bool
	// Callers, if not 0, is the most frames in the stack that each instruction sample gets.
	Callers int
	// Skip is the number of instruction and branch events to leave out at the start.
	Skip uint64
	// Timeless ignores the times in the trace.
	Timeless bool
	// Ignored has the letters that perf knows and that have no effect here.
	Ignored string
}

// PeriodUnit is what an Itrace's period counts. In a trace without times, every unit counts instructions.
type PeriodUnit uint8

// The units.
const (
	Nanoseconds PeriodUnit = iota
	Instructions
	Ticks
)

const (
	// DefaultCallers is the depth of a stack, unless an Itrace gives one.
	DefaultCallers = 16
	maxCallers     = 1024
	defaultPeriod  = 100_000
)

// ParseItrace reads the value of --itrace.
func ParseItrace(spec string) (*Itrace, error) {
	t := &Itrace{Period: defaultPeriod}
	for rest := spec; rest != ""; {
		letter := rest[0]
		var err error
		rest, err = t.takeOption(letter, rest[1:])
		if err != nil {
			return nil, err
		}
		// perf's flags after e and d choose among its own messages.
		for (letter == 'e' || letter == 'd') && len(rest) > 1 && (rest[0] == '+' || rest[0] == '-') {
			rest = rest[2:]
		}
	}
	if !t.Instructions && !t.AnyBranches() && !t.Errors && !t.Power && !t.PTWrites {
		t.Instructions = true
		t.Branches = true
		t.Errors = true
		t.Power = true
		t.PTWrites = true
	}
	return t, nil
}

// takeOption applies a letter, and returns the text that is left after the letter's arguments.
func (t *Itrace) takeOption(letter byte, text string) (rest string, err error) {
	switches := map[byte]*bool{
		'b': &t.Branches, 'c': &t.Calls, 'r': &t.Returns,
		'e': &t.Errors, 'p': &t.Power, 'w': &t.PTWrites, 'Z': &t.Timeless,
	}
	rest = text
	switch {
	case letter == ' ' || letter == ',':
	case letter == 'i':
		t.Instructions = true
		t.Period, err = takeNumber(&rest, defaultPeriod)
		if rest != text {
			rest = t.takeUnit(rest)
		}
	case letter == 'g':
		var callers uint64
		callers, err = takeNumber(&rest, DefaultCallers)
		if callers == 0 || callers > maxCallers {
			err = fmt.Errorf("a stack can have from 1 to %d frames", maxCallers)
		}
		t.Callers = int(callers)
	case letter == 's':
		t.Skip, err = takeNumber(&rest, 0)
	case switches[letter] != nil:
		*switches[letter] = true
	case strings.IndexByte("xoIdfmMtaGlLqAyT", letter) >= 0:
		_, err = takeNumber(&rest, 0)
		t.Ignored += string(letter)
	default:
		err = fmt.Errorf("%q is no option; give some of i (instructions, with a period such as i1i or i10us), "+
			"b (branches), c (calls), r (returns), e (errors), g (stacks), p, w, s and Z", letter)
	}
	return rest, err
}

// takeNumber removes the digits from the start of a text, and returns their value.
func takeNumber(text *string, otherwise uint64) (uint64, error) {
	rest := strings.TrimLeft(*text, "0123456789")
	digits := strings.TrimSuffix(*text, rest)
	*text = rest
	if digits == "" {
		return otherwise, nil
	}
	value, err := strconv.ParseUint(digits, 10, 40)
	if err != nil {
		return 0, fmt.Errorf("%s is too large", digits)
	}
	return value, nil
}

func (t *Itrace) takeUnit(text string) (rest string) {
	for suffix, scale := range map[string]uint64{"ms": 1e6, "us": 1e3, "ns": 1} {
		if rest, ok := strings.CutPrefix(text, suffix); ok {
			t.Period *= scale
			return rest
		}
	}
	for suffix, unit := range map[string]PeriodUnit{"i": Instructions, "t": Ticks} {
		if rest, ok := strings.CutPrefix(text, suffix); ok {
			t.Unit = unit
			return rest
		}
	}
	return text
}

// WithCallers returns the same choice, with stacks for the instructions. nil stays nil.
func (t *Itrace) WithCallers() *Itrace {
	if t == nil || t.Callers > 0 {
		return t
	}
	with := *t
	with.Callers = DefaultCallers
	return &with
}

// AnyBranches reports whether branches of any kind are events.
func (t *Itrace) AnyBranches() bool { return t.Branches || t.Calls || t.Returns }

// Exact reports whether every instruction is a sample.
func (t *Itrace) Exact() bool {
	return t.Instructions && (t.Period == 0 || t.Period == 1 && t.Unit == Instructions)
}
