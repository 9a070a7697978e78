package perfevent

import (
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/pmutest"
)

func openAll(t *testing.T, s *Set, list string, scope Scope) (handles []*Handle) {
	t.Helper()
	events, err := event.Parse(list, event.NewCatalog(pmutest.Xeon(), nil))
	if err != nil {
		t.Fatal(err)
	}
	for i := range events {
		handles = append(handles, &Handle{Event: &events[i]})
		if err := s.Open(handles[i], scope); err != nil {
			t.Fatal(err)
		}
	}
	return handles
}

// reportingMappings is a dummy that makes a record whenever its thread maps anything.
func reportingMappings() *perfdata.Attr {
	const flags = perfdata.FlagMmapData | perfdata.FlagExcludeKernel | perfdata.FlagDisabled
	return &perfdata.Attr{Type: perfdata.PMUSoftware, Config: perfdata.SoftwareDummy, Flags: flags}
}

func TestEventsThatCannotShareAThreadsRingGetAnother(t *testing.T) {
	testkit.NeedRoot(t)
	runtime.LockOSThread()
	// Before Linux 6.2, hardware events had a context of their own. Today's kernel refuses another clock alike.
	twoContexts := func(attr *perfdata.Attr, tid, cpu, group int) (int, error) {
		real := reportingMappings()
		if !IsSoftware(attr) {
			UseClock(real, clock.Monotonic)
		}
		return runningKernel(real, tid, cpu, group)
	}
	s := &Set{Opener: &Opener{Kernel: twoContexts}, Rings: &Rings{Pages: 1}}
	defer s.Close()
	var ownsRing []bool
	for _, h := range openAll(t, s, "cycles,cs,instructions,faults", onThreads(unix.Gettid())) {
		ownsRing = append(ownsRing, h.Descriptors[0].Ring != nil)
	}
	if !slices.Equal(ownsRing, []bool{true, true, false, false}) {
		t.Errorf("the events have rings of their own: %v", ownsRing)
	}
}

// limitLocking makes the kernel hold the calling thread to a limit. The thread must end with the test.
func limitLocking(t *testing.T, bytes uint64) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var capabilities [2]unix.CapUserData
	var old unix.Rlimit
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	check(unix.Capget(&header, &capabilities[0]))
	capabilities[0].Effective &^= 1 << host.CapIPCLock
	check(unix.Capset(&header, &capabilities[0]))
	check(unix.Getrlimit(unix.RLIMIT_MEMLOCK, &old))
	check(unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: min(bytes, old.Max), Max: old.Max}))
	t.Cleanup(func() { check(unix.Setrlimit(unix.RLIMIT_MEMLOCK, &old)) })
}

func TestAllRingsShrinkAlikeWhenLockedMemoryRunsOut(t *testing.T) {
	testkit.NeedRoot(t)
	if paranoid, _ := host.Sysctl("kernel.perf_event_paranoid"); paranoid < 0 {
		t.Skip("kernel.perf_event_paranoid is -1, so nothing limits the rings")
	}
	runtime.LockOSThread()
	limitLocking(t, 4<<20)
	onOwnThread := func(*perfdata.Attr, int, int, int) (int, error) {
		return runningKernel(reportingMappings(), ownThread, Any, Any)
	}
	online, _ := host.OnlineCPUs()
	wanted := 16 << 20 / os.Getpagesize() // of which 16 exceed the allowance of 256 CPUs
	s := &Set{Opener: &Opener{Kernel: onOwnThread}, Rings: &Rings{Pages: wanted, MayShrink: true}}
	defer s.Close()
	// The second event joins the first place's ring before there are others.
	handles := openAll(t, s, "cycles,instructions", Scope{Tids: []int{1}, CPUs: []int{0}})
	many := Scope{Tids: []int{1}}
	for cpu := 1; cpu < 16+len(online); cpu++ {
		many.CPUs = append(many.CPUs, cpu)
	}
	openAll(t, s, "branches", many)
	for ring := range s.Rings.All {
		if len(ring.Data) != s.Rings.Pages*os.Getpagesize() || s.Rings.Pages == wanted {
			t.Fatalf("a ring has %d bytes, where all should have %d pages", len(ring.Data), s.Rings.Pages)
		}
	}
	if err := handles[1].Enable(); err != nil {
		t.Fatal(err)
	}
	page, err := unix.Mmap(-1, 0, 1, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil || unix.Munmap(page) != nil {
		t.Fatal(err)
	}
	if len(handles[0].Descriptors[0].Ring.Drain(nil)) == 0 {
		t.Error("the event that shared a ring was cut off from it")
	}
}
