package cost

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"hotbee/internal/profile"
)

// Sum is the samples in a piece of code, without and with all that it called.
type Sum struct {
	Self, Total profile.Weight
	// last keeps a recursive stack from counting twice.
	last *profile.Sample
}

// Add counts one frame of a sample's stack, and reports whether it was the sample's first here.
// A sample's frames must come one after another, the innermost first.
func (sum *Sum) Add(s *profile.Sample, isSelf bool) (first bool) {
	if sum.last == s {
		return false
	}
	sum.last = s
	sum.Total.Add(s)
	if isSelf {
		sum.Self.Add(s)
	}
	return true
}

// Series is a weight for each slice of time. It is nil where there are no samples.
type Series []profile.Weight

// Plus adds two series of one breakdown. It changes neither.
func (s Series) Plus(other Series) Series { return s.combine(other, profile.Weight.Plus) }

// Minus is what remains of a series without a part of it.
func (s Series) Minus(part Series) Series { return s.combine(part, profile.Weight.Minus) }

func (s Series) combine(other Series, operation func(a, b profile.Weight) profile.Weight) Series {
	if other == nil {
		return s
	}
	result := make(Series, len(other))
	copy(result, s)
	for i := range result {
		result[i] = operation(result[i], other[i])
	}
	return result
}

// Part is the cost of a function, a line or a call.
type Part struct {
	Sum
	// Own is Self with the kernel code that BPF code called. Each of a program's samples is the Own of exactly
	// one function and one line. Outside BPF it equals Self.
	Own profile.Weight
	// OwnSeries and TotalSeries are kept if the breakdown has Slices.
	OwnSeries, TotalSeries Series
}

// Tree is code taken apart into functions, lines and calls.
type Tree struct {
	// Functions are by their Own cost, the highest first.
	Functions []*Function
	byName    map[functionKey]*Function
}

// functionKey has an object only for code outside BPF.
type functionKey struct {
	name   string
	object *profile.Object
}

// Function is one function's cost.
type Function struct {
	Part
	Name string
	// Object is nil for BPF code, and for unnamed code that was joined.
	Object *profile.Object
	// Inlined says that the compiler inlined it wherever it was seen.
	Inlined bool
	// Subprogram is its index in the code of a BPF program, or -1.
	Subprogram int
	// Lines are in source order, file by file: in BPF code as those first appear, and elsewhere by name.
	// Code without a line comes last.
	Lines []*Line

	byPlace map[place][]*Line
	// files ranks the source files by their first appearance.
	files map[string]int
}

type place struct {
	file string
	line int
}

// Line is a line of source, or all of a function's code that has none.
type Line struct {
	Part
	Function *Function
	Source   profile.SourceLine // zero for code without a line
	// File is that of the Source. For code without a line, it is the one that most of its samples are in, if any.
	File string
	// HasCode is false for a line that only calls a function which was inlined.
	HasCode bool
	// Inlined is the costliest way by which the line was reached, if its function was inlined.
	Inlined []profile.InlinedCall
	Calls   []*Call // the costliest first
	// UnderLock is the part of Own that was spent before this line, in a region that it ends by calling Unlock.
	UnderLock       profile.Weight
	UnderLockSeries Series
	Unlock          string
	// Deferred is the rest of what was spent with interrupts off, inside what the line called.
	Deferred profile.Weight

	// costliest has the most samples of its own among the places that the line's code is at.
	costliest *site
}

// Call is the cost of what a line called. Its Own is that of a helper, without the program's callbacks.
type Call struct {
	Part
	Callee
	Deferred profile.Weight
}

// Helper is the cost of a helper or kfunc, as the source names it, on a map or on none.
type Helper struct {
	Name, Map string
	Weight    profile.Weight
}

// Find returns a function of a BPF program, or of an object. It is nil if there are no samples in it.
func (t *Tree) Find(name string, object *profile.Object) *Function {
	return t.byName[functionKey{name, object}]
}

// Sampled returns the functions that have samples in them or in what they called.
func (t *Tree) Sampled() []*Function {
	return slices.DeleteFunc(slices.Clone(t.Functions), func(f *Function) bool { return f.Total.Count == 0 })
}

// HotLines returns the lines that have samples of their own, the costliest first.
func (t *Tree) HotLines() []*Line {
	var lines []*Line
	for _, function := range t.Functions {
		for _, line := range function.Lines {
			if line.Own.Count > 0 {
				lines = append(lines, line)
			}
		}
	}
	slices.SortFunc(lines, func(x, y *Line) int {
		return cmp.Or(
			cmp.Compare(y.Own.Period, x.Own.Period),
			cmp.Compare(x.Source.File, y.Source.File),
			cmp.Compare(x.Source.Line, y.Source.Line),
			cmp.Compare(x.Function.Name, y.Function.Name),
		)
	})
	return lines
}

