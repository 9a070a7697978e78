package replay_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit/story"
)

func TestBinariesThatHadOnePathKeepTheirOwnNames(t *testing.T) {
	const start = 0x400000
	s := story.New()
	for i, file := range []struct {
		function          string
		inode, generation uint64
	}{{"first", 5, 100}, {"reuses_the_inode", 5, 200}, {"third", 6, 0}} {
		pid := int32(i + 1)
		time := uint64(10 * pid)
		s.Add(&perfdata.Mmap{
			Origin: story.At(pid, time), Misc: perfdata.ModeUser, Pid: pid, Tid: pid, Start: start, Length: 4096,
			Path: "/test", Inode: file.inode, Generation: file.generation,
		})
		s.Annex(&annex.Symbols{
			Path: "/test", Inode: file.inode, Generation: file.generation,
			Symbols: []annex.Symbol{{Size: 4096, Name: file.function}},
		})
		s.Sample(pid, time+1, start+8)
	}
	got, _ := charges(t, s)
	want := map[string]uint64{"other first": 1, "other reuses_the_inode": 1, "other third": 1}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
