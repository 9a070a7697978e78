package listing

import (
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/analysis/eventlist"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/features"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
)

var hostKinds = []eventlist.Kind{
	eventlist.Hardware, eventlist.Software, eventlist.Tool, eventlist.Cache, eventlist.PMU, eventlist.Tracepoint,
}

var genericKinds = map[uint32]eventlist.Kind{
	perfdata.PMUHardware: eventlist.Hardware, perfdata.PMUSoftware: eventlist.Software, perfdata.PMUCache: eventlist.Cache,
}

func (l *lister) ofHost(kinds []eventlist.Kind, matches func(name string) bool) (events []eventlist.Event, _ error) {
	for _, kind := range kinds {
		var found []eventlist.Event
		var err error
		switch kind {
		case eventlist.Tool:
			found = toolEvents()
		case eventlist.PMU:
			found = l.pmuEvents()
		case eventlist.Tracepoint:
			found, err = l.tracepoints(matches)
		default:
			found = l.genericEvents(kind)
		}
		if err != nil && len(kinds) == 1 {
			return nil, err
		}
		if err != nil {
			l.warn("tracepoints are left out: " + err.Error())
		}
		found = slices.DeleteFunc(found, func(e eventlist.Event) bool {
			return !matches(e.Name) && !slices.ContainsFunc(e.Aliases, matches)
		})
		slices.SortFunc(found, func(a, b eventlist.Event) int { return strings.Compare(a.Name, b.Name) })
		events = append(events, found...)
	}
	return events, nil
}

func toolEvents() (events []eventlist.Event) {
	for _, name := range event.ToolEvents() {
		events = append(events, eventlist.Event{Name: name, Kind: eventlist.Tool})
	}
	return events
}

func encodingOf(kind uint32, config uint64) string {
	return fmt.Sprintf("type=%d,config=%#x", kind, config)
}

// genericEvents have the same names everywhere, so only a try tells which of them this host has.
func (l *lister) genericEvents(kind eventlist.Kind) (events []eventlist.Event) {
	for _, name := range perfdata.GenericEventNames() {
		attr, _ := perfdata.GenericEvent(name)
		if genericKinds[attr.Type] != kind {
			continue
		}
		// Other spellings follow the usual one.
		if usual := attr.GenericName(); name != usual {
			if last := len(events) - 1; last >= 0 && events[last].Name == usual {
				events[last].Aliases = append(events[last].Aliases, name)
			}
			continue
		}
		if pmus, found := l.pmusWith(name); found {
			encoding := encodingOf(attr.Type, attr.Config)
			events = append(events, eventlist.Event{Name: name, Kind: kind, PMUs: pmus, Encoding: encoding})
		}
	}
	return events
}

// pmusWith tries a generic event, on each kind of core.
func (l *lister) pmusWith(name string) (pmus []string, found bool) {
	copies, _ := event.Parse(name, l.catalog) // a name that gives no event is not listed
	cores := l.catalog.CorePMUs()
	for _, e := range copies {
		isSoftware := e.Attr.Type == perfdata.PMUSoftware
		has, err := features.HasEvent(e.Attr)
		if err != nil {
			l.warn("generic events could not be tried, so some that are listed may be absent: " + err.Error())
			has = isSoftware || len(cores) > 0
		}
		switch {
		case !has:
			continue
		case isSoftware:
			pmus = append(pmus, "software")
		case e.PMU != nil:
			pmus = append(pmus, e.PMU.Name)
		case len(cores) > 0:
			pmus = append(pmus, cores[0].Name)
		}
		found = true
	}
	return pmus, found
}

func (l *lister) pmuEvents() (events []eventlist.Event) {
	for _, pmu := range l.catalog.PMUs() {
		for _, alias := range pmu.Aliases() {
			terms, _ := pmu.Read("events/" + alias)
			unit, _ := pmu.Read("events/" + alias + ".unit")
			events = append(events, eventlist.Event{
				Name: pmu.Name + "/" + alias + "/", Kind: eventlist.PMU, PMUs: []string{pmu.Name},
				Encoding: pmu.Name + "/" + terms + "/", Unit: unit,
			})
		}
	}
	return events
}

func (l *lister) tracepoints(matches func(name string) bool) (events []eventlist.Event, _ error) {
	names, err := l.catalog.TracepointNames()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !matches(name) {
			continue
		}
		listed := eventlist.Event{Name: name, Kind: eventlist.Tracepoint, PMUs: []string{"tracepoint"}}
		if l.Details {
			l.addFormat(&listed)
		}
		events = append(events, listed)
	}
	return events, nil
}

func (l *lister) addFormat(listed *eventlist.Event) {
	system, name, _ := strings.Cut(listed.Name, ":")
	tracing, _ := l.catalog.Tracing() // it gave the name
	format, err := tracing.Format(system, name)
	if err != nil {
		l.warn("the fields of " + listed.Name + " are left out: " + err.Error())
		return
	}
	listed.Encoding = encodingOf(perfdata.PMUTracepoint, format.ID)
	for _, field := range format.OwnFields() {
		listed.Fields = append(listed.Fields, eventlist.Field{Name: field.Name, Type: typeOf(field), IsReadable: true})
	}
}

func typeOf(field tracefmt.Field) string {
	switch {
	case field.Layout == tracefmt.Scalar:
		return field.Type
	case field.Layout == tracefmt.Array && field.Size > 0:
		return fmt.Sprintf("%s[%d]", field.Type, field.Size/field.ElementSize)
	}
	return field.Type + "[]"
}
