package replay_test

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
)

// The shortcuts for long recordings and for stacks that end alike must notice when a caller's address is mapped anew.
func TestShortcutsKeepEveryCount(t *testing.T) {
	const samples = 12_000
	s := story.New()
	s.Exec(7, 1, "agent")
	s.Map(7, 1, 0x1000, "/bin/agent", "work")
	want := map[bool]map[string]uint64{false: {}, true: {}}
	var caller string
	for i := range uint64(samples) {
		if i%1000 == 0 {
			caller = fmt.Sprint("caller", i)
			s.Map(7, 10+i, 0x9000, "/lib/"+caller, caller)
		}
		leaf, addr := "work", uint64(0x1010)
		if i%3 == 0 {
			leaf, addr = caller, 0x9010
		}
		s.Sample(7, 10+i, addr, 0x9020, 0x1020)
		want[false][leaf]++
		want[true][leaf+" "+caller+" work"]++
	}
	for stacks, want := range want {
		p := s.Profile(t, replay.Query{Stacks: stacks, WholeFunctions: true})
		got := map[string]uint64{}
		for _, sample := range p.Samples {
			var names []string
			for _, id := range sample.Stack {
				names = append(names, p.Locations[id].Function.Name)
			}
			got[strings.Join(names, " ")] += sample.Count
		}
		if !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestOnlyChosenFunctionsKeepTheirAddresses(t *testing.T) {
	s := story.New()
	s.Exec(7, 1, "agent")
	s.Map(7, 1, 0x1000, "/bin/agent", "chosen")
	s.Map(7, 1, 0x9000, "/lib/other", "other")
	for offset := range uint64(3) {
		s.Sample(7, 10, s.Kernel("memcpy")+offset, 0x1010+offset, 0x9010+offset)
	}
	isChosen := func(f *profile.Function) bool { return f.Name == "chosen" }
	got := map[string]int{}
	for _, location := range s.Profile(t, replay.Query{Stacks: true, ExactIn: isChosen}).Locations {
		got[location.Function.Name]++
	}
	if want := map[string]int{"memcpy": 3, "chosen": 3, "other": 1}; !maps.Equal(got, want) {
		t.Errorf("the locations are %v, and not %v", got, want)
	}
}

func TestAGlanceTakesSamplesFromAllOverARecording(t *testing.T) {
	const samples, wanted = 100_000, 25_000
	s := story.New()
	s.Exec(7, 1, "agent")
	for i := range uint64(samples) {
		s.Sample(7, 10+i, s.Kernel("memcpy"))
	}
	p := s.Profile(t, replay.Query{AboutSamples: wanted, Buckets: 3})
	if taken := p.Events[0].Samples; taken < wanted*3/4 || taken > wanted*3/2 || len(p.Samples) != 3 {
		t.Errorf("took %d samples, from %d thirds", taken, len(p.Samples))
	}
}

func TestAGlanceMissesNoRareEvent(t *testing.T) {
	const samples, everyNth = 100_000, 10_000
	const common, rare = 1, 2
	attr := story.New().Attr
	attr.SampleType |= perfdata.SampleIdentifier
	events := []perfdata.Event{{Attr: attr, IDs: []uint64{common}}, {Attr: attr, IDs: []uint64{rare}}}
	events[1].Attr.Config = perfdata.SoftwareTaskClock
	var pipe bytes.Buffer
	w, err := perfdata.NewPipeWriter(&pipe, events, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := range uint64(samples) {
		sample := perfdata.Sample{Origin: story.At(7, 10+i), Misc: perfdata.ModeUser, IP: 0x1010, Period: 1}
		sample.ID = common
		if i%everyNth == 0 {
			sample.ID = rare
		}
		w.Write(sample.Append(nil, &attr))
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	p := profileOf(t, open(t, pipe.Bytes()), replay.Query{AboutSamples: samples / 4})
	if got := p.Events[1].Samples; got != samples/everyNth {
		t.Errorf("took %d of the %d rare samples", got, samples/everyNth)
	}
}
