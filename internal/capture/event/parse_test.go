package event

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"hotbee/internal/base/cpulist"
	"hotbee/internal/capture/tracefs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit/pmutest"
)

func catalogOf(devices map[string]string) *Catalog {
	return NewCatalog(pmutest.Tree(devices), func() (*tracefs.FS, error) {
		return tracefs.New(pmutest.Tree(map[string]string{
			"events/enable":                    "0",
			"events/sched/sched_switch/format": "name: sched_switch\nID: 301",
			"events/sched/sched_wakeup/format": "name: sched_wakeup\nID: 302",
			"events/sched/sched_waking/format": "name: sched_waking\nID: 303",
			"events/xdp/xdp_exception/format":  "name: xdp_exception\nID: 400",
		})), nil
	})
}

var server = map[string]string{
	"cpu/type": "4", "cpu/format/event": "config:0-7,32-35", "cpu/format/umask": "config:8-15",
	"cpu/format/edge": "config:18", "cpu/format/ldlat": "config1:0-15",
	"cpu/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", "cpu/events/needy": "event=1,umask=?",
	"power/type": "11", "power/cpumask": "0", "power/format/event": "config:0-7", "power/events/energy-pkg": "event=0x02",
	"power/events/energy-pkg.scale": "2.5e-10", "power/events/energy-pkg.unit": "Joules",
	"uncore_imc_0/type": "20", "uncore_imc_0/cpumask": "0", "uncore_imc_1/type": "21", "uncore_imc_1/cpumask": "0",
	"intel_pt/type": "8", "intel_pt/format/cyc": "config:1", "intel_pt/format/psb_period": "config:24-27",
	"cs_etm/type": "9",
}

var hybrid = map[string]string{
	"cpu_core/type": "4", "cpu_core/cpus": "0-3", "cpu_core/format/event": "config:0-7",
	"cpu_core/events/slots": "event=4",
	"cpu_atom/type":         "10", "cpu_atom/cpus": "4-7", "cpu_atom/format/event": "config:0-7",
}

