package event

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/host"
	"hotbee/internal/format/perfdata"
)

// Parse reads one -e argument: a list of events and groups. One name can give several
// events: a glob of tracepoints, or a hardware event on each kind of core of a hybrid CPU.
func Parse(list string, catalog *Catalog) ([]Event, error) {
	events, err := ParseWithFilters(list, catalog)
	if i := slices.IndexFunc(events, func(e Event) bool { return e.Probe != nil || e.File != "" }); i >= 0 {
		return nil, fmt.Errorf("event %q: probes and filters cannot be used here", events[i].Name)
	}
	return events, err
}

// ParseWithFilters also accepts probes and files of filters, which the caller must turn into events that can be opened.
func ParseWithFilters(list string, catalog *Catalog) ([]Event, error) {
	groups, err := splitList(list)
	if err != nil {
		return nil, fmt.Errorf("event %q: %w", list, err)
	}
	var events []Event
	for _, group := range groups {
		parsed, err := catalog.group(group)
		if err != nil {
			return nil, err
		}
		events = append(events, parsed...)
	}
	return events, nil
}

// unfinished is an event whose modifiers wait until its place in a group is known.
type unfinished struct {
	Event
	modifiers string
}

func (c *Catalog) group(group spelledGroup) ([]Event, error) {
	var members []unfinished
	for _, s := range group.events {
		resolved, err := c.resolve(s)
		if err != nil {
			return nil, fmt.Errorf("event %q: %w", s.text, err)
		}
		if group.braces && isFile(s.head) {
			return nil, fmt.Errorf("event %q: a file of filters cannot be in a group; name it beside the group", s.text)
		}
		if group.braces && needsNoCounter(s.head) {
			return nil, fmt.Errorf("event %q: it needs no counter, so it cannot be in a group; name it beside the group", s.text)
		}
		members = append(members, resolved...)
	}
	var events []Event
	for _, part := range splitByPMU(members) {
		for i, member := range part {
			member.Member = i > 0 && group.braces
			if i == 0 {
				member.GroupName = group.name
			}
			if err := member.modify(member.modifiers + group.modifiers); err != nil {
				return nil, fmt.Errorf("event %q: %w", member.Name, err)
			}
			events = append(events, member.Event)
		}
	}
	return events, nil
}

// splitByPMU makes a group for each PMU that is tied to some CPUs, since a group cannot span two.
// An event that runs anywhere joins each group on that group's CPUs, so that it is still counted once.
func splitByPMU(members []unfinished) [][]unfinished {
	var pmus []*PMU
	for _, member := range members {
		if member.CPUs != nil && !slices.Contains(pmus, member.PMU) {
			pmus = append(pmus, member.PMU)
		}
	}
	if len(pmus) == 0 {
		return [][]unfinished{members}
	}
	parts := make([][]unfinished, len(pmus))
	var covered []int
	for i, pmu := range pmus {
		fresh := !slices.ContainsFunc(pmu.CPUs, func(cpu int) bool { return slices.Contains(covered, cpu) })
		for _, member := range members {
			if member.PMU == pmu || member.CPUs == nil && fresh {
				member.CPUs = pmu.CPUs
				parts[i] = append(parts[i], member)
			}
		}
		covered = append(covered, pmu.CPUs...)
	}
	return parts
}

