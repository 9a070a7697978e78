package record

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/testkit"
	"hotbee/internal/view/sentence"
)

func TestProgramsFromBeforeAndDuringAreKept(t *testing.T) {
	before := loadSpinner(t, "before")
	s := startOnThisThread(t, Options{})
	during := loadSpinner(t, "during")
	spin(t, before, 50*time.Millisecond)
	spin(t, during, 50*time.Millisecond)
	summary := must(s.Stop())(t)

	p := profileOf(t, summary.Last)
	if p.SampleRecords != summary.Samples || p.Losses.Incomplete {
		t.Errorf("the summary has %d samples, and the recording %d with %+v", summary.Samples, p.SampleRecords, p.Losses)
	}
	for _, name := range []string{"before", "during", "record.spin"} {
		if samplesOf(p, name)+samplesUnder(p, name) == 0 {
			t.Errorf("%s has none of %d samples", name, p.SampleRecords)
		}
	}
	old := programByID(p, idOf(t, before))
	fresh := programByID(p, idOf(t, during))
	if old.Loaded != 0 || fresh.Loader.Tid != int32(unix.Gettid()) {
		t.Errorf("before: %+v\nduring: %+v", old, fresh)
	}
}

func TestOnlyProgramsLeavesOutTheRest(t *testing.T) {
	wanted := loadSpinner(t, "wanted")
	loadSpinner(t, "other")
	s := startOnThisThread(t, Options{OnlyPrograms: []uint32{idOf(t, wanted)}})
	loadSpinner(t, "later")
	spin(t, wanted, 20*time.Millisecond)
	if p := profileOf(t, must(s.Stop())(t).Last); len(p.Loads) != 1 || samplesOf(p, "wanted") == 0 {
		t.Errorf("%d programs, and %d samples in the wanted one", len(p.Loads), samplesOf(p, "wanted"))
	}
}

func TestEachWindowStandsAlone(t *testing.T) {
	lasting := loadSpinner(t, "lasting")
	var windows []Window
	collect := func(w Window) { windows = append(windows, w) }
	s := startOnThisThread(t, Options{Windows: Windows{OnRequest: true, Done: collect}})
	var firstID uint32
	for i := range 5 {
		// Each is loaded in one window, and runs and ends in the next.
		brief := loadSpinner(t, fmt.Sprint("brief", i))
		if err := s.Rotate(); err != nil {
			t.Fatal(err)
		}
		spin(t, brief, settleTime)
		spin(t, lasting, 20*time.Millisecond)
		if i == 0 {
			firstID = idOf(t, brief)
		}
		brief.Close()
	}
	summary := must(s.Stop())(t)

	total := profileOf(t, windows[0]).SampleRecords
	var p *profile.Profile
	for i, window := range windows[1:] {
		p = profileOf(t, window)
		total += p.SampleRecords
		if samplesOf(p, fmt.Sprint("brief", i)) == 0 || samplesOf(p, "lasting") == 0 || samplesUnder(p, "record.spin") == 0 ||
			samplesUnder(p, "sys_bpf") == 0 || p.Threads[0].Comm != "record.test" || p.Losses.Incomplete {
			t.Errorf("window %d does not name all its %d samples: %v, %v", i+1, p.SampleRecords, p.Threads, p.Warnings)
		}
	}
	if len(windows) != 6 || total != summary.Samples {
		t.Errorf("%d windows have %d of %d samples", len(windows), total, summary.Samples)
	}
	if programByID(p, firstID) != nil {
		t.Error("the last window still has a program that ended long before")
	}
}

func TestWindowsKnowProcessesThatWereForkedEarlier(t *testing.T) {
	testkit.NeedRoot(t)
	var windows []Window
	run, split := testkit.Workload(t, "run"), testkit.Workload(t, "split.o")
	must(Run(t.Context(), Options{
		Command: Command{Args: []string{"sh", "-c", `"$@" >/dev/null; :`, "sh", run, "-d", "700ms", split, "split"}},
		Events:  []string{"cpu-clock"},
		Windows: Windows{Every: 60 * time.Millisecond, Done: func(w Window) { windows = append(windows, w) }},
	}))(t)
	named := 0
	for _, window := range windows {
		if p := profileOf(t, window); samplesOf(p, "split") > 0 {
			named++
			knowsThread := slices.ContainsFunc(p.Threads, func(t profile.Thread) bool { return t.Comm == "run" })
			if samplesUnder(p, "main.main") == 0 || !knowsThread {
				t.Errorf("a window does not know the process: %v", p.Threads)
			}
		}
	}
	if named < 2 {
		t.Errorf("only %d of %d windows have the program's samples", named, len(windows))
	}
}

// kernelBefore51 is the running kernel, refusing what Linux 4.19 and 5.0 refuse: they have the same perf_event_attr.
func kernelBefore51(attr *perfdata.Attr, tid, cpu, group int) (int, error) {
	const attrSize, firstReservedFlag = 112, perfdata.FlagKsymbol
	switch {
	case attr.Size() > attrSize:
		return -1, unix.E2BIG
	case attr.Flags >= firstReservedFlag,
		attr.ReadFormat >= perfdata.ReadLost,
		attr.SampleType > perfdata.SamplePhysAddr<<1-1:
		return -1, unix.EINVAL
	}
	return perfevent.Open(attr, tid, cpu, group)
}

