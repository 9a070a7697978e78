// Package filtering turns -e, --filter and --set into events and their BPF filters, for record and stat.
package filtering

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/compile/clang"
	"hotbee/internal/compile/object"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
)

// Request is what the command line says about events and filters.
type Request struct {
	Events   []string // each as one -e
	Filters  []Expression
	Globals  []string // each as one --set
	Compiler clang.Options
	// Scope is where the names of libraries and commands are looked up.
	Scope binaries.Scope
	// Diagnostics gets the compiler's warnings. It may be nil.
	Diagnostics func(message string)
}

// Expression is a --filter.
type Expression struct {
	Spec int // the index of the -e before it, or -1
	Text string
}

// Needed reports whether the request has anything for BPF to do.
func (r *Request) Needed() bool {
	return len(r.Filters)+len(r.Globals) > 0 || slices.ContainsFunc(r.Events, event.NamesFilters)
}

// Event is an event with its filter.
type Event struct {
	event.Event
	// Spec is the index of the -e that named it. Beyond them stands the default event, if a filter needs one.
	Spec int
	// Filter is nil for an event that BPF has nothing to do with. Otherwise pass it to filter.Load.
	Filter *filter.Filter
}

type resolver struct {
	*Request
	catalog *event.Catalog
	events  []Event
	objects []*object.Object
	unbound []unbound
	probes  int
}

// unbound is a program whose section names a kind of event, but not the event.
type unbound struct {
	section
	spec int
}

// Resolve compiles the files, finds the probes' places and gives each event its filter. It loads nothing.
func Resolve(request Request, catalog *event.Catalog) ([]Event, error) {
	r := &resolver{Request: &request, catalog: catalog}
	for i, spec := range r.Events {
		if err := r.addList(spec, i); err != nil {
			return nil, err
		}
	}
	if len(r.Globals) > 0 && len(r.objects) == 0 {
		return nil, errors.New("--set is for the globals of a filter in C; name one with -e FILE.c or -e FILE.o")
	}
	if err := object.SetGlobals(r.Globals, r.objects...); err != nil {
		return nil, err
	}
	wantsSamples := len(r.Events) == 0 || slices.ContainsFunc(r.unbound, func(u unbound) bool { return u.kind == samples })
	if wantsSamples && !slices.ContainsFunc(r.events, func(e Event) bool { return kindOf(&e) == samples }) {
		if err := r.addList(event.Default, len(r.Events)); err != nil {
			return nil, err
		}
	}
	for _, program := range r.unbound {
		if err := r.bind(program); err != nil {
			return nil, err
		}
	}
	for _, expression := range r.Filters {
		if err := r.addExpression(expression); err != nil {
			return nil, err
		}
	}
	return r.events, r.check()
}

func (r *resolver) addList(list string, spec int) error {
	parsed, err := event.ParseWithFilters(list, r.catalog)
	if err != nil {
		return err
	}
	for _, e := range parsed {
		switch {
		case e.File != "":
			err = r.addFile(e.File, spec)
		case e.Probe != nil:
			err = r.addProbe(e, spec)
			if err != nil {
				err = fmt.Errorf("%s: %w", e.Name, err)
			}
		default:
			r.events = append(r.events, Event{Event: e, Spec: spec})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) addFile(path string, spec int) error {
	o, err := object.Open(path, r.Compiler)
	if err != nil {
		return err
	}
	if o.Warnings != "" && r.Diagnostics != nil {
		r.Diagnostics(o.Warnings)
	}
	r.objects = append(r.objects, o)
	sections, err := sectionsOf(o, runtime.GOARCH)
	if err != nil {
		return err
	}
	for _, s := range sections {
		if s.event == "" {
			r.unbound = append(r.unbound, unbound{s, spec})
			continue
		}
		first := len(r.events)
		if err := r.addList(s.event, spec); err != nil {
			return fmt.Errorf("%s: SEC(%q): %w", path, s.program.SectionName, err)
		}
		for i := first; i < len(r.events); i++ {
			f := r.events[i].filter()
			f.Object, f.Program = o, s.program
		}
	}
	return nil
}

// filter returns the event's filter, which it creates if need be.
func (e *Event) filter() *filter.Filter {
	if e.Filter == nil {
		e.Filter = &filter.Filter{Event: e.Name, Format: e.Tracepoint}
	}
	return e.Filter
}

func kindOf(e *Event) string {
	switch {
	case e.Probe != nil:
		return e.Probe.Kind()
	case e.Tracepoint != nil:
		return tracepoint
	case e.Attr.IsDummy():
		return ""
	}
	return samples
}

// bind puts a program on the events of its kind in the same -e, or failing those, in any.
func (r *resolver) bind(program unbound) error {
	var near, far []*Event
	for i := range r.events {
		e := &r.events[i]
		hasProgram := e.Filter != nil && e.Filter.Program != nil
		if kindOf(e) != program.kind || hasProgram {
			continue
		}
		far = append(far, e)
		if e.Spec == program.spec {
			near = append(near, e)
		}
	}
	if near == nil {
		near = far
	}
	if near == nil {
		return fmt.Errorf("%s: %s has SEC(%q), so it needs an event of its own beside it, as in -e %[1]s,%[4]s",
			program.object.Path, program.program.Name, program.program.SectionName, exampleEvents[program.kind])
	}
	for _, e := range near {
		f := e.filter()
		f.Object, f.Program = program.object, program.program
	}
	return nil
}

// addExpression filters every event of the -e before it, as in perf.
func (r *resolver) addExpression(expression Expression) error {
	if expression.Spec < 0 && len(r.Events) > 0 {
		return errors.New("--filter goes after the -e that it is for")
	}
	// Where that -e has no event of its own, the default event may stand in for it.
	for _, spec := range []int{expression.Spec, len(r.Events)} {
		found := false
		for i := range r.events {
			if e := &r.events[i]; e.Spec == spec {
				f := e.filter()
				f.Expressions = append(f.Expressions, expression.Text)
				found = true
			}
		}
		if found {
			return nil
		}
	}
	return fmt.Errorf("--filter follows -e %s, which has no event of its own; put it after the event",
		r.Events[expression.Spec])
}

// check refuses what a hook's wrapper cannot do as the kernel would.
func (r *resolver) check() error {
	for i, e := range r.events {
		if e.Filter == nil || !e.Filter.IsHook() {
			continue
		}
		inUserMode := e.Tracepoint.System == "syscalls" || e.Probe != nil && e.Probe.User
		switch {
		case e.Member || i+1 < len(r.events) && r.events[i+1].Member:
			return fmt.Errorf("%s cannot be in a group, since BPF writes its samples", e.Name)
		case e.Attr.Has(perfdata.FlagExcludeKernel) && !inUserMode:
			return fmt.Errorf("%s happens in the kernel, so a filter on it cannot go with :u", e.Name)
		case e.Attr.Has(perfdata.FlagFreq):
			return fmt.Errorf("%s takes period=N but not freq=N, since BPF writes its samples", e.Name)
		case e.NoInherit:
			return fmt.Errorf("%s follows the same tasks as every other filtered event; use --no-inherit for all", e.Name)
		}
	}
	return nil
}
