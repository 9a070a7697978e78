package profile_test

import (
	"slices"
	"strings"
	"testing"

	"hotbee/internal/profile"
)

func TestAThreadMustPassEveryList(t *testing.T) {
	thread := &profile.Thread{Pid: 7, Tid: 8, Comm: "server"}
	for _, c := range []struct {
		filter profile.Filter
		want   bool
	}{
		{profile.Filter{}, true},
		{profile.Filter{Comms: []string{"sh", "server"}}, true},
		{profile.Filter{Pids: []int32{7}, Tids: []int32{8}}, true},
		{profile.Filter{Pids: []int32{8}}, false},
		{profile.Filter{Tids: []int32{7}}, false},
		{profile.Filter{Comms: []string{"sh"}, Pids: []int32{7}}, false},
	} {
		if got := c.filter.KeepsThread(thread); got != c.want {
			t.Errorf("%+v: got %v", c.filter, got)
		}
	}
}

func TestALocationPassesByAnInlinedFunctionToo(t *testing.T) {
	location := &profile.Location{
		Function: &profile.Function{Name: "main", Object: server},
		Inlined:  []profile.InlinedCall{{Name: "mix"}, {Name: "hash"}},
	}
	for _, c := range []struct {
		filter             profile.Filter
		function, location bool
	}{
		{profile.Filter{}, true, true},
		{profile.Filter{Objects: []string{"server"}}, true, true},
		{profile.Filter{Objects: []string{"/bin/server"}, Symbols: []string{"main"}}, true, true},
		{profile.Filter{Symbols: []string{"hash"}}, false, true},
		{profile.Filter{Objects: []string{"libc.so.6"}, Symbols: []string{"hash"}}, false, false},
		{profile.Filter{Symbols: []string{"quux"}}, false, false},
	} {
		if got := c.filter.KeepsFunction(location.Function); got != c.function {
			t.Errorf("%+v keeps the function: %v", c.filter, got)
		}
		if got := c.filter.KeepsLocation(location); got != c.location {
			t.Errorf("%+v keeps the location: %v", c.filter, got)
		}
	}
}

func TestChooseLoads(t *testing.T) {
	loads := []*profile.Load{missedLoad(1, "filter"), missedLoad(2, "filter"), missedLoad(3, "probe")}
	for _, c := range []struct {
		filter  profile.Filter
		want    []uint32
		outside bool
	}{
		{profile.Filter{}, []uint32{1, 2, 3}, true},
		{profile.Filter{Programs: []string{"filter"}}, []uint32{1, 2}, false},
		{profile.Filter{Programs: []string{"2", "probe", "quux"}}, []uint32{2, 3}, false},
		{profile.Filter{Programs: []string{"quux"}}, nil, false},
		{profile.Filter{Programs: []string{"filter"}, Loads: loads[2:]}, []uint32{3}, false},
	} {
		chosen := c.filter.ChooseLoads(loads)
		kept := slices.DeleteFunc(slices.Clone(loads), func(load *profile.Load) bool { return !chosen.Keeps(load) })
		if !slices.Equal(idsOf(kept), c.want) || chosen.Keeps(nil) != c.outside {
			t.Errorf("%+v keeps %v, and what is no program's: %v", c.filter, idsOf(kept), chosen.Keeps(nil))
		}
	}
}

func TestNamesInlined(t *testing.T) {
	load := keptLoad(t, 1, function("filter", 8), function("parse", 8))
	load.Source = inlining("hash")
	for name, want := range map[string]bool{"hash": true, "parse": false} {
		filter := profile.Filter{Symbols: []string{"main", name}}
		if got := filter.NamesInlined([]*profile.Load{missedLoad(2, "brief"), load}); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestCheckRefusesAListThatNamesNothing(t *testing.T) {
	load := keptLoad(t, 1, function("filter", 8))
	load.Source = inlining("checksum")
	p, _ := sampleOf(subprogram(load, 0), &profile.Function{Name: "respond", Object: server})
	p.Locations[0].Inlined = load.Source.InlinedAt(0)
	p.Loads = []*profile.Load{load}
	p.Threads = []profile.Thread{{Comm: "worker"}}

	passing := profile.Filter{
		Programs: []string{"quux", "filter"},
		Comms:    []string{"quux", "worker"},
		Objects:  []string{"quux", "server"},
		Symbols:  []string{"quux", "checksum"},
	}
	if err := passing.Check(p); err != nil {
		t.Errorf("one match in each list is not enough: %v", err)
	}
	for _, c := range []struct {
		filter     profile.Filter
		lacks, has string
	}{
		{profile.Filter{Programs: []string{"fliter"}}, `no BPF program named "fliter"`, "filter"},
		{profile.Filter{Comms: []string{"wroker"}}, `no sampled command named "wroker"`, "worker"},
		{profile.Filter{Objects: []string{"sevrer"}}, `no sampled shared object named "sevrer"`, "server"},
		{profile.Filter{Symbols: []string{"repsond"}}, `no sampled function named "repsond"`, "respond"},
		{profile.Filter{Symbols: []string{"chekcsum"}}, `no sampled function named "chekcsum"`, "checksum"},
	} {
		err := c.filter.Check(p)
		if err == nil || !strings.Contains(err.Error(), c.lacks) || !strings.Contains(err.Error(), c.has) {
			t.Errorf("got %v, want %s and a hint at %s", err, c.lacks, c.has)
		}
	}
}