func TestKernelsBefore51AreRecordedByPolling(t *testing.T) {
	var told, attempts []string
	seen := make(chan uint32, 1<<16)
	s := startOnThisThread(t, Options{
		Kernel:  kernelBefore51,
		Notify:  func(notice profile.Notice) { told = append(told, sentence.Of(notice)) },
		Verbose: func(line string) { attempts = append(attempts, line) },
		Extensions: []*Extension{{BPFEvent: func(_ *Stream, event perfdata.BPFEvent) error {
			seen <- event.ID
			return nil
		}}},
	})
	program := loadSpinner(t, "polled")
	id := idOf(t, program)
	spin(t, program, 20*time.Millisecond)
	await(t, "the load", func() bool { return len(seen) > 0 && <-seen == id })
	program.Close()
	await(t, "the unload", func() bool { return len(seen) > 0 && <-seen == id })

	p := profileOf(t, must(s.Stop())(t).Last)
	if kept := programByID(p, id); samplesOf(p, "polled") == 0 || kept.Loaded == 0 || kept.Unloaded < kept.Loaded {
		t.Errorf("%d samples in %+v", samplesOf(p, "polled"), kept)
	}
	for _, feature := range []string{"bpf_event", "build_id"} {
		kept := sentence.All(p.Warnings)
		if mentions(told, feature) != 1 || mentions(kept, feature) != 1 || mentions(attempts, "without "+feature) != 1 {
			t.Errorf("%s must be named once in each of\n%v\n%v\n%v", feature, told, p.Warnings, attempts)
		}
	}
}

func TestExtensionHooksRunInOrder(t *testing.T) {
	var calls []string
	call := func(name string) error {
		if !slices.Contains(calls, name) {
			calls = append(calls, name)
		}
		return nil
	}
	var own *Event
	extension := &Extension{
		ParseEvent: func(spec string, plan *Plan) ([]*Event, error) {
			if spec != "mine" {
				return nil, call("parse")
			}
			events, err := plan.ParseEvents("page-faults")
			own = events[0]
			own.Name = spec
			own.External = true
			return events, err
		},
		Plan: func(plan *Plan) error {
			plan.Events[0].Prepare = func(Descriptor) error { return call("prepare") }
			return call("plan")
		},
		Opened:  func(*Plan) error { return call("opened") },
		Begin:   func(*Stream) error { return call("begin") },
		Started: func(*Stream) error { return call("started") },
		Tick:    func(*Stream) error { return call("tick") },
		End: func(s *Stream, _ bool) error {
			sample := perfdata.Sample{Origin: perfdata.Origin{ID: own.IDs[0], Time: clock.Now()}, Period: 1}
			s.Records(sample.Append(nil, &own.Attr))
			s.Annex(&annex.Loss{Samples: 3})
			return call("end")
		},
		Summary: func() []string { return []string{"a line"} },
		Close:   func() { _ = call("close") },
	}
	s := startOnThisThread(t, Options{
		Events:       []string{"cpu-clock", "mine"},
		OnlyPrograms: []uint32{},
		Extensions:   []*Extension{extension},
	})
	summary := must(s.Stop())(t)
	want := []string{"parse", "plan", "prepare", "opened", "begin", "started", "tick", "end", "close"}
	if !slices.Equal(calls, want) {
		t.Errorf("calls %q, want %q", calls, want)
	}
	p := profileOf(t, summary.Last)
	hasOwnSample := p.Events[1].Name == "mine" && p.Events[1].Samples == 1
	if !hasOwnSample || summary.Lost != 3 || own.Spec != 1 || len(summary.Lines) != 1 {
		t.Errorf("events %+v, summary %+v", p.Events, summary.Lines)
	}
}

func TestWindowBoundsAreOnPerfsClockWhenAskedFor(t *testing.T) {
	s := startOnThisThread(t, Options{Extensions: []*Extension{{Plan: func(plan *Plan) error {
		plan.PerfClock = true
		return nil
	}}}})
	spin(t, loadSpinner(t, "timed"), 20*time.Millisecond)
	window := must(s.Stop())(t).Last
	p := profileOf(t, window)
	isOnPerfsClock := s.clockOffset != 0 && p.Header.Clock == nil
	if !isOnPerfsClock || p.Start < window.Start || p.Start >= p.End || samplesOf(p, "timed") == 0 {
		t.Errorf("samples from %d to %d in a window from %d to %d", p.Start, p.End, window.Start, window.End)
	}
}

func TestFailedStartLeavesNothing(t *testing.T) {
	testkit.NeedRoot(t)
	dir, refusal := t.TempDir(), errors.New("refused")
	open := func() int { return len(must(os.ReadDir("/proc/self/fd"))(t)) }
	for name, extension := range map[string]*Extension{
		"Plan":   {Plan: func(*Plan) error { return refusal }},
		"Opened": {Opened: func(*Plan) error { return refusal }},
		"Begin":  {Begin: func(*Stream) error { return refusal }},
	} {
		before := open()
		_, err := Start(Options{
			Path:       dir + "/perf.data",
			Command:    Command{Args: []string{"touch", dir + "/ran"}},
			Extensions: []*Extension{extension},
		})
		if left := must(os.ReadDir(dir))(t); !errors.Is(err, refusal) || len(left) > 0 {
			t.Errorf("%s: error %v, files %v", name, err, left)
		}
		// The workload's pidfd and the runtime's poller may come and go.
		if after := open(); after > before+2 {
			t.Errorf("%s: %d descriptors before, %d after", name, before, after)
		}
	}
}
