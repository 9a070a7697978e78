package profile_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/profile"
)

// nestedCalls has a sample on line 3 of mix, which hash calls on line 12, which filter calls on line 40.
func nestedCalls(t *testing.T) *profile.Profile {
	load := keptLoad(t, 1, function("filter", 8))
	p, _ := sampleOf(subprogram(load, 0), &profile.Function{Index: 1, Name: "main", Object: server})
	p.Locations[0].Source = profile.SourceLine{File: "lib/hash.h", Line: 3}
	p.Locations[0].Inlined = []profile.InlinedCall{
		{Name: "mix", Caller: profile.SourceLine{File: "lib/hash.h", Line: 12}},
		{Name: "hash", Caller: profile.SourceLine{File: "prog.c", Line: 40}},
	}
	return p
}

func framesOf(p *profile.Profile) (frames []string) {
	for _, id := range p.Samples[0].Stack {
		at := p.Locations[id]
		frame := fmt.Sprintf("%s@%s inlined=%v calls=%d", at.Function.Name, at.Source, at.Function.Inlined, len(at.Inlined))
		frames = append(frames, frame)
	}
	return frames
}

func TestEachInlinedCallBecomesAFrame(t *testing.T) {
	p := nestedCalls(t)
	expanded := p.WithInlinedFrames()
	want := []string{
		"mix@hash.h:3 inlined=true calls=0",
		"hash@hash.h:12 inlined=true calls=0",
		"filter@prog.c:40 inlined=false calls=0",
		"main@ inlined=false calls=0",
	}
	if diff := cmp.Diff(want, framesOf(expanded)); diff != "" {
		t.Error(diff)
	}
	for index, f := range expanded.Functions {
		if f.Index != index {
			t.Errorf("%s is at %d, and says %d", f.Name, index, f.Index)
		}
	}
	charge := profile.Charge{Load: p.Functions[0].Load, Outermost: 2}
	if got := expanded.Charge(&expanded.Samples[0]); got != charge {
		t.Errorf("got %+v, want %+v", got, charge)
	}
	if expanded.WithInlinedFrames() != expanded {
		t.Error("a profile with nothing left to expand was copied")
	}
}

func TestAnInlinedFunctionIsOneWithinItsHost(t *testing.T) {
	p := nestedCalls(t)
	second := p.Locations[0]
	second.Addr++
	p.Locations = append(p.Locations, second)
	p.Locations[1].Inlined = []profile.InlinedCall{{Name: "mix"}}
	var got []string
	for _, f := range p.WithInlinedFrames().Functions {
		got = append(got, f.Name+" in "+f.Object.Name)
	}
	want := []string{"filter in bpf", "main in server", "mix in bpf", "hash in bpf", "mix in server"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDerivedProfilesLeaveTheOriginalAlone(t *testing.T) {
	p := nestedCalls(t)
	p.WithInlinedFrames()
	want := []string{"filter@hash.h:3 inlined=false calls=0", "main@ inlined=false calls=0"}
	if diff := cmp.Diff(want, framesOf(p.WithoutInlinedCalls())); diff != "" {
		t.Errorf("without inlined calls: %s", diff)
	}
	want[0] = "filter@hash.h:3 inlined=false calls=2"
	if diff := cmp.Diff(want, framesOf(p)); diff != "" {
		t.Errorf("the original: %s", diff)
	}
}

func TestSourceLinesHaveTextOnlyWhereTheFileDoes(t *testing.T) {
	source := &profile.ProgramSource{Files: map[string][]string{"prog.c": {"first", "last"}}}
	var absent *profile.ProgramSource
	got := []string{
		source.Line("prog.c", 0).Text, source.Line("prog.c", 1).Text, source.Line("prog.c", 2).Text,
		source.Line("prog.c", 3).Text, source.Line("other.c", 1).Text, absent.Line("prog.c", 1).Text,
	}
	if want := []string{"", "first", "last", "", "", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
