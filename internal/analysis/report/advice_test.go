package report_test

import (
	"slices"
	"testing"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/testkit/story"
)

func expectAdvice(t *testing.T, when string, p *profile.Profile, filter profile.Filter, want ...string) {
	t.Helper()
	var got []string
	for _, notice := range report.Advice(cost.New(p, p.MainEvent(), filter)) {
		text := string(notice.Kind)
		for _, program := range notice.Programs {
			text += " " + program.Name
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", when, got, want)
	}
	if len(got) > 0 && !report.ConcernsBPF(p) {
		t.Errorf("%s: there is advice, yet the recording is said not to concern BPF", when)
	}
}

func unsampled(id uint32, name string) *story.Program {
	return &story.Program{ID: id, Name: name, Addr: story.JITStart + uint64(id)<<12, Lines: []string{"work();"}}
}

func attachToScheduler(s *story.Story, id uint32) {
	onSwitch := annex.Attachment{Hook: "tracepoint", Target: "sched:sched_switch"}
	s.Annex(&annex.Holders{ProgramID: id, Attachments: []annex.Attachment{onSwitch}})
}

func TestOtherPeoplesProgramsGetNoAdvice(t *testing.T) {
	s := story.New()
	s.Exec(7, 1, "java")
	sample(s, 5, s.Kernel("memcpy"))
	s.Keep(unsampled(1, "firewall"))
	s.Keep(unsampled(2, "on_switch"))
	attachToScheduler(s, 2)
	p := profileOf(t, s)
	expectAdvice(t, "one command", p, profile.Filter{})
	expectAdvice(t, "asked for by name", p, profile.Filter{Programs: []string{"firewall"}}, "never_sampled firewall")

	p.Events[0].NoKernel = true
	expectAdvice(t, "one command, in user mode", p, profile.Filter{})
	p.SystemWide = true
	expectAdvice(t, "the whole host, in user mode", p, profile.Filter{}, "user_mode_only")
	p.Events[0].NoKernel = false
	expectAdvice(t, "the whole host", p, profile.Filter{}, "cannot_be_sampled on_switch")
}

func TestAPartOfARecordingCannotSayThatAProgramWasNeverSampled(t *testing.T) {
	s := agentStory()
	s.Load(unsampled(2, "idle"), 7, 3)
	p := profileOf(t, s)
	expectAdvice(t, "the whole", p, profile.Filter{}, "never_sampled idle")
	expectAdvice(t, "a process", p, profile.Filter{Pids: []int32{7}})
	expectAdvice(t, "a function", p, profile.Filter{Symbols: []string{"main"}})
	expectAdvice(t, "another program", p, profile.Filter{Programs: []string{"filter"}})

	span := *p
	span.OnlyTimes = []profile.Span{{Start: 5, End: 20}}
	expectAdvice(t, "a span", &span, profile.Filter{})
	someCPUs := *p
	someCPUs.OnlySomeCPUs = true
	expectAdvice(t, "some CPUs", &someCPUs, profile.Filter{})
}

func TestAProgramIsNeverSampledOnlyIfNoLoadWas(t *testing.T) {
	first := unsampled(2, "twice")
	s := agentStory()
	s.Load(first, 7, 3)
	s.Load(unsampled(3, "twice"), 7, 3)
	sample(s, 1, first.Line(1))
	p := profileOf(t, s)
	p.Loads[2].Tag = p.Loads[1].Tag
	p.Programs = profile.JoinLoads(p.Loads)
	expectAdvice(t, "one of two loads has samples", p, profile.Filter{})
}

func TestStubsAndOurOwnProgramsGetNoAdvice(t *testing.T) {
	s := agentStory()
	s.Load(unsampled(2, "hotbee_filter"), 7, 3)
	stub := unsampled(3, "stub")
	s.Announce(stub, 7, 3, perfdata.BPFLoad)
	s.Announce(stub, 7, 4, perfdata.BPFUnload)
	expectAdvice(t, "a stub and hotbee's own", profileOf(t, s), profile.Filter{})
}

func TestCountsTakeThePlaceOfAdviceToCount(t *testing.T) {
	s := agentStory()
	s.Load(unsampled(2, "on_switch"), 7, 3)
	s.Load(unsampled(3, "idle"), 7, 3)
	s.Load(unsampled(4, "brief"), 7, 3)
	attachToScheduler(s, 2)
	expectAdvice(t, "without counts", profileOf(t, s), profile.Filter{},
		"cannot_be_sampled on_switch", "never_sampled idle brief")

	// brief ran for less than a sample's period.
	s.Annex(&annex.RunStats{Start: 1, End: 100, Programs: []annex.ProgramRuns{
		{ID: 2, Runs: 1000, Time: 900_000}, {ID: 4, Runs: 100, Time: 500},
	}})
	p := profileOf(t, s)
	expectAdvice(t, "with counts", p, profile.Filter{}, "cost_is_counted on_switch")
	expectAdvice(t, "with counts, of another program", p, profile.Filter{Programs: []string{"filter"}})
}

func TestAnNMISeesSchedulerHooks(t *testing.T) {
	s := agentStory()
	attachToScheduler(s, 1)
	p := profileOf(t, s)
	expectAdvice(t, "a timer", p, profile.Filter{}, "cannot_be_sampled filter")
	p.Events[0].Maskable = false
	expectAdvice(t, "an NMI", p, profile.Filter{})
}

func TestStacksAreMissedOnlyWhereAProgramHasSamples(t *testing.T) {
	p := profileOf(t, agentStory())
	p.Events[0].HasStacks = false
	expectAdvice(t, "the whole", p, profile.Filter{}, "no_stacks")
	expectAdvice(t, "user code", p, profile.Filter{Objects: []string{"agent"}})
}

func TestALockIsNotedOnlyBesideItsProgram(t *testing.T) {
	locked := unsampled(2, "locked")
	s := agentStory()
	s.Load(locked, 7, 3)
	sample(s, 1, s.Kernel("bpf_spin_unlock"), locked.Line(1)+1)
	p := profileOf(t, s)
	expectAdvice(t, "the whole", p, profile.Filter{}, "under_lock locked")
	expectAdvice(t, "another program", p, profile.Filter{Programs: []string{"filter"}})
}
