// Package pprof writes a profile in the format of 'go tool pprof'.
package pprof

import (
	"encoding/hex"
	"io"

	pprof "github.com/google/pprof/profile"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// Write writes an account's samples, with the labels comm, prog where one is charged, and state among waits.
// Other tools print these names as they are, so they are cleaned here.
func Write(w io.Writer, account *cost.Account) error {
	p := account.Profile
	kind, periodUnit := account.Event.ValueType()
	weight := &pprof.ValueType{Type: term.Clean(kind), Unit: periodUnit}
	unit := account.Event.Unit()
	c := converter{
		p: p, hasWaits: account.Event.HasWaits(), locations: make([]*pprof.Location, len(p.Locations)),
		mappings: map[*profile.Object]*pprof.Mapping{}, functions: map[functionKey]*pprof.Function{},
		out: &pprof.Profile{
			SampleType: []*pprof.ValueType{{Type: "samples", Unit: "count"}, weight}, PeriodType: weight,
			Period: int64(account.Weight.Period / max(unit.Of(account.Weight), 1)), DurationNanos: int64(p.End - p.Start),
		},
	}
	if unit.IsExact() {
		c.out.SampleType = []*pprof.ValueType{weight}
	}
	if clock := p.Header.Clock; clock != nil && p.Start != 0 {
		c.out.TimeNanos = int64(p.Start + clock.Offset())
	}
	for _, warning := range sentence.All(p.Warnings) {
		c.out.Comments = append(c.out.Comments, "hotbee: warning: "+term.Clean(warning))
	}
	for _, entry := range account.Entries {
		c.out.Sample = append(c.out.Sample, c.sample(entry))
	}
	return c.out.Write(w)
}

type converter struct {
	p         *profile.Profile
	hasWaits  bool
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
	load     *profile.Load
	deferred bool
}

func (c *converter) sample(s cost.Entry) *pprof.Sample {
	sample := &pprof.Sample{
		Value: []int64{int64(s.Count), int64(s.Period)}, Location: make([]*pprof.Location, len(s.Stack)),
		Label: c.label(labelKey{s.Thread, s.Charge.Load, c.p.Deferred(s.Sample)}),
	}
	if len(c.out.SampleType) == 1 {
		sample.Value = []int64{int64(s.Period)}
	}
	for i, id := range s.Stack {
		sample.Location[i] = c.location(id)
	}
	return sample
}

func (c *converter) label(key labelKey) map[string][]string {
	if c.labels[key] == nil {
		labels := map[string][]string{"comm": {term.Clean(c.p.Threads[key.thread].Comm)}}
		if key.load != nil {
			labels["prog"] = []string{term.Clean(key.load.Name)}
		}
		if thread := &c.p.Threads[key.thread]; c.hasWaits {
			labels["state"] = []string{thread.State.String()}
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
	l := &pprof.Location{ID: uint64(len(c.out.Location) + 1), Address: from.Addr}
	l.Mapping = c.mapping(from.Function.Object)
	for frame := range from.Frames() {
		line := c.line(frame.Name, frame.Source)
		// 'go build -pgo' knows a call by how far it is from its function's first line.
		line.Function.StartLine = int64(from.Function.StartLine)
		if frame.Inlined {
			line.Function.StartLine = int64(from.Inlined[len(l.Line)].StartLine)
		}
		l.Line = append(l.Line, line)
	}
	c.locations[id] = l
	c.out.Location = append(c.out.Location, l)
	return l
}

func (c *converter) line(name string, source profile.SourceLine) pprof.Line {
	key := functionKey{name, source.File}
	if c.functions[key] == nil {
		c.functions[key] = &pprof.Function{
			ID: uint64(len(c.out.Function) + 1), Name: term.Clean(name), Filename: term.Clean(source.File),
		}
		c.out.Function = append(c.out.Function, c.functions[key])
	}
	return pprof.Line{Function: c.functions[key], Line: int64(source.Line)}
}

// mapping says that everything is symbolized already, so that pprof looks for no binary.
func (c *converter) mapping(object *profile.Object) *pprof.Mapping {
	if c.mappings[object] == nil {
		m := &pprof.Mapping{
			ID: uint64(len(c.out.Mapping) + 1), Limit: 1<<64 - 1,
			File: term.Clean(object.Path), BuildID: hex.EncodeToString(object.BuildID),
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}
		c.mappings[object] = m
		c.out.Mapping = append(c.out.Mapping, m)
	}
	return c.mappings[object]
}
