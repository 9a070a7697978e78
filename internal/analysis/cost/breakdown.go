package cost

import (
	"slices"

	"hotbee/internal/profile"
)

// Breakdown is the cost of some code, by function, line and call.
type Breakdown struct {
	// Weight is the samples in the code and in what it called, each counted once.
	Weight profile.Weight
	Series Series
	// SeriesOf has the totals of the places' Sums, if there are Slices.
	SeriesOf map[*Sum]Series
	// Written has the functions of the source. One that the compiler inlined is the same function as where it
	// did not. Compiled has those that have symbols, each with the lines of all that was inlined into it.
	// The two are alike where inlined calls are not known.
	Written, Compiled Tree
}

// Detail asks a breakdown for more. The zero value is fine.
type Detail struct {
	// Unsampled also lists the functions and lines of a BPF program that have no samples.
	Unsampled bool
	// Slices is the number of spans of time that each cost is also kept for. SliceOf returns a sample's,
	// or -1 to leave it out.
	Slices  int
	SliceOf func(*profile.Sample) int
	// OnlyWritten leaves the Compiled tree without costs.
	OnlyWritten bool
	// Describe is asked once about each address that has samples.
	Describe func(*profile.Location) Place
	// Unnamed has the function that all of a binary's code without symbols counts as, by the binary's name.
	Unnamed map[string]string
}

// Place is what an address belongs to.
type Place struct {
	// Source and Inlined stand in for the location's own, which user code has only on request.
	Source  profile.SourceLine
	Inlined []profile.InlinedCall
	// Sums are smaller pieces of code than a line, such as the instruction. They get the address's samples too,
	// except those that were deferred to an unlock there.
	Sums []*Sum
	// Outside leaves the address out, as if it were in other code.
	Outside bool
}

// Breakdown takes the cost of some loads apart. Functions of one name are one, whichever load they are in.
func (a *Account) Breakdown(loads []*profile.Load, detail Detail) *Breakdown {
	b := a.newBuilder(detail)
	if detail.Unsampled {
		b.listCode(loads)
	}
	for _, entry := range a.EntriesOf(loads...) {
		if !b.begin(entry) {
			continue
		}
		for frame := entry.Charge.Frame; frame <= entry.Charge.Outermost; frame++ {
			if a.Profile.FunctionAt(entry.Sample, frame).Load == entry.Charge.Load {
				b.addFrame(frame, frame == entry.Charge.Frame)
			}
		}
	}
	return b.finish()
}

// BreakdownOf takes the cost of some user or kernel functions apart.
func (a *Account) BreakdownOf(functions []*profile.Function, detail Detail) *Breakdown {
	b := a.newBuilder(detail)
	isWanted := make([]bool, len(a.Profile.Functions))
	index := a.stacks()
	var wanted functionSet
	for _, function := range functions {
		isWanted[function.Index] = true
		wanted |= index.ofFunction[function.Index]
	}
	isInside := make([]bool, len(a.Profile.Locations))
	for id := range isInside {
		isInside[id] = isWanted[index.functionOf[id]]
	}
	for entry := range a.entriesWith(wanted) {
		first := slices.IndexFunc(entry.Stack, func(id profile.LocationID) bool { return isInside[id] })
		if first < 0 || !b.begin(entry) {
			continue
		}
		for frame := first; frame < len(entry.Stack); frame++ {
			if isInside[entry.Stack[frame]] {
				b.addFrame(frame, frame == 0)
			}
		}
	}
	return b.finish()
}

// SelfByFunction returns the samples that fell in each function of the profile, by Function.Index. Callers share it.
func (a *Account) SelfByFunction() []profile.Weight { return a.self() }

func (a *Account) sumSelf() []profile.Weight {
	weights := make([]profile.Weight, len(a.Profile.Functions))
	functions := a.Profile.FunctionsByLocation()
	for _, entry := range a.Entries {
		weights[functions[entry.Stack[0]].Index].Add(entry.Sample)
	}
	return weights
}

