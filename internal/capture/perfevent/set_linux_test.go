package perfevent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
)

// rule is a kernel's or a PMU's answer to an attempt. nil accepts it.
type rule func(attr *perfdata.Attr, at Place, group int) error

// rig is a Set on a kernel that answers by rules. What that accepts becomes a dummy event on the test's own thread.
type rig struct {
	Set
	t        *testing.T
	rules    []rule
	groupOf  map[int]int // by descriptor
	attempts int
}

// forBothPurposes runs a test once for counting and once for sampling.
func forBothPurposes(t *testing.T, test func(t *testing.T, r *rig)) {
	for _, purpose := range []string{"count", "sample"} {
		t.Run(purpose, func(t *testing.T) {
			r := &rig{t: t, groupOf: map[int]int{}}
			r.Opener = &Opener{Kernel: r.kernel}
			if purpose == "sample" {
				testkit.NeedRoot(t)
				r.Rings = &Rings{Pages: 1}
			}
			runtime.LockOSThread() // events share a ring only on one thread
			defer runtime.UnlockOSThread()
			defer r.Close()
			test(t, r)
		})
	}
}

func (r *rig) kernel(attr *perfdata.Attr, tid, cpu, group int) (fd int, err error) {
	r.attempts++
	for _, answer := range r.rules {
		if err := answer(attr, Place{tid, cpu}, group); err != nil {
			return -1, err
		}
	}
	if r.Rings == nil {
		fd, err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	} else {
		dummy := perfdata.Attr{Type: perfdata.PMUSoftware, Config: perfdata.SoftwareDummy}
		fd, err = runningKernel(&dummy, ownThread, Any, Any)
	}
	r.groupOf[fd] = group
	return fd, err
}

func onThreads(tids ...int) Scope { return Scope{Tids: tids, CPUs: []int{Any}, OnExec: true} }

// open goes on after an error, and returns the last.
func (r *rig) open(list string, scope Scope) (handles []*Handle, lastErr error) {
	r.t.Helper()
	devices := fstest.MapFS{"tracepoint/type": {Data: []byte("2")}}
	events, err := event.Parse(list, event.NewCatalog(devices, nil))
	if err != nil {
		r.t.Fatal(err)
	}
	for i := range events {
		h := &Handle{Event: &events[i]}
		handles = append(handles, h)
		if err := r.Open(h, scope); err != nil {
			lastErr = err
		}
	}
	return handles, lastErr
}

func (r *rig) mustOpen(list string, scope Scope) []*Handle {
	r.t.Helper()
	handles, err := r.open(list, scope)
	if err != nil {
		r.t.Fatal(err)
	}
	return handles
}

// leaders gives the index of each event's leader as the kernel was told it, or -1.
func (r *rig) leaders(handles []*Handle) (indexes []int) {
	for _, member := range handles {
		indexes = append(indexes, slices.IndexFunc(handles, func(leader *Handle) bool {
			areOpen := len(member.Descriptors) > 0 && len(leader.Descriptors) > 0
			return areOpen && r.groupOf[member.Descriptors[0].FD] == leader.Descriptors[0].FD
		}))
	}
	return indexes
}

func always(errno error) rule { return func(*perfdata.Attr, Place, int) error { return errno } }

func userModeOnly(attr *perfdata.Attr, _ Place, _ int) error {
	if !attr.Has(perfdata.FlagExcludeKernel) {
		return unix.EACCES
	}
	return nil
}

// refusing answers with errno to the hardware event of a name.
func refusing(name string, errno error) rule {
	return func(attr *perfdata.Attr, _ Place, _ int) error {
		if attr.GenericName() == name {
			return errno
		}
		return nil
	}
}

// branchesJoinNoGroup is a PMU that has run out of counters at that event.
func branchesJoinNoGroup(attr *perfdata.Attr, _ Place, group int) error {
	if attr.GenericName() == "branches" && group != Any {
		return unix.EINVAL
	}
	return nil
}

func TestWithoutPrivilegeEventsKeepToUserMode(t *testing.T) {
	forBothPurposes(t, func(t *testing.T, r *rig) {
		r.rules = []rule{userModeOnly}
		handles := r.mustOpen("cycles,branches:H,faults/period=2/", onThreads(os.Getpid()))
		for i, want := range []string{"cycles:u", "branches:Hu", "faults/period=2/u"} {
			e := handles[i].Event
			if e.Name != want || !e.Attr.Has(perfdata.FlagExcludeHV) || r.Narrowed == nil {
				t.Errorf("got %s with %+v, want %s; reason %v", e.Name, e.Attr, want, r.Narrowed)
			}
			if e.Attr.Has(perfdata.FlagExcludeCallchainKernel) != (r.Rings != nil) {
				t.Errorf("only samples have kernel frames to leave out: %+v", e.Attr)
			}
		}
	})
}

