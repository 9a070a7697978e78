package otlp

import (
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/pprofile"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/otlptest"
	"hotbee/internal/testkit/story"
)

func feed(t *testing.T, f *Feed, p *profile.Profile) pprofile.Profiles {
	t.Helper()
	data, err := f.Encode(cost.Main(p), profile.Span{Start: p.Start, End: p.End + 1}, 4)
	if err != nil {
		t.Fatal(err)
	}
	return otlptest.Decode(t, data)
}

func TestFeedIsInTheFormThatStoresTake(t *testing.T) {
	p := fixture(t)
	tenant := annex.Tenant{Pod: "web-0", Namespace: "shop", PodUID: "12-34", Container: "proxy", ContainerID: "abc"}
	for _, load := range p.Loads {
		load.Owners = []annex.Owner{{Pin: "/sys/fs/bpf/split"}, {Pid: 7, Comm: "run", Tenant: tenant}}
		load.Attachments = []annex.Attachment{{Hook: "xdp", Target: "eth0"}}
	}
	all := feed(t, NewFeed(200, map[string]string{"host.name": "edge"}), p)
	samples := otlptest.Samples(all)
	owned := map[string]string{
		"bpf.program.hook":  "xdp",
		"bpf.program.owner": "shop/web-0", "k8s.pod.name": "web-0", "k8s.namespace.name": "shop",
		"k8s.pod.uid": "12-34", "k8s.container.name": "proxy", "container.name": "proxy", "container.id": "abc",
	}
	onlyBPF := map[string]string{"host.name": "edge", "thread.name": "", "hotbee.dropped_profiles": "4"}
	hook := map[string]string{"bpf.hook": "test run", "k8s.pod.name": ""}
	got := []int64{otlptest.Sum(samples, "", owned), otlptest.Sum(samples, "", hook), otlptest.Sum(samples, "", onlyBPF)}
	if want := []int64{310 * tick, 33 * tick, 343 * tick}; !slices.Equal(got, want) {
		t.Errorf("the pod, the hook and all have %d ns, want %d", got, want)
	}

	for _, resource := range all.ResourceProfiles().All() {
		out := resource.ScopeProfiles().At(0).Profiles().At(0)
		types := otlptest.Types(all.Dictionary(), out)
		if types != "samples:count:cpu:nanoseconds" || out.Period() != tick || out.Samples().Len() == 0 {
			t.Errorf("%d samples of %s, every %d", out.Samples().Len(), types, out.Period())
		}
	}
	start := uint64(all.ResourceProfiles().At(0).ScopeProfiles().At(0).Profiles().At(0).Time())
	var times []uint64
	for _, sample := range samples {
		times = append(times, sample.Times...)
	}
	if len(times) != 343 || slices.Min(times) < start || slices.Max(times) > start+p.End-p.Start {
		t.Errorf("a profile from %d has the timestamps %d", start, times)
	}
}

// oneWindow has a program that the kernel counted for some time, and that has some samples.
func oneWindow(t *testing.T, counted uint64, samples int) *profile.Profile {
	s := story.New()
	program := &story.Program{ID: 1, Name: "on_switch", Addr: 0xffffffffc0001000, Lines: []string{"return 0;"}}
	s.Load(program, 7, 1)
	idle := s.Kernel("idle")
	s.Sample(7, 10, idle)
	for range samples {
		s.Sample(7, 20, program.Addr)
	}
	s.Sample(7, 1e9, idle)
	s.Annex(&annex.RunStats{Start: 1, End: 1e9, Programs: []annex.ProgramRuns{{ID: 1, Runs: 1000, Time: counted}}})
	p := s.Profile(t, replay.Query{Stacks: true, Buckets: Buckets})
	p.SystemWide = true
	return p
}

func TestFeedAddsTheTimeThatTheTimerMissed(t *testing.T) {
	for _, c := range []struct {
		name    string
		counted uint64
		samples []int // in each window
		want    int64 // counted samples in all
	}{
		{"a costly program", 30 * story.Period, []int{0}, 30},
		{"parts of a sample add up", story.Period / 4, []int{0, 0, 0, 0, 0, 0, 0, 0, 0}, 2},
		{"a program that is sampled", 3 * story.Period, []int{3, 3}, 0},
		{"a cheap one is not charged twice", story.Period / 4, []int{1, 0, 0, 0, 1, 0, 0, 0}, 0},
	} {
		f := NewFeed(1e9/story.Period, nil)
		var samples []otlptest.Sample
		for _, count := range c.samples {
			samples = append(samples, otlptest.Samples(feed(t, f, oneWindow(t, c.counted, count)))...)
		}
		labels := map[string]string{"hotbee.basis": "counted", "bpf.program.name": "on_switch"}
		if got := otlptest.Sum(samples, "[counted]", labels); got != c.want*story.Period {
			t.Errorf("%s: %d ns were counted, want %d samples", c.name, got, c.want)
		}
	}
}

func TestFeedMakesNoEmptyProfile(t *testing.T) {
	if got := feed(t, NewFeed(1e9/story.Period, nil), oneWindow(t, 1, 0)); got.ResourceProfiles().Len() != 0 {
		t.Errorf("a quiet window has %d resources", got.ResourceProfiles().Len())
	}
}