type builder struct {
	*Account
	detail    Detail
	breakdown *Breakdown
	sites     map[profile.LocationID]*site

	// entry is being added, and slice is its span of time. isCounted says that the whole has it.
	entry     Entry
	slice     int
	isCounted bool
}

// site is all that the samples at one address count in.
type site struct {
	Place
	addr uint64
	own  uint64 // the period of its Own samples
	// written has a line for each function that the address is inside, innermost first, and compiled is the
	// same innermost line in the function that has the symbol.
	written  []*Line
	compiled *Line
	// These are the inlined calls around it, innermost first, in the two trees.
	writtenCalls, compiledCalls []*Call
}

func (a *Account) newBuilder(detail Detail) *builder {
	breakdown := &Breakdown{SeriesOf: map[*Sum]Series{}}
	return &builder{Account: a, detail: detail, breakdown: breakdown, sites: map[profile.LocationID]*site{}}
}

func (b *builder) finish() *Breakdown {
	b.breakdown.Written.sort()
	b.breakdown.Compiled.sort()
	return b.breakdown
}

// listCode starts from the code, so that a line without samples can still be matched with another version's.
func (b *builder) listCode(loads []*profile.Load) {
	listed := map[*profile.Program]bool{}
	for _, load := range loads {
		if load.Code == nil || listed[load.Program] {
			continue
		}
		listed[load.Program] = true
		for _, code := range load.Code.Funcs {
			if code.Name == "" {
				continue
			}
			host := &profile.Function{
				Name: code.Name, Signature: load.Distinct(code.Index), Load: load, Subprogram: code.Index,
			}
			b.enter(host, &b.breakdown.Compiled)
			b.enter(host, &b.breakdown.Written)
			for _, record := range code.Lines() {
				source := profile.SourceLine{File: record.File, Line: record.Number, Text: record.Text}
				b.newSite(host, Place{Source: source, Inlined: load.Source.InlinedAt(record.Insn)})
			}
		}
	}
}

// enter returns a tree's function for one that has a symbol.
func (b *builder) enter(host *profile.Function, tree *Tree) *Function {
	if joined := b.detail.Unnamed; host.IsUnnamed() && joined != nil {
		return tree.function(functionKey{name: joined[host.Object.Name]}, false)
	}
	function := tree.function(keyIn(host, host.Label()), host.Inlined)
	if host.Load != nil && !host.Inlined {
		function.Subprogram = host.Subprogram
	}
	return function
}

func keyIn(host *profile.Function, name string) functionKey {
	if host.Load != nil {
		return functionKey{name: name}
	}
	return functionKey{name, host.Object}
}

func (b *builder) siteOf(id profile.LocationID) *site {
	if known := b.sites[id]; known != nil {
		return known
	}
	location := &b.Profile.Locations[id]
	at := Place{Source: location.Source, Inlined: location.Inlined}
	if b.detail.Describe != nil {
		at = b.detail.Describe(location)
	}
	made := &site{Place: at}
	if !at.Outside {
		made = b.newSite(location.Function, at)
	}
	made.addr = location.Addr
	b.sites[id] = made
	return made
}

func (b *builder) newSite(host *profile.Function, at Place) *site {
	kind := profile.KindBPF
	if host.Load == nil {
		kind = host.Object.Kind
	}
	compiled := b.enter(host, &b.breakdown.Compiled)
	s := &site{Place: at, compiled: compiled.line(at.Source)}
	for frame := range profile.SourceFrames(host.Label(), at.Source, at.Inlined) {
		var function *Function
		if frame.Inlined {
			function = b.breakdown.Written.function(keyIn(host, frame.Name), true)
		} else {
			function = b.enter(host, &b.breakdown.Written)
		}
		line := function.line(frame.Source)
		if inner := len(s.written) - 1; inner >= 0 {
			callee := Callee{Name: s.written[inner].Function.Name, Kind: kind, Expanded: true}
			s.writtenCalls = append(s.writtenCalls, line.call(callee))
			if frame.Source.Line != 0 {
				s.compiledCalls = append(s.compiledCalls, compiled.line(frame.Source).call(callee))
			}
		}
		s.written = append(s.written, line)
	}
	s.compiled.HasCode = true
	s.written[0].HasCode = true
	return s
}

