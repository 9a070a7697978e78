// Package pprof writes a profile in the format of 'go tool pprof'.
package pprof

import (
	"encoding/hex"
	"io"

	pprof "github.com/google/pprof/profile"

	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// Write writes one event's samples, with the labels comm and, where one is charged, prog.
// Other tools print these names as they are, so they are cleaned here.
func Write(w io.Writer, p *profile.Profile, event int32) error {
	weight := &pprof.ValueType{Type: term.Clean(p.Events[event].Name), Unit: "count"}
	if p.Events[event].IsTime {
		weight = &pprof.ValueType{Type: "cpu", Unit: "nanoseconds"}
	}
	c := converter{
		p: p, locations: make([]*pprof.Location, len(p.Locations)),
		mappings: map[*profile.Object]*pprof.Mapping{}, functions: map[functionKey]*pprof.Function{},
		out: &pprof.Profile{
			SampleType: []*pprof.ValueType{{Type: "samples", Unit: "count"}, weight}, PeriodType: weight,
			Period: int64(p.Events[event].Period / max(p.Events[event].Samples, 1)), DurationNanos: int64(p.End - p.Start),
		},
	}
	if clock := p.Header.Clock; clock != nil && p.Start != 0 {
		c.out.TimeNanos = int64(clock.WallTime + p.Start - clock.RawTime)
	}
	for _, warning := range p.Warnings {
		c.out.Comments = append(c.out.Comments, "hotbee: warning: "+term.Clean(warning))
	}
	for i := range p.Samples {
		if s := &p.Samples[i]; s.Event == event {
			c.out.Sample = append(c.out.Sample, c.sample(s))
		}
	}
	return c.out.Write(w)
}

type converter struct {
	p         *profile.Profile
	out       *pprof.Profile
	locations []*pprof.Location // by LocationID
	mappings  map[*profile.Object]*pprof.Mapping
	functions map[functionKey]*pprof.Function
	labels    map[labelKey]map[string][]string
}

// A function of pprof's has one file, so code from a header makes a second function of the same name.
type functionKey struct{ name, file string }

type labelKey struct {
	thread   profile.ThreadID
	program  *profile.Program
	deferred bool
}

func (c *converter) sample(s *profile.Sample) *pprof.Sample {
	charge := c.p.Charge(s)
	sample := &pprof.Sample{
		Value: []int64{int64(s.Count), int64(s.Period)}, Location: make([]*pprof.Location, len(s.Stack)),
		Label: c.label(labelKey{s.Thread, charge.Program, charge.Deferred}),
	}
	for i, id := range s.Stack {
		sample.Location[i] = c.location(id)
	}
	return sample
}

func (c *converter) label(key labelKey) map[string][]string {
	if c.labels[key] == nil {
		labels := map[string][]string{"comm": {term.Clean(c.p.Threads[key.thread].Comm)}}
		if key.program != nil {
			labels["prog"] = []string{term.Clean(key.program.Name)}
		}
		if key.deferred {
			labels["deferred"] = []string{"interrupts were off"}
		}
		if c.labels == nil {
			c.labels = map[labelKey]map[string][]string{}
		}
		c.labels[key] = labels
	}
	return c.labels[key]
}

func (c *converter) location(id profile.LocationID) *pprof.Location {
	if c.locations[id] != nil {
		return c.locations[id]
	}
	from := &c.p.Locations[id]
	l := &pprof.Location{ID: uint64(len(c.out.Location) + 1), Mapping: c.mapping(from.Function.Object), Address: from.Addr}
	source := from.Source
	for _, call := range from.Inlined {
		l.Line, source = append(l.Line, c.line(call.Name, source)), call.Caller
	}
	l.Line = append(l.Line, c.line(from.Function.Name, source))
	c.locations[id], c.out.Location = l, append(c.out.Location, l)
	return l
}

func (c *converter) line(name string, source profile.SourceLine) pprof.Line {
	key := functionKey{name, source.File}
	if c.functions[key] == nil {
		c.functions[key] = &pprof.Function{ID: uint64(len(c.out.Function) + 1), Name: term.Clean(name), Filename: term.Clean(source.File)}
		c.out.Function = append(c.out.Function, c.functions[key])
	}
	return pprof.Line{Function: c.functions[key], Line: int64(source.Line)}
}

// mapping says that everything is symbolized already, so that pprof looks for no binary.
func (c *converter) mapping(object *profile.Object) *pprof.Mapping {
	if c.mappings[object] == nil {
		m := &pprof.Mapping{
			ID: uint64(len(c.out.Mapping) + 1), Limit: 1<<64 - 1, File: term.Clean(object.Path), BuildID: hex.EncodeToString(object.BuildID),
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}
		c.mappings[object], c.out.Mapping = m, append(c.out.Mapping, m)
	}
	return c.mappings[object]
}
