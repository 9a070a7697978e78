package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
)

// rowsOfKnocks reads two recordings, whose outputs come in different orders.
func rowsOfKnocks(t *testing.T, name string) (rows []string) {
	t.Helper()
	folder := t.TempDir()
	boot := time.Unix(1_700_000_000, 0)
	for i, visitors := range [][]string{{"ann", "ann", "x state=lied"}, {"x state=lied", "ann"}} {
		start := boot.Add(time.Duration(i+1) * time.Minute)
		w := story.NewWindow("host", boot, start, start.Add(time.Minute))
		w.AsTracepoint(t)
		for _, who := range visitors {
			w.Knock(7, w.Start+1, who, uint32(len(who)-len("ann")), 5)
		}
		w.Save(t, folder)
	}
	set, err := replay.OpenSet([]string{folder}, replay.Period{}, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	keys, err := report.Vocabulary{Events: set.First.Events()}.Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	p, err := set.Profile(replay.Query{Fields: report.FieldsOf(keys)})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range report.TableOf(p, p.MainEvent(), report.Options{Keys: keys}).Rows {
		rows = append(rows, fmt.Sprint(row.Self.Count, " ", strings.Join(row.Values, "|")))
	}
	return rows
}

func TestRowsByOutputAndByFields(t *testing.T) {
	for name, want := range map[string][]string{
		"trace":            {"3 who=ann state=shut, after 5", "2 who=x state=lied state=open, after 5"},
		"who":              {"3 ann", "2 x state=lied"},
		"state":            {"3 shut", "2 open"},
		"%1.state/raw":     {"3 0", "2 9"},
		"knock.total":      {"5 5"},
		"common_pid":       {"5 7"},
		"door:knock.*":     {"3 ann|shut|5", "2 x state=lied|open|5"},
		"trace_fields":     {"3 ann|shut|5", "2 x state=lied|open|5"},
		"door:knock.*/raw": {"3 ann|0|5", "2 x state=lied|9|5"},
	} {
		if got := rowsOfKnocks(t, name); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestNamesOfFields(t *testing.T) {
	events := []profile.Event{
		{Name: "uprobe:./app.so:open", HasOutput: true, Fields: []string{"common_pid", "path", "pid"}},
		{Name: "uprobe:./app.so:close", HasOutput: true, Fields: []string{"common_pid", "fd"}},
		{Name: "dummy", Dummy: true},
	}
	vocabulary := report.Vocabulary{Events: events}
	for name, want := range map[string]profile.Field{
		"path":                     {Name: "path"},
		"uprobe:./app.so:open.pid": {Event: events[0].Name, Name: "pid"},
		"%2.fd/raw":                {Event: events[1].Name, Name: "fd", IsRaw: true},
	} {
		keys, err := vocabulary.Parse(name)
		if got := report.FieldsOf(keys); err != nil || !slices.Equal(got, []profile.Field{want}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if keys, _ := vocabulary.Parse("pid"); !slices.Equal(keys, []report.Key{"pid"}) {
		t.Errorf("a field hides the key pid: %v", keys)
	}
	for name, want := range map[string]string{
		"paht":        `did you mean "path"`,
		"close.path":  "the fields of uprobe:./app.so:close are fd",
		"app.fd":      `"app" may be uprobe:./app.so:open or uprobe:./app.so:close`,
		"read.fd":     `no event has "read"`,
		"%4.fd":       "no event number 4",
		"nonsensical": "and the fields path, pid, fd",
	} {
		if _, err := vocabulary.Parse(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	if got := vocabulary.Defaults(); !slices.Equal(got, []report.Key{report.Trace}) {
		t.Errorf("tracepoints go by %v", got)
	}
	vocabulary.Events = append(events, profile.Event{Name: "cycles"})
	if got := vocabulary.Defaults(); !slices.Equal(got, report.DefaultKeys) {
		t.Errorf("a mix of events goes by %v", got)
	}
}

func TestStateIsAKeyBesideWaits(t *testing.T) {
	idle := profile.Event{Name: "power:cpu_idle", HasOutput: true, Fields: []string{"state"}}
	events := []profile.Event{idle, {Elapsed: profile.OffCPU}}
	if keys, _ := (report.Vocabulary{Events: events}).Parse("state"); !slices.Equal(keys, []report.Key{"state"}) {
		t.Errorf("got %v", keys)
	}
}
