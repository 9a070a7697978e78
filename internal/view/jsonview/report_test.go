package jsonview_test

import (
	"encoding/binary"
	"io"
	"strings"
	"testing"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/jsonview"
)

// rowNumbers are the fields of every row.
const rowNumbers = " self total self_period total_period deferred"

func reportOf(t *testing.T, p *profile.Profile, keys ...report.Key) document {
	t.Helper()
	return printed(t, func(w io.Writer) error { return jsonview.Report(w, cost.Main(p), report.Options{Keys: keys}) })
}

func TestReportHasFunctionsAsCompiledAndAsWritten(t *testing.T) {
	d := reportOf(t, profileOf(t, newStory()), report.Symbol)
	d.expect(map[string]string{
		"samples": "10", "lost": "0", "incomplete": "false", "warnings": "[]", "notices": "[]", "joined_events": "[]",
		"hooks": `[{"name":"raw tracepoint","samples":1,"period":1000}]`,
	})
	program := d.at("programs.0")
	program.expect(map[string]string{
		"name": `"filter"`, "ids": "[1]", "type": `"xdp"`, "samples": "8", "period": "8000",
		"functions":        `[{"name":"filter","samples":8,"period":8000}]`,
		"lines.0.helpers":  `[{"name":"htab_map_update_elem","samples":4,"period":4000}]`,
		"lines.1.function": `"filter"`, "lines.1.line": "3", "lines.1.text": `"x <<= 1;"`, "lines.1.helpers": "[]",
	})
	program.at("source_functions.0").expect(map[string]string{
		"name": `"filter"`, "inlined": "false", "samples": "5", "total": "8",
	})
	program.at("source_functions.1").expect(map[string]string{
		"name": `"hash"`, "inlined": "true", "samples": "3", "total": "3", "lines.0.function": `"hash"`,
	})
}

func TestWhatAReportDoesNotKnowIsNull(t *testing.T) {
	p := profileOf(t, newStory())
	p.Loads[0].Type = ""
	p.Loads[0].Tag = ""
	reportOf(t, p, report.Symbol).at("programs.0").expect(map[string]string{
		"type": "null", "tag": "null",
		"basis": `"total"`, "runs": "null", "run_time": "null", "ns_per_run": "null",
		"lines.2.samples": "1", "lines.2.file": `"prog.c"`, "lines.2.line": "null", "lines.2.text": "null",
	})
}

func TestAMapThatCannotBeNamedIsNull(t *testing.T) {
	s := newStory()
	helper := s.Kernel("htab_map_update_elem")
	p := profileOf(t, s)
	// As in perf's recordings, only the native code tells of the call.
	code := p.Loads[0].Code
	code.Raw.Translated = nil
	call := code.Funcs[0].JIT
	call[0] = 0xe8
	binary.LittleEndian.PutUint32(call[1:], uint32(helper&^0xff-(story.JITStart+5)))
	reportOf(t, p, report.Symbol).at("programs.0.lines.0").expect(map[string]string{
		"calls":   `[{"helper":"bpf_map_update_elem","map":null,"samples":4,"period":4000}]`,
		"helpers": `[{"name":"htab_map_update_elem","samples":4,"period":4000}]`,
	})
}

func TestNoRunsAreZeroAndTheirTimeEachIsNull(t *testing.T) {
	s := newStory()
	count(s, annex.ProgramRuns{ID: 1})
	reportOf(t, profileOf(t, s), report.Symbol).at("programs.0").expect(map[string]string{
		"runs": "0", "run_time": "0", "ns_per_run": "null",
	})
}

func TestCountedProgramsAndRows(t *testing.T) {
	s := newStory()
	s.Load(unsampled("on_switch"), 7, 3)
	count(s, annex.ProgramRuns{ID: 1, Runs: 300, Time: 8000}, annex.ProgramRuns{ID: 2, Runs: 200, Time: 90_000})
	d := reportOf(t, profileOf(t, s), report.Program)
	d.at("programs.0").expect(map[string]string{
		"name": `"on_switch"`, "basis": `"counted"`, "runs": "200", "ns_per_run": "450",
		"samples": "0", "period": "0", "cost_period": "90000", "functions": "[]", "lines": "[]", "source_functions": "[]",
	})
	d.at("programs.1").expect(map[string]string{"basis": `"sampled"`, "ns_per_run": "26.667", "cost_period": "8000"})
	d.expect(map[string]string{"notices.0.kind": `"cost_is_counted"`, "notices.0.programs": `["on_switch"]`})
	d.expect(map[string]string{"warnings.0": string(d.at("notices.0.text").text)})

	rows := d.at("events.0.rows")
	rows.at("0").expectKeys("prog basis runs run_time ns_per_run cost_period" + rowNumbers)
	rows.at("0").expect(map[string]string{"prog": `"on_switch"`, "self_period": "0", "cost_period": "90000"})
	rows.at("1").expectKeys("prog" + rowNumbers)
}