// begin reports whether the entry counts.
func (b *builder) begin(entry Entry) bool {
	b.entry = entry
	b.isCounted = false
	if b.detail.Slices > 0 {
		b.slice = b.detail.SliceOf(entry.Sample)
		if b.slice < 0 {
			return false
		}
	}
	return true
}

// role is what a frame is to its sample.
type role struct {
	// isSelf says that the sample fell in it, and isOwn that it bears the cost.
	isSelf, isOwn bool
	// isUnlock says that the sample was deferred to there, from under a lock.
	isUnlock   bool
	isDeferred bool
	callee     Callee
}

func (b *builder) addFrame(frame int, isOwn bool) {
	s := b.entry.Sample
	at := b.siteOf(s.Stack[frame])
	if at.Outside {
		return
	}
	if !b.isCounted {
		b.isCounted = true
		b.breakdown.Weight.Add(s)
		b.addTo(&b.breakdown.Series)
	}
	isDeferred := b.Profile.FunctionAt(s, frame).Load != nil && b.Profile.Deferred(s)
	r := role{isSelf: frame == 0, isOwn: isOwn, isUnlock: isOwn && b.entry.Charge.Unlock != nil}
	if !r.isUnlock {
		r.isDeferred = isDeferred
		r.callee = b.calleeAt(s, frame)
		for _, sum := range at.Sums {
			b.addToSum(sum, r.isSelf)
		}
	}
	if isOwn {
		at.own += s.Period
	}
	if !b.detail.OnlyWritten {
		b.addLine(at.compiled, at, r)
		for _, call := range at.compiledCalls {
			b.addPart(&call.Part, role{})
		}
	}
	b.addLine(at.written[0], at, r)
	for i, line := range at.written[1:] {
		b.addLine(line, at, role{isDeferred: isDeferred})
		b.addPart(&at.writtenCalls[i].Part, role{})
	}
}

func (b *builder) addLine(line *Line, at *site, r role) {
	s := b.entry.Sample
	b.addPart(&line.Function.Part, r)
	if !b.addPart(&line.Part, r) {
		return
	}
	if r.isOwn && at.outweighs(line.costliest) {
		line.costliest = at
	}
	if r.isUnlock {
		line.UnderLock.Add(s)
		b.addTo(&line.UnderLockSeries)
		line.Unlock = max(line.Unlock, b.entry.Charge.Unlock.Name)
	}
	if r.isDeferred {
		line.Deferred.Add(s)
	}
	if r.callee.Name == "" {
		return
	}
	call := line.call(r.callee)
	b.addPart(&call.Part, r)
	if r.isDeferred {
		call.Deferred.Add(s)
	}
}

// outweighs breaks ties by address, since the order of samples differs from one reading to the next.
func (s *site) outweighs(other *site) bool {
	return other == nil || s.own > other.own || s.own == other.own && s.addr > other.addr
}

func (b *builder) addPart(part *Part, r role) (first bool) {
	if !part.Add(b.entry.Sample, r.isSelf) {
		return false
	}
	b.addTo(&part.TotalSeries)
	if r.isOwn {
		part.Own.Add(b.entry.Sample)
		b.addTo(&part.OwnSeries)
	}
	return true
}

func (b *builder) addToSum(sum *Sum, isSelf bool) {
	if !sum.Add(b.entry.Sample, isSelf) || b.detail.Slices == 0 {
		return
	}
	series := b.breakdown.SeriesOf[sum]
	b.addTo(&series)
	b.breakdown.SeriesOf[sum] = series
}

func (b *builder) addTo(series *Series) {
	if b.detail.Slices == 0 {
		return
	}
	if *series == nil {
		*series = make(Series, b.detail.Slices)
	}
	(*series)[b.slice].Add(b.entry.Sample)
}
