package profile

import (
	"iter"
	"slices"
)

// SourceFrame is a function as it was written, and the line of it that an instruction is in.
type SourceFrame struct {
	Name    string
	Source  SourceLine
	Inlined bool
}

// SourceFrames yields the functions that an instruction is inside, from the innermost inlined one out to the
// host, which the compiler made of them all.
func SourceFrames(host string, source SourceLine, inlined []InlinedCall) iter.Seq[SourceFrame] {
	return func(yield func(SourceFrame) bool) {
		line := source
		for _, call := range inlined {
			if !yield(SourceFrame{Name: call.Name, Source: line, Inlined: true}) {
				return
			}
			line = call.Caller
		}
		yield(SourceFrame{Name: host, Source: line})
	}
}

// Frames yields the location's SourceFrames.
func (l *Location) Frames() iter.Seq[SourceFrame] {
	return SourceFrames(l.Function.Label(), l.Source, l.Inlined)
}

// WithoutInlinedCalls returns a profile that knows nothing of inlining. The receiver stays as it is.
func (p *Profile) WithoutInlinedCalls() *Profile {
	plain := *p
	plain.Locations = slices.Clone(p.Locations)
	for i := range plain.Locations {
		plain.Locations[i].Inlined = nil
	}
	return &plain
}

// WithInlinedFrames returns a profile in which each inlined call is a frame of its own. Its
// function is marked Inlined, and its caller's frame has the line of the call. The receiver stays as it is.
func (p *Profile) WithInlinedFrames() *Profile {
	if !slices.ContainsFunc(p.Locations, func(l Location) bool { return len(l.Inlined) > 0 }) {
		return p
	}
	expanded := *p
	expanded.Locations = slices.Clone(p.Locations)
	expanded.Functions = slices.Clone(p.Functions)
	expanded.Samples = slices.Clone(p.Samples)
	inner := expanded.splitLocations()
	for i := range expanded.Samples {
		s := &expanded.Samples[i]
		s.Stack = expandStack(s.Stack, inner)
	}
	return &expanded
}

func expandStack(stack []LocationID, inner [][]LocationID) []LocationID {
	depth := len(stack)
	for _, id := range stack {
		depth += len(inner[id])
	}
	if depth == len(stack) {
		return stack
	}
	expanded := make([]LocationID, 0, depth)
	for _, id := range stack {
		expanded = append(expanded, inner[id]...)
		expanded = append(expanded, id)
	}
	return expanded
}

// splitLocations leaves each location its outermost frame, and returns the new ones inside it, innermost first.
func (p *Profile) splitLocations() [][]LocationID {
	type inlinedInto struct {
		host *Function
		name string
	}
	functions := map[inlinedInto]*Function{}
	inner := make([][]LocationID, len(p.Locations))
	for id := range inner {
		whole := p.Locations[id]
		for frame := range whole.Frames() {
			if !frame.Inlined {
				p.Locations[id].Source = frame.Source
				p.Locations[id].Inlined = nil
				break
			}
			key := inlinedInto{whole.Function, frame.Name}
			if functions[key] == nil {
				functions[key] = p.addInlined(whole.Function, frame.Name)
			}
			inner[id] = append(inner[id], LocationID(len(p.Locations)))
			p.Locations = append(p.Locations, Location{Function: functions[key], Addr: whole.Addr, Source: frame.Source})
		}
	}
	return inner
}

func (p *Profile) addInlined(host *Function, name string) *Function {
	function := *host
	function.Index = len(p.Functions)
	function.Name = name
	function.Symbol = name
	function.Signature = ""
	function.Inlined = true
	p.Functions = append(p.Functions, &function)
	return &function
}