func TestWhatUserModeWouldFalsifyIsRefused(t *testing.T) {
	forBothPurposes(t, func(t *testing.T, r *rig) {
		r.rules = []rule{userModeOnly}
		for list, scope := range map[string]Scope{
			"cycles:k":             onThreads(os.Getpid()),
			"tracepoint/config=7/": onThreads(os.Getpid()),
			"cycles":               {Tids: []int{Any}, CPUs: []int{0}},
		} {
			handles, err := r.open(list, scope)
			_, isExplained := errors.AsType[*host.DeniedError](err)
			if !isExplained || handles[0].Event.Name != list || r.Narrowed != nil {
				t.Errorf("%s became %s: %v", list, handles[0].Event.Name, err)
			}
		}
	})
}

func TestALackOfPrivilegeBreaksUpNoGroup(t *testing.T) {
	forBothPurposes(t, func(t *testing.T, r *rig) {
		r.rules = []rule{userModeOnly}
		handles := r.mustOpen("{cycles,instructions}:W", onThreads(os.Getpid()))
		if got := r.leaders(handles); !slices.Equal(got, []int{-1, 0}) {
			t.Errorf("the leaders are %v", got)
		}
	})
}

func TestAWeakGroupSplitsWhereItDoesNotFit(t *testing.T) {
	forBothPurposes(t, func(t *testing.T, r *rig) {
		r.rules = []rule{userModeOnly, branchesJoinNoGroup}
		handles := r.mustOpen("{cycles,instructions,branches,branch-misses}:W", onThreads(os.Getpid()))
		if got := r.leaders(handles); !slices.Equal(got, []int{-1, 0, -1, 2}) {
			t.Errorf("the leaders are %v", got)
		}
		const waitsForExec = perfdata.FlagDisabled | perfdata.FlagEnableOnExec
		if e := handles[2].Event; e.Member || e.Attr.Flags&waitsForExec != waitsForExec || !strings.HasSuffix(e.Name, "u") {
			t.Errorf("the new leader is %+v", e)
		}
		if _, err := r.open("{cycles,branches}", onThreads(os.Getpid())); !errors.Is(err, unix.EINVAL) {
			t.Errorf("a group that is not weak gave %v", err)
		}
	})
}

func TestAGroupOutlivesEventsThatTheMachineLacks(t *testing.T) {
	forBothPurposes(t, func(t *testing.T, r *rig) {
		r.rules = []rule{refusing("cycles", unix.ENOENT)}
		handles, err := r.open("faults,{cycles,branches,cycles,instructions}", onThreads(os.Getpid()))
		if got := r.leaders(handles); !slices.Equal(got, []int{-1, -1, -1, -1, 2}) || !IsUnsupported(err) {
			t.Errorf("the leaders are %v: %v", got, err)
		}
	})
}

func TestEndedThreadsAndOfflineCPUsArePassedOver(t *testing.T) {
	const living, ended, offline = 100, 101, 5
	forBothPurposes(t, func(t *testing.T, r *rig) {
		r.rules = []rule{func(_ *perfdata.Attr, at Place, _ int) error {
			switch {
			case at.Tid == ended:
				return unix.ESRCH
			case at.CPU == offline:
				return unix.ENODEV
			}
			return nil
		}}
		scope := Scope{Tids: []int{ended, living}, CPUs: []int{0}, OfflineCPUs: []int{offline}}
		handles := r.mustOpen("{cycles,instructions}:W", scope)
		member := handles[1]
		if len(member.Descriptors) != 1 || member.Descriptors[0].Place != (Place{living, 0}) || !member.Event.Member {
			t.Errorf("%+v is open in %+v", member.Event, member.Descriptors)
		}
	})
}

func TestExcludeGuestIsSetOnlyWhereThePMUInsists(t *testing.T) {
	insisting := func(attr *perfdata.Attr, _ Place, _ int) error {
		if attr.Type == perfdata.PMUHardware && !attr.Has(perfdata.FlagExcludeGuest) {
			return unix.EOPNOTSUPP
		}
		return nil
	}
	forBothPurposes(t, func(t *testing.T, r *rig) {
		scope := onThreads(100, 101)
		if attr := r.mustOpen("cycles", scope)[0].Event.Attr; attr.Has(perfdata.FlagExcludeGuest) {
			t.Errorf("an easy PMU got %+v", attr)
		}
		r.rules = []rule{insisting}
		r.attempts = 0
		attr := r.mustOpen("cycles:pp", scope)[0].Event.Attr
		if !attr.Has(perfdata.FlagExcludeGuest) || attr.Precise() != 2 || r.attempts != 3 {
			t.Errorf("got %+v in %d attempts for two threads", attr, r.attempts)
		}
		for _, list := range []string{"cycles:G", "cycles:GH"} {
			if _, err := r.open(list, scope); !errors.Is(err, unix.EOPNOTSUPP) {
				t.Errorf("%s gave %v", list, err)
			}
		}
	})
}

