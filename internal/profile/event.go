package profile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Event is what was sampled, with the sums of its samples.
type Event struct {
	Name    string
	Samples uint64
	Period  uint64
	// Parts are the indexes in Profile.Events of what it stands for. There are several for a hybrid CPU's
	// copies of one event. They are set in the events that Profile's methods return.
	Parts []int32
	// IsTime says that periods are nanoseconds of CPU time. For those of another time, Elapsed is set instead.
	IsTime  bool
	Elapsed Elapsed
	// Maskable says that the event cannot sample while interrupts are off.
	Maskable bool
	// HasStacks says that samples were recorded with their callers.
	HasStacks bool
	// ByFramePointers says that the profile has those in user code, and that they were found that way.
	ByFramePointers bool
	// NoKernel says that the event left out kernel mode, and so all BPF code.
	NoKernel bool
	// Traced says that the samples were made from a hardware trace.
	Traced bool
	// HasOutput says that samples have the record of a tracepoint or probe, whose members are Fields.
	HasOutput bool
	Fields    []string
	// Dummy marks an event that never samples, and only carries other records.
	Dummy bool
}

// Has reports whether a sample is of this event.
func (e *Event) Has(s *Sample) bool { return slices.Contains(e.Parts, s.Event) }

// IsShown reports whether the event is more than a carrier of other records.
func (e *Event) IsShown() bool { return !e.Dummy || e.Samples > 0 }

var (
	// coreCopy is an event on the PMU of one kind of core, with its modifiers inside the slashes or after them.
	coreCopy = regexp.MustCompile(`^((?:cpu_|armv\d|apple_)\w*)/([^/]+)/:?(\w*)$`)
	// rawCode is an event by number, which means something else to each kind of core.
	rawCode = regexp.MustCompile(`(^|,)(event=|config=|r(0x)?[[:xdigit:]]+($|[,:]))`)
)

// splitCopy takes cpu_core/cycles/u apart into cpu_core and cycles:u. The PMU is "" for any other kind of name.
func splitCopy(name string) (pmu, event string) {
	parts := coreCopy.FindStringSubmatch(name)
	if parts == nil || rawCode.MatchString(parts[2]) {
		return "", name
	}
	if parts[3] == "" {
		return parts[1], parts[2]
	}
	return parts[1], parts[2] + ":" + parts[3]
}

// PMU names the kind of core that counted one of a hybrid CPU's events, or is "".
func (e *Event) PMU() string {
	pmu, _ := splitCopy(e.Name)
	return pmu
}

// RecordedEvents returns the events as the file has them.
func (p *Profile) RecordedEvents() []Event {
	events := slices.Clone(p.Events)
	for i := range events {
		events[i].Parts = []int32{int32(i)}
	}
	return events
}

// JoinedEvents returns the events as the user asked for them: a hybrid CPU's copies of one are one.
func (p *Profile) JoinedEvents() []Event {
	var joined []Event
	// open has the place in joined that the next copy of an event may go to.
	open := map[string]int{}
	for _, event := range p.RecordedEvents() {
		pmu, name := splitCopy(event.Name)
		at, isOpen := open[name]
		if pmu != "" && isOpen && !p.hasPMU(&joined[at], pmu) {
			joined[at].Name = name
			joined[at].Samples += event.Samples
			joined[at].Period += event.Period
			joined[at].Parts = append(joined[at].Parts, event.Parts...)
			continue
		}
		if pmu != "" {
			open[name] = len(joined)
		}
		joined = append(joined, event)
	}
	return joined
}

func (p *Profile) hasPMU(event *Event, pmu string) bool {
	return slices.ContainsFunc(event.Parts, func(part int32) bool { return p.Events[part].PMU() == pmu })
}

// SampledEvents returns the joined events that have samples. If none has, it returns the first.
func (p *Profile) SampledEvents() []Event {
	events := p.JoinedEvents()
	sampled := slices.DeleteFunc(slices.Clone(events), func(event Event) bool { return event.Samples == 0 })
	switch {
	case len(sampled) > 0:
		return sampled
	case len(events) > 0:
		return events[:1]
	}
	return []Event{{}}
}

// MainEvent is the event that views of a single event show: the first that has samples.
func (p *Profile) MainEvent() Event { return p.SampledEvents()[0] }

// FindEvent returns the event of a name, with or without its modifiers, or one PMU's copy of it.
// "" stands for the main event.
func (p *Profile) FindEvent(name string) (Event, error) {
	if name == "" {
		return p.MainEvent(), nil
	}
	events := slices.Concat(p.JoinedEvents(), p.RecordedEvents())
	at := slices.IndexFunc(events, func(e Event) bool { return e.Name == name })
	if at < 0 {
		// Modifiers follow a colon, or the slash that ends a PMU's event.
		bare := name
		if !strings.HasSuffix(name, "/") || strings.Count(name, "/") < 2 {
			bare += ":"
		}
		at = slices.IndexFunc(events, func(e Event) bool { return strings.HasPrefix(e.Name, bare) })
	}
	if at >= 0 {
		return events[at], nil
	}
	var names []string
	for _, event := range events {
		if !slices.Contains(names, event.Name) {
			names = append(names, event.Name)
		}
	}
	return Event{}, fmt.Errorf("the recording has no event %q; it has %s", name, strings.Join(names, ", "))
}