// describe gives "name type:config", then whatever else is set. A + marks a member of a group.
func describe(events []Event) string {
	var lines []string
	for _, e := range events {
		line := fmt.Sprintf("%s %d:%#x", e.Name, e.Attr.Type, e.Attr.Config)
		add := func(set bool, text string) {
			if set {
				line += " " + text
			}
		}
		add(e.Member, "+")
		add(e.GroupName != "", "group="+e.GroupName)
		add(e.Attr.Config1 != 0, fmt.Sprintf("config1=%#x", e.Attr.Config1))
		add(e.Attr.SamplePeriod != 0, fmt.Sprintf("period=%d", e.Attr.SamplePeriod))
		add(e.Attr.Has(perfdata.FlagFreq), "Hz")
		add(e.Attr.Has(perfdata.FlagExcludeUser), "-u")
		add(e.Attr.Has(perfdata.FlagExcludeKernel), "-k")
		add(e.Attr.Has(perfdata.FlagPinned), "pinned")
		add(e.Attr.Precise() != 0, strings.Repeat("p", e.Attr.Precise()))
		add(e.MaxPrecise, "P")
		add(e.CPUs != nil, "on "+cpulist.Format(e.CPUs))
		add(e.Sink != "", "sink="+e.Sink)
		add(e.CallGraph != "", "graph="+e.CallGraph)
		add(e.Unit != "", fmt.Sprint(e.Scale, e.Unit))
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func checkParses(t *testing.T, devices map[string]string, cases map[string]string) {
	t.Helper()
	for list, want := range cases {
		events, err := Parse(list, catalogOf(devices))
		if got := describe(events); err != nil || got != want {
			t.Errorf("%s:\n got %s (%v)\nwant %s", list, got, err, want)
		}
	}
}

func TestSpellings(t *testing.T) {
	checkParses(t, server, map[string]string{
		"cycles:uP, cs":                    "cycles:uP 0:0x0 -k P; cs 1:0x3",
		"cpu/event=0x1c2,umask=3,edge/kpp": "cpu/event=0x1c2,umask=3,edge/kpp 4:0x1000403c2 -u pp",
		"cpu/ldlat=30,mem-loads/":          "cpu/ldlat=30,mem-loads/ 4:0x1cd config1=0x1e",
		"MEM-LOADS:u":                      "MEM-LOADS:u 4:0x1cd config1=0x3 -k",
		"cpu/needy,umask=2/":               "cpu/needy,umask=2/ 4:0x201",
		"cpu/r1a8,name='a,b/c',freq=99/":   "a,b/c 4:0x1a8 period=99 Hz",
		"cpu/instructions/":                "cpu/instructions/ 0:0x1",
		"energy-pkg":                       "energy-pkg 11:0x2 on 0 2.5e-10Joules",
		"imc/config=4/":                    "uncore_imc_0/config=4/ 20:0x4 on 0; uncore_imc_1/config=4/ 21:0x4 on 0",
		"intel_pt//ku":                     "intel_pt//ku 8:0x0",
		"intel_pt/cyc,psb_period=3/k":      "intel_pt/cyc,psb_period=3/k 8:0x3000002 -u",
		"cs_etm/@tmc_etr0/u":               "cs_etm/@tmc_etr0/u 9:0x0 -k sink=tmc_etr0",
		"pair{cycles,faults:k}:uD,cs":      "cycles 0:0x0 group=pair -k pinned; faults:k 1:0x2 +; cs 1:0x3",
		"sched:sched_wak*:k":               "sched:sched_wakeup 2:0x12e -u; sched:sched_waking 2:0x12f -u",
		"{*:*tion/call-graph=no/,cs}":      "xdp:xdp_exception 2:0x190 graph=no; cs 1:0x3 +",
	})
}

func TestHybridCPUsCountOnEachKindOfCore(t *testing.T) {
	checkParses(t, hybrid, map[string]string{
		"cycles:u":           "cpu_atom/cycles/u 0:0xa00000000 -k on 4-7; cpu_core/cycles/u 0:0x400000000 -k on 0-3",
		"LLC-loads":          "cpu_atom/LLC-loads/ 3:0xa00000002 on 4-7; cpu_core/LLC-loads/ 3:0x400000002 on 0-3",
		"r3c":                "cpu_atom/r3c/ 10:0x3c on 4-7; cpu_core/r3c/ 4:0x3c on 0-3",
		"cpu_core/branches/": "cpu_core/branches/ 0:0x400000004 on 0-3",
		"cpu-clock":          "cpu-clock 1:0x0",
		"{cycles,slots,cs}": "cpu_atom/cycles/ 0:0xa00000000 on 4-7; cs 1:0x3 + on 4-7; " +
			"cpu_core/cycles/ 0:0x400000000 on 0-3; slots 4:0x4 + on 0-3; cs 1:0x3 + on 0-3",
	})
}

func TestGenericEventsStayGenericWhereSysfsListsThem(t *testing.T) {
	onEach := func(name string, config int) string {
		return fmt.Sprintf("cpu_atom/%s/ 0:0xa0000000%d on 6-13; cpu_core/%[1]s/ 0:0x40000000%[2]d on 0-5; "+
			"cpu_lowpower/%[1]s/ 0:0xb0000000%[2]d on 14-15", name, config)
	}
	for list, want := range map[string]string{
		"cycles":                         onEach("cycles", 0),
		"instructions":                   onEach("instructions", 1),
		"branches":                       onEach("branches", 4),
		"branch-misses":                  onEach("branch-misses", 5),
		"cpu_core/instructions/":         "cpu_core/instructions/ 0:0x400000001 on 0-5",
		"cpu_atom/instructions,cmask=1/": "cpu_atom/instructions,cmask=1/ 10:0x10000c0 on 6-13",
	} {
		events, err := Parse(list, NewCatalog(pmutest.ArrowLake(), nil))
		if got := describe(events); err != nil || got != want {
			t.Errorf("%s:\n got %s (%v)\nwant %s", list, got, err, want)
		}
	}
}

func TestProbesAndFiles(t *testing.T) {
	events, err := ParseWithFilters("../f/a.c,uprobe:/bin/app:ns::f(int, char)+0x10/call-graph=no/,kretprobe:tcp_sendmsg,"+
		"uretprobe:./app:net/http.(*Server).Serve,uprobe:libc:0x1f0,cs", catalogOf(server))
	if err != nil || len(events) != 6 || events[0].File != "../f/a.c" || events[1].CallGraph != "no" {
		t.Fatalf("got %s, %v", describe(events), err)
	}
	for i, want := range []Probe{
		{User: true, Path: "/bin/app", Function: "ns::f(int, char)", Offset: 16},
		{Return: true, Function: "tcp_sendmsg"},
		{User: true, Return: true, Path: "./app", Function: "net/http.(*Server).Serve"},
		{User: true, Path: "libc", Offset: 0x1f0},
	} {
		if got := *events[i+1].Probe; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

var mistakes = map[string]string{
	"./filter.bpf":         "ends in .c or .o",
	"{a.c,cs}":             "cannot be in a group",
	"/tmp/FILTER.C":        "cannot be used here",
	"uprobe:./app":         "uprobe:FILE:FUNCTION",
	"kprobe:":              "kprobe:FUNCTION",
	"kretprobe:f+4":        "takes no offset",
	"kprobe:f":             "cannot be used here",
	"cylces":               `event "cylces": no such event; did you mean "cycles"?`,
	"L1-icache-stores":     "no such event",
	"sched_switch":         `did you mean "sched:sched_switch"?`,
	"sched:sched_swich":    `no such tracepoint; did you mean "sched:sched_switch"?`,
	"net:xdp_exception":    `did you mean "xdp:xdp_exception"?`,
	"sched:x*":             "no tracepoint matches",
	"sched:[":              "syntax error in pattern",
	"cycles:z":             "unknown modifier 'z'",
	"cycles:pppp":          "highest precision",
	"cpu/evnt=1/":          `did you mean "event"?`,
	"cpu/umask=256/":       "umask=0x100 is too big: the most is 0xff",
	"cpu/umask=x/":         "needs a number",
	"cpu/needy/":           "needs a value for umask",
	"cpu/event=1":          "closing /",
	"intel_tp//":           `no PMU named "intel_tp"; did you mean "intel_pt"?`,
	"cs/period=0/":         "period must be from 1",
	"cs/perod=5/":          `did you mean "period"?`,
	"{cs,faults":           "closing }",
	"{cs,{faults}}":        "nested",
	"cs}":                  "unexpected",
	"cs,":                  "name is missing",
	"{}":                   "name is missing",
	"":                     "name is missing",
	"mem:0x10:q":           "access is",
	"cs/call-graph=stack/": "call-graph must be",
}

func TestMistakesAreNamed(t *testing.T) {
	for list, want := range mistakes {
		if _, err := Parse(list, catalogOf(server)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", list, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for list := range mistakes {
		f.Add(list)
	}
	catalogs := []*Catalog{catalogOf(server), catalogOf(hybrid)}
	f.Fuzz(func(t *testing.T, list string) {
		for _, catalog := range catalogs {
			if events, err := ParseWithFilters(list, catalog); err == nil && (len(events) == 0 || events[0].Member) {
				t.Errorf("%q gave %s", list, describe(events))
			}
		}
	})
}