// IsMostlyUnderLock reports whether the line's time is rather that of the lines before it.
func (l *Line) IsMostlyUnderLock() bool { return 2*l.UnderLock.Period > l.Own.Period }

// Helpers returns the part of the line's Own cost that is in helpers, the costliest first.
func (l *Line) Helpers() []Helper {
	var helpers []Helper
	for _, call := range l.Calls {
		if call.Own.Count > 0 {
			helpers = AddHelper(helpers, Helper{call.Label(), call.Map, call.Own})
		}
	}
	return helpers
}

// AddHelper adds to a list that has each helper and map once, the costliest first.
func AddHelper(helpers []Helper, more Helper) []Helper {
	at := slices.IndexFunc(helpers, func(h Helper) bool { return h.Name == more.Name && h.Map == more.Map })
	if at < 0 {
		helpers = append(helpers, more)
	} else {
		helpers[at].Weight = helpers[at].Weight.Plus(more.Weight)
	}
	slices.SortFunc(helpers, func(x, y Helper) int {
		return cmp.Or(cmp.Compare(y.Weight.Period, x.Weight.Period), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Map, y.Map))
	})
	return helpers
}

func (t *Tree) function(key functionKey, inlined bool) *Function {
	function := t.byName[key]
	if function == nil {
		function = &Function{
			Name: key.name, Object: key.object, Inlined: true, Subprogram: -1,
			byPlace: map[place][]*Line{}, files: map[string]int{},
		}
		if t.byName == nil {
			t.byName = map[functionKey]*Function{}
		}
		t.byName[key] = function
		t.Functions = append(t.Functions, function)
	}
	function.Inlined = function.Inlined && inlined
	return function
}

// line tells two lines at one place apart by their text, since programs of one name may be different versions.
// A call's line can lack the text that a line record has.
func (f *Function) line(source profile.SourceLine) *Line {
	if source.Line == 0 {
		source = profile.SourceLine{}
	}
	at := place{source.File, source.Line}
	for _, line := range f.byPlace[at] {
		line.Source.Text = cmp.Or(line.Source.Text, source.Text)
		if source.Text == "" || strings.TrimSpace(source.Text) == strings.TrimSpace(line.Source.Text) {
			return line
		}
	}
	line := &Line{Function: f, Source: source}
	f.byPlace[at] = append(f.byPlace[at], line)
	f.Lines = append(f.Lines, line)
	if _, isRanked := f.files[source.File]; !isRanked {
		f.files[source.File] = len(f.files)
	}
	return line
}

func (l *Line) call(callee Callee) *Call {
	for _, call := range l.Calls {
		if call.Callee == callee {
			return call
		}
	}
	call := &Call{Callee: callee}
	l.Calls = append(l.Calls, call)
	return call
}

func (t *Tree) sort() {
	for _, function := range t.Functions {
		function.sortLines()
	}
	slices.SortFunc(t.Functions, func(x, y *Function) int {
		return cmp.Or(
			cmp.Compare(y.Own.Period, x.Own.Period),
			cmp.Compare(y.Total.Period, x.Total.Period),
			cmp.Compare(x.Name, y.Name),
			cmp.Compare(x.path(), y.path()),
		)
	})
}

func (f *Function) path() string {
	if f.Object == nil {
		return ""
	}
	return f.Object.Path
}

func (f *Function) sortLines() {
	if f.Object != nil {
		// Outside BPF, files appear with their samples, whose order differs from one reading to the next.
		for rank, file := range slices.Sorted(maps.Keys(f.files)) {
			f.files[file] = rank
		}
	}
	f.files[""] = math.MaxInt
	slices.SortFunc(f.Lines, func(x, y *Line) int {
		return cmp.Or(
			cmp.Compare(f.files[x.Source.File], f.files[y.Source.File]),
			cmp.Compare(x.Source.Line, y.Source.Line),
			cmp.Compare(x.Source.Text, y.Source.Text),
		)
	})
	for _, line := range f.Lines {
		line.Calls = slices.DeleteFunc(line.Calls, func(call *Call) bool { return call.Total.Count == 0 })
		slices.SortFunc(line.Calls, func(x, y *Call) int {
			return cmp.Or(cmp.Compare(y.Total.Period, x.Total.Period), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Map, y.Map))
		})
		line.File = line.Source.File
		switch {
		case line.costliest == nil:
		case line.Source.Line == 0:
			line.File = line.costliest.Source.File
		default:
			line.Inlined = line.costliest.Inlined
		}
	}
}
