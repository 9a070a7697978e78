package timeline

import (
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/format/perfdata"
	_ "hotbee/internal/testkit" // seeds rapid
)

// The answer must be the last placement over the address, and must hold throughout its window.
func TestAtlasAgreesWithASearch(t *testing.T) {
	const size = 24
	rapid.Check(t, func(t *rapid.T) {
		var atlas Atlas[int]
		var truth [size][size]int // by address and moment
		since := 0
		for value := range rapid.IntRange(0, 12).Draw(t, "placements") {
			start := rapid.IntRange(0, size).Draw(t, "start")
			end := rapid.IntRange(start, size).Draw(t, "end")
			since += rapid.IntRange(0, 2).Draw(t, "wait")
			atlas.Place(uint64(start), uint64(end), Moment(since), value+1)
			for addr := start; addr < end; addr++ {
				for at := since; at < size; at++ {
					truth[addr][at] = value + 1
				}
			}
		}
		addr, at := rapid.Uint64Max(size-1).Draw(t, "addr"), rapid.Uint64Max(size-1).Draw(t, "at")
		got, _, same := atlas.At(addr, at)
		if !same.Holds(addr, at) {
			t.Fatalf("the window %+v misses the question", same)
		}
		for addr := range uint64(size) {
			for at := range Moment(size) {
				if same.Holds(addr, at) && truth[addr][at] != got {
					t.Fatalf("got %d for %+v, but address %d has %d at %d", got, same, addr, truth[addr][at], at)
				}
			}
		}
	})
}

func TestAChildKeepsWhatItsParentHadWhenItForked(t *testing.T) {
	timeline := New()
	mmap := func(pid int32, time uint64, path string) {
		origin := perfdata.Origin{Time: time}
		timeline.AddMmap(&perfdata.Mmap{Origin: origin, Pid: pid, Start: 0x1000, Length: 0x1000, Path: path}, 0)
	}
	// Out of order, as rings of different CPUs give them. Pid 2 is used twice.
	mmap(1, 30, "/later")
	timeline.AddFork(&perfdata.Task{Origin: perfdata.Origin{Time: 50}, Pid: 2, Tid: 2, ParentPid: 1, ParentTid: 1}, 0)
	mmap(2, 40, "/own")
	timeline.AddFork(&perfdata.Task{Origin: perfdata.Origin{Time: 20}, Pid: 2, Tid: 2, ParentPid: 1, ParentTid: 1}, 0)
	timeline.AddComm(&perfdata.Comm{Origin: perfdata.Origin{Time: 40}, Pid: 2, Tid: 2, Name: "child"}, 0)
	mmap(1, 10, "/first")
	timeline.AddComm(&perfdata.Comm{Pid: 1, Tid: 1, Name: "parent"}, 0)
	timeline.Settle(true, Forever)

	for at, want := range map[Moment]string{
		25: "parent /first", 35: "parent /first", 45: "child /own", 55: "parent /later",
	} {
		task := timeline.TaskAt(2, 2, at)
		mapping, _ := task.Space.At(0x1800, at)
		if got := task.Comm + " " + mapping.File.Path; got != want {
			t.Errorf("at %d: got %q, want %q", at, got, want)
		}
	}
	if got := timeline.TaskAt(7, 8, 0).Comm; got != ":8" {
		t.Errorf("an unknown thread is called %q", got)
	}
}
