package profile

import "slices"

// WithInlinedFrames returns a profile in which each inlined call is a frame of its own. Its
// function is marked Inlined, and its caller's frame has the line of the call. The receiver stays as it is.
func (p *Profile) WithInlinedFrames() *Profile {
	if !slices.ContainsFunc(p.Locations, func(l Location) bool { return len(l.Inlined) > 0 }) {
		return p
	}
	expanded := *p
	expanded.Locations, expanded.Functions = slices.Clone(p.Locations), slices.Clone(p.Functions)
	inner := expanded.splitLocations()
	expanded.Samples = slices.Clone(p.Samples)
	for i := range expanded.Samples {
		s := &expanded.Samples[i]
		depth := len(s.Stack)
		for _, id := range s.Stack {
			depth += len(inner[id])
		}
		if depth == len(s.Stack) {
			continue
		}
		stack := make([]LocationID, 0, depth)
		for _, id := range s.Stack {
			stack = append(append(stack, inner[id]...), id)
		}
		s.Stack = stack
	}
	return &expanded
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
		for _, call := range whole.Inlined {
			function := functions[inlinedInto{whole.Function, call.Name}]
			if function == nil {
				copied := *whole.Function
				copied.Index, copied.Name, copied.Symbol, copied.Inlined = len(p.Functions), call.Name, call.Name, true
				function = &copied
				functions[inlinedInto{whole.Function, call.Name}], p.Functions = function, append(p.Functions, function)
			}
			inner[id] = append(inner[id], LocationID(len(p.Locations)))
			p.Locations = append(p.Locations, Location{Function: function, Addr: whole.Addr, Source: whole.Source})
			whole.Source = call.Caller
		}
		whole.Inlined = nil
		p.Locations[id] = whole
	}
	return inner
}