// resolve finds the events that one spelling stands for.
func (c *Catalog) resolve(s spelled) ([]unfinished, error) {
	if isProbe(s.head) {
		probe, err := parseProbe(s.head)
		e := Event{Name: s.head, Probe: probe}
		err = cmp.Or(err, e.applyTerms(splitTerms(s.terms)))
		return []unfinished{{e, s.modifiers}}, err
	}
	if isFile(s.head) {
		return []unfinished{{Event: Event{Name: s.head, File: s.head}}}, nil
	}
	if isBreakpoint(s.head) {
		attr, modifiers, err := breakpoint(s.head)
		return []unfinished{{Event{Name: s.text, Attr: attr}, modifiers}}, err
	}
	name, suffix, hasSuffix := strings.Cut(s.head, ":")
	if pmus := c.matchPMUs(name); s.hasTerms && !hasSuffix && len(pmus) > 0 {
		return c.onPMUs(pmus, s, s.terms)
	}
	switch {
	case needsNoCounter(name) && s.text != name:
		return nil, errors.New("it takes no modifiers or terms")
	case name == perfdata.OffCPUEvent:
		return []unfinished{{Event: Waits()}}, nil
	case needsNoCounter(name):
		return []unfinished{{Event: Event{Name: name, Unit: "ns", IsTool: true}}}, nil
	}
	attr, isGeneric := perfdata.GenericEvent(name)
	named := slices.DeleteFunc(slices.Clone(c.PMUs()), func(p *PMU) bool {
		_, has := p.alias(name)
		return isGeneric || !has
	})
	if !isGeneric && len(named) == 0 {
		if hasSuffix && !isModifiers(suffix) {
			return c.onTracepoints(s)
		}
		return nil, c.unknown(name, s.hasTerms)
	}
	s.modifiers = suffix + s.modifiers
	terms := strings.TrimSuffix(name+","+s.terms, ",")
	if !isGeneric {
		return c.onPMUs(named, s, terms)
	}
	if cores := c.CorePMUs(); len(cores) > 1 && attr.Type != perfdata.PMUSoftware {
		return c.onPMUs(cores, s, terms)
	}
	e := Event{Name: s.text, Attr: attr}
	err := e.applyTerms(splitTerms(s.terms))
	return []unfinished{{e, s.modifiers}}, err
}

func (c *Catalog) onPMUs(pmus []*PMU, s spelled, terms string) ([]unfinished, error) {
	events := make([]unfinished, len(pmus))
	for i, pmu := range pmus {
		e := Event{Name: s.text, Attr: perfdata.Attr{Type: pmu.Type}, PMU: pmu, CPUs: pmu.CPUs}
		if len(pmus) > 1 {
			e.Name = pmu.Name + "/" + terms + "/" + s.modifiers
		}
		if err := e.applyTerms(splitTerms(terms)); err != nil {
			return nil, err
		}
		// On a hybrid CPU, a generic event names its PMU in the upper half of its config.
		if e.Attr.Type != pmu.Type && len(c.CorePMUs()) > 1 {
			e.Attr.Config |= uint64(pmu.Type) << 32
		}
		events[i] = unfinished{e, s.modifiers}
	}
	return events, nil
}

func (c *Catalog) onTracepoints(s spelled) ([]unfinished, error) {
	system, rest, _ := strings.Cut(s.head, ":")
	name, modifiers, _ := strings.Cut(rest, ":")
	formats, err := c.tracepoints(system, name)
	if err != nil {
		return nil, err
	}
	events := make([]unfinished, len(formats))
	for i, format := range formats {
		attr := perfdata.Attr{Type: perfdata.PMUTracepoint, Config: format.ID}
		e := Event{Name: format.FullName(), Attr: attr, Tracepoint: format}
		if err := e.applyTerms(splitTerms(s.terms)); err != nil {
			return nil, err
		}
		events[i] = unfinished{e, modifiers + s.modifiers}
	}
	return events, nil
}

func (c *Catalog) unknown(name string, hasTerms bool) error {
	if !hasTerms {
		return errors.New("no such event" + cmp.Or(c.nameHint(name), "; 'hotbee list' shows those of this host"))
	}
	return c.UnknownPMU(name)
}

// UnknownPMU is the error for a name that none of the host's PMUs has.
func (c *Catalog) UnknownPMU(name string) error {
	var pmus []string
	for _, pmu := range c.PMUs() {
		pmus = append(pmus, pmu.Name)
	}
	candidates := slices.Concat(pmus, perfdata.GenericEventNames())
	hint := cmp.Or(spelling.Hint(name, candidates), "; it has "+strings.Join(pmus, ", "))
	return fmt.Errorf("this host has no PMU named %q%s", name, hint)
}

func tracingError(err error) error { return host.Explain(err, host.ReadTracefs) }