func TestAFailedRetryWithoutGuestsChangesNothing(t *testing.T) {
	// AMD's precise events refuse exclude_guest, and stop at a precision of 2.
	o := &Opener{Kernel: func(attr *perfdata.Attr, _, _, _ int) (int, error) {
		switch {
		case attr.Has(perfdata.FlagExcludeGuest):
			return -1, unix.EINVAL
		case attr.Precise() > 2:
			return -1, unix.EOPNOTSUPP
		}
		return 42, nil
	}}
	attr := modernAttr()
	attr.SetPrecise(3)
	if _, err := o.Open(Request{Attr: &attr}); !errors.Is(err, unix.EOPNOTSUPP) {
		t.Errorf("a fixed precision gave %v", err)
	}
	_, err := o.Open(Request{Attr: &attr, AnyPrecision: true})
	if err != nil || attr.Precise() != 2 || attr.Has(perfdata.FlagExcludeGuest) || len(o.Missing()) > 0 {
		t.Errorf("got %+v without %q: %v", attr, missingNames(o), err)
	}
}

func TestLockdownCostsOnlyTheRegisters(t *testing.T) {
	forBothPurposes(t, func(t *testing.T, r *rig) {
		r.rules = []rule{func(attr *perfdata.Attr, _ Place, _ int) error {
			if attr.SampleType&perfdata.SampleRegsIntr != 0 {
				return unix.EPERM
			}
			return nil
		}}
		e := event.Event{Name: "cycles", Attr: perfdata.Attr{SampleType: perfdata.SampleRegsIntr, RegsIntr: 1}}
		err := r.Open(&Handle{Event: &e}, onThreads(os.Getpid()))
		if err != nil || !r.LacksRegisters || r.Narrowed != nil || e.Attr.RegsIntr != 0 {
			t.Errorf("got %+v: %v", e, err)
		}
	})
}

func TestRefusalsAreExplained(t *testing.T) {
	forBothPurposes(t, func(t *testing.T, r *rig) {
		opening := "cannot " + filepath.Base(t.Name()) + " cycles: "
		for errno, want := range map[unix.Errno]string{
			unix.EBUSY:  "another profiler has its PMU to itself",
			unix.ENOSYS: "this kernel or sandbox has no perf events",
			unix.EMFILE: "raise 'ulimit -n'",
			unix.ENOSPC: unix.ENOSPC.Error(),
		} {
			r.rules = []rule{userModeOnly, always(errno)}
			_, err := r.open("cycles", onThreads(os.Getpid()))
			message := fmt.Sprint(err)
			if !strings.HasPrefix(message, opening) || !strings.Contains(message, want) || IsUnsupported(err) {
				t.Errorf("%v: %s", errno, message)
			}
		}
	})
}

func TestOnlyTheFieldsOfATracepointNeedTheHighestPrivilege(t *testing.T) {
	e := event.Event{Attr: perfdata.Attr{Type: perfdata.PMUTracepoint}}
	here := Place{os.Getpid(), Any}
	if got := likelyOperation(&e, here); got != host.SampleKernel {
		t.Errorf("counting needs operation %d", got)
	}
	e.Attr.SampleType = perfdata.SampleRaw
	if got := likelyOperation(&e, here); got != host.SampleRaw {
		t.Errorf("sampling needs operation %d", got)
	}
}

func TestEventsOfOnePlaceShareARing(t *testing.T) {
	forBothPurposes(t, func(t *testing.T, r *rig) {
		handles := r.mustOpen("cycles,instructions", Scope{Tids: []int{100, 101}, CPUs: []int{0, 1}})
		var owners []Place
		for _, d := range slices.Concat(handles[0].Descriptors, handles[1].Descriptors) {
			if d.Ring != nil {
				owners = append(owners, d.Place)
			}
		}
		var want []Place
		if r.Rings != nil {
			want = []Place{{100, 0}, {100, 1}}
		}
		if !slices.Equal(owners, want) {
			t.Errorf("rings were mapped in %v, want %v", owners, want)
		}
	})
}