func TestARowHasAFieldForEachKey(t *testing.T) {
	p := profileOf(t, newStory())
	var all []report.Key
	for _, name := range report.KeyNames() {
		all = append(all, report.Key(name))
		reportOf(t, p, report.Key(name)).at("events.0.rows.0").expectKeys(name + rowNumbers)
	}
	row := reportOf(t, p, all...).at("events.0.rows.0")
	row.expectKeys(strings.Join(report.KeyNames(), " ") + rowNumbers)
	row.expect(map[string]string{
		"comm": `"agent"`, "pid": `"7"`, "sym": `"htab_map_update_elem"`, "srcline": `"prog.c:10"`, "func": `"filter"`,
		"prog": `"filter"`, "owner": `"agent(7)"`, "self": "4", "self_period": "4000",
	})
}

func TestARowsGraph(t *testing.T) {
	account := cost.Main(profileOf(t, newStory()))
	options := report.Options{Keys: []report.Key{report.Symbol}, Graph: &report.GraphOptions{FromCallee: true}}
	d := printed(t, func(w io.Writer) error { return jsonview.Report(w, account, options) })
	d.at("events.0.rows.1").expect(map[string]string{
		"sym": `"htab_map_update_elem"`,
		"graph.0.children.0": `{"name":"filter","samples":4,"period":4000,"children":[` +
			`{"name":"bpf_trace_run2","samples":4,"period":4000,"children":[]}]}`,
	})
}

func TestAnOverloadKeepsItsBareNameAndGainsASignature(t *testing.T) {
	s := story.New()
	s.Add(&perfdata.Mmap{
		Origin: story.At(7, 1), Misc: perfdata.ModeUser, Pid: 7, Tid: 7, Start: 0x1000, Length: 0x200, Path: "/bin/app",
	})
	s.Annex(&annex.Symbols{Path: "/bin/app", Symbols: []annex.Symbol{
		{Start: 0, Size: 0x100, Name: "_Z4worki"}, {Start: 0x100, Size: 0x100, Name: "_Z4workd"},
	}})
	sample(s, 2, 0x1010)
	sample(s, 1, 0x1110)
	reportOf(t, profileOf(t, s), report.Symbol).at("events.0.rows").expect(map[string]string{
		"0.sym": `"work"`, "0.signature": `"work(int)"`, "1.sym": `"work"`, "1.signature": `"work(double)"`,
	})
}

func TestEventsAreAsRecordedAndAlsoJoined(t *testing.T) {
	p := profileOf(t, newStory())
	p.Events = []profile.Event{{Name: "cpu_atom/cycles/", Samples: 6}, {Name: "cpu_core/cycles/", Samples: 4}}
	for i := range p.Samples {
		if p.Samples[i].Count == 4 {
			p.Samples[i].Event = 1
		}
	}
	reportOf(t, p, report.Symbol).expect(map[string]string{
		"events.0.name": `"cpu_atom/cycles/"`, "events.0.samples": "6",
		"events.1.name": `"cpu_core/cycles/"`, "events.1.samples": "4",
		"joined_events.0.name": `"cycles"`, "joined_events.0.samples": "10", "programs.0.samples": "8",
	})
}

// A row is put together from two pieces of JSON, which no name may confuse.
func TestHostileNamesInARow(t *testing.T) {
	const name = "}\n{\"\x1b[2J\u202e<T>}"
	s := story.New()
	sample(s, 1, s.Kernel(name))
	d := reportOf(t, profileOf(t, s), report.Symbol)
	d.expect(map[string]string{"events.0.rows.0.sym": `"}\n{\"\u001b[2J\u202e<T>}"`, "programs": "[]", "hooks": "[]"})
}
