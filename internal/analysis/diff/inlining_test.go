package diff

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
)

// build says how a version of one source was compiled and recorded. Its filter takes 100 ns a run, besides hash.
type build struct {
	name             string
	inlined, unknown bool
	hashTime         int
}

func (b build) version(t *testing.T) runcost.Version {
	t.Helper()
	hashing := bpftest.Line{File: "prog.c", Number: 3, Text: "x *= prime;", Native: "\x90\x90"}
	calling := bpftest.Line{File: "prog.c", Number: 10, Text: "slot = hash(key) % size;", Native: "\x90\x90"}
	code := &story.Code{ID: 1, Addr: story.JITStart, Inlined: map[string][]annex.InlinedCall{}}
	var callers []uint64
	if b.inlined {
		code.Funcs = []bpftest.Func{{Name: "filter", Lines: []bpftest.Line{calling, hashing}}}
		code.Inlined[hashing.Text] = []annex.InlinedCall{{Name: "hash", File: calling.File, Line: 10}}
	} else {
		code.Funcs = []bpftest.Func{
			{Name: "filter", Lines: []bpftest.Line{calling}}, {Name: "hash", Lines: []bpftest.Line{hashing}},
		}
		callers = []uint64{code.At(calling.Text) + 1}
	}
	if b.unknown {
		code.Inlined = nil
	}

	s := story.New()
	s.Exec(7, 1, "agent")
	s.LoadCode(code, 7, 2)
	// With as many runs as a sample has nanoseconds, each sample is a nanosecond a run.
	const runs = story.Period
	for i := range uint64(testIntervals) {
		middle := i*intervalTime + intervalTime/2
		for range 100 {
			s.Sample(7, middle, code.At(calling.Text))
		}
		for range b.hashTime {
			s.Sample(7, middle, append([]uint64{code.At(hashing.Text)}, callers...)...)
		}
		counted := annex.ProgramRuns{ID: 1, Runs: runs, Time: runs * uint64(100+b.hashTime)}
		s.Annex(&annex.RunStats{Start: i * intervalTime, End: (i + 1) * intervalTime, Programs: []annex.ProgramRuns{counted}})
	}
	p := s.Profile(t, replay.Query{Stacks: true, Buckets: runcost.Buckets})
	return runcost.VersionsOf(b.name, p)[0]
}

func compareBuilds(t *testing.T, before, after build) *Result {
	t.Helper()
	r, err := Compare([]runcost.Version{before.version(t), after.version(t)}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func describeRow(row Row) (text string) {
	for _, cost := range row.Costs {
		if cost == nil {
			text += " -"
		} else {
			text += fmt.Sprintf(" %.0f", cost.Value)
		}
	}
	if row.IsSignificant() {
		text += " !"
	}
	return text
}

func expectFunctions(t *testing.T, functions []*Function, want ...string) {
	t.Helper()
	var got []string
	for _, f := range functions {
		got = append(got, f.Name+describeRow(f.Row)+", in all"+describeRow(f.Total))
		for _, line := range f.Lines {
			got = append(got, fmt.Sprintf("  line %d %s%s", line.Latest().Line, line.Marks[0], describeRow(line.Row)))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFunctionThatStopsBeingInlinedStaysOneRow(t *testing.T) {
	r := compareBuilds(t, build{name: "old", inlined: true, hashTime: 200}, build{name: "new", hashTime: 300})
	p := r.Programs[0]
	expectFunctions(t, p.Functions,
		"hash 200 300 !, in all 200 300 !",
		"  line 3 same 200 300 !",
		"filter 100 100, in all 300 400 !",
		"  line 10 same 100 100")
	if !p.ShowsInlined || !slices.Equal(p.Functions[0].Inlined, []bool{true, false}) {
		t.Errorf("shows inlined functions: %v; hash is inlined: %v", p.ShowsInlined, p.Functions[0].Inlined)
	}
	if !slices.Equal(p.Causes[0], []string{"hash"}) || len(r.Notes) > 0 {
		t.Errorf("the causes are %v, and the notes %v", p.Causes, r.Notes)
	}

	// As compiled, the same code moves from one function to a new one.
	expectFunctions(t, p.Compiled,
		"filter 300 100 !, in all 300 400 !",
		"  line 3 removed 200 - !",
		"  line 10 same 100 100",
		"hash - 300 !, in all - 300 !",
		"  line 3 added - 300 !")
}

func TestInliningAloneIsNoChange(t *testing.T) {
	r := compareBuilds(t, build{name: "old", hashTime: 200}, build{name: "new", inlined: true, hashTime: 200})
	if p := r.Programs[0]; p.IsSignificant() || len(p.Causes[0]) > 0 {
		t.Errorf("the program changed by %+v because of %v", p.Changes[0], p.Causes)
	}
}

func TestAVersionWithoutInlinedCallsIsComparedAsCompiled(t *testing.T) {
	known := build{name: "known", inlined: true, hashTime: 200}
	unknown := build{name: "unknown", inlined: true, unknown: true, hashTime: 200}
	for _, c := range []struct {
		before, after build
		noted         bool
	}{{known, unknown, true}, {unknown, known, true}, {unknown, unknown, false}} {
		r := compareBuilds(t, c.before, c.after)
		expectFunctions(t, r.Programs[0].Functions,
			"filter 300 300, in all 300 300",
			"  line 3 same 200 200",
			"  line 10 same 100 100")
		if r.Programs[0].ShowsInlined || hasNote(r, profile.InlinedCallsInSome) != c.noted {
			t.Errorf("%s against %s has the notes %v", c.before.name, c.after.name, r.Notes)
		}
		if c.noted && !slices.Equal(r.Notes[0].Names, []string{"unknown"}) {
			t.Errorf("the note blames %q", r.Notes[0].Names)
		}
	}
}

func TestNoNoteWhereNothingWasInlined(t *testing.T) {
	r := compareBuilds(t, build{name: "known", hashTime: 200}, build{name: "unknown", unknown: true, hashTime: 200})
	if len(r.Notes) > 0 || len(r.Programs[0].Functions) != 2 {
		t.Errorf("%d functions, with the notes %v", len(r.Programs[0].Functions), r.Notes)
	}
}

func TestAnInlinedFunctionChoosesItsProgram(t *testing.T) {
	versions := []runcost.Version{
		build{name: "old", inlined: true, unknown: true, hashTime: 1}.version(t),
		build{name: "new", inlined: true, hashTime: 1}.version(t),
	}
	r, err := Compare(versions, Options{Programs: []string{"hash"}})
	if err != nil || len(r.Programs) != 1 {
		t.Fatalf("got %+v and %v", r, err)
	}
	const want = `no recording has samples of a BPF program named "hsah"; did you mean "hash"?`
	if _, err := Compare(versions, Options{Programs: []string{"hsah"}}); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
