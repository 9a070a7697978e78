package runstats

import (
	"errors"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/annex"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/bpftest"
)

func newPoller(t *testing.T) *Poller {
	t.Helper()
	testkit.NeedRoot(t)
	poller := bpftest.Must(NewPoller())(t)
	t.Cleanup(poller.Close)
	return poller
}

type loaded struct {
	program *ebpf.Program
	raw     *annex.Program
}

func load(t *testing.T) loaded {
	t.Helper()
	code := asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}
	program := bpftest.Must(ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SocketFilter, Instructions: code}))(t)
	t.Cleanup(func() { program.Close() })
	return loaded{program, bpftest.Must(bpfinfo.Program(program.FD()))(t)}
}

func (l loaded) run(t *testing.T, times uint32) {
	t.Helper()
	bpftest.Must(l.program.Run(&ebpf.RunOptions{Data: make([]byte, 64), Repeat: times}))(t)
}

func poll(t *testing.T, poller *Poller) map[uint32]annex.ProgramRuns {
	t.Helper()
	byID := map[uint32]annex.ProgramRuns{}
	for _, runs := range bpftest.Must(poller.Poll())(t).Programs {
		byID[runs.ID] = runs
	}
	return byID
}

func TestGuestCountingBeginsAtBeginOrAtTheLoad(t *testing.T) {
	poller := newPoller(t)
	old := load(t)
	fresh := load(t)
	poller.Watch(old.raw.ID)
	poller.WatchNew(fresh.raw, fresh.program.FD())
	old.run(t, 5)
	fresh.run(t, 5)
	begun := poller.Begin()
	old.run(t, 7)
	fresh.run(t, 7)

	first := poll(t, poller)
	if got := first[old.raw.ID]; got.Runs != 7 || got.Since != 0 {
		t.Errorf("the old program has %+v", got)
	}
	if got := first[fresh.raw.ID]; got.Runs != 12 || got.Since == 0 || got.Since >= begun {
		t.Errorf("the new program has %+v, and counting began at %d", got, begun)
	}

	fresh.run(t, 3)
	second := poll(t, poller)
	if got, listed := second[old.raw.ID]; !listed || got.Runs != 0 {
		t.Errorf("the idle program has %+v, listed: %v", got, listed)
	}
	if got := second[fresh.raw.ID]; got.Runs != 3 || got.Since != 0 {
		t.Errorf("the new program has %+v", got)
	}
	if got := poller.Total(old.raw.ID); got.Runs != 7 {
		t.Errorf("the old program's total is %+v", got)
	}
}

func TestGuestOnlyHeldProgramsOutliveTheirOwner(t *testing.T) {
	testkit.NeedGuest(t) // on a host, another recorder may hold the programs too
	poller := newPoller(t)
	poller.Begin()
	var ids []uint32
	for range MaxHeld + 1 {
		brief := load(t)
		ids = append(ids, brief.raw.ID)
		poller.WatchNew(brief.raw, brief.program.FD())
		poller.Hold(brief.raw.ID)
		brief.run(t, 2)
		brief.program.Close()
	}
	polled := poll(t, poller)
	if _, listed := polled[ids[0]]; listed || len(polled) != MaxHeld || poller.Evicted() != 1 {
		t.Errorf("%d programs are listed, and %d were let go of", len(polled), poller.Evicted())
	}
	if got := polled[ids[1]]; got.Runs != 2 {
		t.Errorf("a held program has %+v", got)
	}
	poller.Release(ids[1])
	if _, listed := poll(t, poller)[ids[1]]; listed {
		t.Error("a program lives on after its release")
	}
}

func TestGuestOthersLoadsEvictNoHeldProgram(t *testing.T) {
	testkit.NeedGuest(t) // on a host, another recorder may hold the programs too
	poller := newPoller(t)
	poller.Begin()
	wanted := load(t)
	poller.WatchNew(wanted.raw, wanted.program.FD())
	poller.Hold(wanted.raw.ID)
	for range 2 * MaxHeld {
		other := load(t)
		poller.WatchNew(other.raw, other.program.FD())
		other.program.Close()
	}
	wanted.run(t, 3)
	wanted.program.Close()
	polled := poll(t, poller)
	if got := polled[wanted.raw.ID]; got.Runs != 3 || poller.Evicted() != 0 {
		t.Errorf("the held program has %+v, and %d were let go of", got, poller.Evicted())
	}
	if len(polled) != 1+MaxHeld {
		t.Errorf("%d programs are alive", len(polled))
	}
}

func TestGuestRunsComeLaterIfAPollFails(t *testing.T) {
	poller := newPoller(t)
	steady := load(t)
	poller.Watch(steady.raw.ID)
	begun := poller.Begin()
	steady.run(t, 4)

	var files unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil {
		t.Fatal(err)
	}
	lowerErr := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: files.Max})
	stats, err := poller.Poll()
	restoreErr := unix.Setrlimit(unix.RLIMIT_NOFILE, &files)
	if lowerErr != nil || restoreErr != nil {
		t.Fatal(lowerErr, restoreErr)
	}
	if !errors.Is(err, unix.EMFILE) || len(stats.Programs) > 0 {
		t.Errorf("without descriptors, got %+v and %v", stats, err)
	}
	if got := poll(t, poller)[steady.raw.ID]; got.Runs != 4 || got.Since != begun {
		t.Errorf("got %+v, want 4 runs since %d", got, begun)
	}
}

func TestPollsGetRarerWithAgeAndCost(t *testing.T) {
	for _, c := range []struct{ age, cost, want time.Duration }{
		{0, 0, 50 * time.Millisecond},
		{32 * time.Second, 0, 500 * time.Millisecond},
		{time.Hour, 0, time.Second},
		{0, 2 * time.Millisecond, 200 * time.Millisecond},
		{0, time.Second, time.Second},
	} {
		if got := nextInterval(c.age, c.cost); got != c.want {
			t.Errorf("at the age of %v and a cost of %v: got %v, want %v", c.age, c.cost, got, c.want)
		}
	}
}
