package record

import (
	"slices"
	"testing"

	"hotbee/internal/format/perfdata"
)

func TestAWindowNamesTheCgroupsThatWereJustRemoved(t *testing.T) {
	root := perfdata.Cgroup{ID: 1, Path: "/"}
	removed := perfdata.Cgroup{ID: 7, Path: "/web"}
	remade := perfdata.Cgroup{ID: 9, Path: "/web"}
	got := withRemoved([]perfdata.Cgroup{root, remade}, []perfdata.Cgroup{root, removed})
	want := []perfdata.Cgroup{root, remade, removed}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
