package event

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
)

// perf prints an attr's fields that are not 0, one a line, even if the machine then cannot open the event.
var attrLine = regexp.MustCompile(`(?m)^  (.+?) +(0x[0-9a-f]+|\d+)\b`)

func TestAttrsAreThoseOfPerf(t *testing.T) {
	testkit.NeedRoot(t)
	perf := testkit.NeedTool(t, "perf")
	catalog := HostCatalog()
	defer catalog.Close()
	if len(catalog.CorePMUs()) > 1 {
		t.Skip("on a hybrid CPU, perf's choice of the first PMU varies with its version")
	}
	for _, list := range []string{
		"instructions:u", "branch-misses:kpp", "ref-cycles:hI", "task-clock:D", "major-faults:uk", "migrations:G", "faults:e",
		"L1-dcache-load-misses", "dTLB-stores", "LLC-prefetch-misses", "branch-loads", "node-miss", "r1a8:k",
		"software/config=3/u", "mem:0x1000/2:w:u", "mem:4096:x", "{cs:k,faults}:u",
	} {
		events, err := Parse(list, catalog)
		if err != nil {
			t.Fatal(err)
		}
		// It fails for events that the machine lacks.
		output, _ := exec.Command(perf, "stat", "-vv", "-e", list, "true").CombinedOutput()
		_, printed, found := strings.Cut(string(output), "perf_event_attr:\n")
		if !found {
			t.Fatalf("perf printed no attr for %s:\n%s", list, output)
		}
		printed, _, _ = strings.Cut(printed, "---")
		byPerf := map[string]uint64{}
		for _, match := range attrLine.FindAllStringSubmatch(printed, -1) {
			byPerf[match[1]], _ = strconv.ParseUint(match[2], 0, 64)
		}
		got, want := spelledFields(&events[0].Attr), map[string]uint64{}
		for name := range got {
			want[name] = byPerf[name]
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-perf +hotbee):\n%s", list, diff)
		}
	}
}

// spelledFields leaves out exclude_guest, which older perfs set unasked.
func spelledFields(attr *perfdata.Attr) map[string]uint64 {
	fields := map[string]uint64{
		"type": uint64(attr.Type), "config": attr.Config, "precise_ip": uint64(attr.Precise()),
		"bp_type": uint64(attr.BreakpointType), "{ bp_addr, config1 }": attr.Config1, "{ bp_len, config2 }": attr.Config2,
	}
	for name, flag := range map[string]perfdata.AttrFlags{
		"exclude_user":   perfdata.FlagExcludeUser,
		"exclude_kernel": perfdata.FlagExcludeKernel,
		"exclude_hv":     perfdata.FlagExcludeHV,
		"exclude_idle":   perfdata.FlagExcludeIdle,
		"exclude_host":   perfdata.FlagExcludeHost,
		"pinned":         perfdata.FlagPinned,
		"exclusive":      perfdata.FlagExclusive,
	} {
		fields[name] = uint64(attr.Flags & flag / flag)
	}
	return fields
}
