package event

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/format/perfdata"
)

// commonTerms can stand between the slashes of any event.
var commonTerms = []string{
	"name", "period", "freq", "call-graph", "stack-size", "max-stack", "inherit", "no-inherit",
	"config", "config1", "config2", "config3",
}

// term is "name=value", or a name alone.
type term struct {
	name, value string
	hasValue    bool
}

func splitTerms(list string) []term {
	var terms []term
	for list != "" {
		end := indexUnquoted(list, ",")
		name, value, hasValue := strings.Cut(list[:end], "=")
		terms = append(terms, term{strings.TrimSpace(name), strings.Trim(strings.TrimSpace(value), "'"), hasValue})
		list = strings.TrimPrefix(list[end:], ",")
	}
	return terms
}

// number is the term's value, in decimal or after 0x in hex. A name alone means 1.
func (t term) number(least, most uint64) (uint64, error) {
	if !t.hasValue {
		return 1, nil
	}
	digits, isHex := strings.CutPrefix(strings.ToLower(t.value), "0x")
	base := 10
	if isHex {
		base = 16
	}
	n, err := strconv.ParseUint(digits, base, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, fmt.Errorf("%s needs a number, not %q", t.name, t.value)
	case err != nil || n < least || n > most:
		return 0, fmt.Errorf("%s must be from %d to %d", t.name, least, most)
	}
	return n, nil
}

// applyTerms sets the terms in order, except that the user's own win over those of an alias.
func (e *Event) applyTerms(terms []term) error {
	var implied, own []term
	for _, t := range terms {
		if expansion, ok := e.expandAlias(t); ok && !e.staysGeneric(t, terms) {
			implied = append(implied, expansion...)
		} else {
			own = append(own, t)
		}
	}
	for _, t := range implied {
		if t.value != "?" {
			if err := e.applyTerm(t); err != nil {
				return err
			}
		} else if !slices.ContainsFunc(own, func(given term) bool { return given.name == t.name }) {
			return fmt.Errorf("it needs a value for %s, as in %s/…,%s=1/", t.name, e.PMU.Name, t.name)
		}
	}
	for _, t := range own {
		if err := e.applyTerm(t); err != nil {
			return err
		}
	}
	return nil
}

// staysGeneric reports whether a name means the generic event, though the PMU lists it too. A hybrid CPU's PMUs list
// instructions but not cycles, and the two must be known for a pair. Terms that set bits need the PMU's own code.
func (e *Event) staysGeneric(t term, all []term) bool {
	attr, isGeneric := perfdata.GenericEvent(t.name)
	setsBits := func(other term) bool {
		return strings.HasPrefix(other.name, "config") || slices.Contains(e.PMU.Terms(), other.name)
	}
	isKindOfCore := e.PMU.Core && e.PMU.CPUs != nil
	return isGeneric && attr.Type == perfdata.PMUHardware && isKindOfCore && !slices.ContainsFunc(all, setsBits)
}

// expandAlias returns the terms that an event named in sysfs stands for, and takes its scale.
func (e *Event) expandAlias(t term) ([]term, bool) {
	typed := t.name
	if t.name == "event" {
		typed = t.value
	} else if t.hasValue {
		return nil, false
	}
	if e.PMU == nil || slices.Contains(e.PMU.Terms(), typed) {
		return nil, false
	}
	name, ok := e.PMU.alias(typed)
	if !ok {
		return nil, false
	}
	scale, _ := e.PMU.Read("events/" + name + ".scale")
	e.Scale, _ = strconv.ParseFloat(scale, 64)
	e.Unit, _ = e.PMU.Read("events/" + name + ".unit")
	definition, _ := e.PMU.Read("events/" + name)
	return splitTerms(definition), true
}

func (e *Event) applyTerm(t term) (err error) {
	if e.Probe != nil && t.isField() {
		return e.Probe.addField(t)
	}
	var n uint64
	switch t.name {
	case "":
		return errors.New("a term is empty")
	case "name":
		if t.value == "" {
			return errors.New("name needs a value")
		}
		e.Name = t.value
	case "period":
		e.Attr.SamplePeriod, err = t.number(1, math.MaxInt64)
		e.Attr.Flags &^= perfdata.FlagFreq
	case "freq":
		e.Attr.SamplePeriod, err = t.number(1, math.MaxInt32)
		e.Attr.Flags |= perfdata.FlagFreq
	case "call-graph":
		if !slices.Contains([]string{"fp", "dwarf", "lbr", "no"}, t.value) {
			return fmt.Errorf("call-graph must be fp, dwarf, lbr or no, not %q", t.value)
		}
		e.CallGraph = t.value
	case "stack-size":
		n, err = t.number(1, math.MaxUint16&^7)
		e.Attr.StackUser = uint32(n+7) &^ 7
	case "max-stack":
		n, err = t.number(1, math.MaxUint16)
		e.Attr.MaxStack = uint16(n)
	case "inherit", "no-inherit":
		n, err = t.number(0, 1)
		e.NoInherit = (n == 1) == (t.name == "no-inherit")
	case "config", "config1", "config2", "config3":
		*configWord(&e.Attr, t.name), err = t.number(0, math.MaxUint64)
		e.Terms = append(e.Terms, t.name)
	default:
		return e.applyPMUTerm(t)
	}
	return err
}

func (e *Event) applyPMUTerm(t term) error {
	if e.Probe != nil {
		return unknownProbeTerm(t)
	}
	if e.PMU == nil {
		return fmt.Errorf("unknown term %q%s", t.name, spelling.Hint(t.name, commonTerms))
	}
	if sink, ok := strings.CutPrefix(t.name, "@"); ok && sink != "" {
		e.Sink = sink
		return nil
	}
	if slices.Contains(e.PMU.Terms(), t.name) {
		value, err := t.number(0, math.MaxUint64)
		if err != nil {
			return err
		}
		e.Terms = append(e.Terms, t.name)
		return e.PMU.Set(&e.Attr, t.name, value)
	}
	if attr, ok := perfdata.GenericEvent(t.name); ok && !t.hasValue {
		switch {
		case attr.Type == perfdata.PMURaw:
			e.Attr.Config = attr.Config
			return nil
		case e.PMU.Core && attr.Type != perfdata.PMUSoftware:
			e.Attr.Type, e.Attr.Config = attr.Type, attr.Config
			return nil
		}
	}
	known := e.PMU.Terms()
	hint := spelling.Hint(t.name, slices.Concat(known, e.PMU.Aliases(), commonTerms))
	if hint == "" && len(known) > 0 {
		hint = "; its terms are " + strings.Join(known, ", ")
	}
	return fmt.Errorf("%s has no term or event %q%s", e.PMU.Name, t.name, hint)
}
