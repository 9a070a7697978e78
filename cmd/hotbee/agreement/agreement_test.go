package agreement

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
)

// subject is the recording, or a span of it.
type subject struct {
	path string
	// time is the value of --time.
	time string
	// since is the value of --since.
	since string
	want  facts
}

// args is a command line that reads the subject.
func (s subject) args(command string, more ...string) []string {
	args := []string{command, "-i", s.path}
	if command == "diff" {
		args = []string{command, s.path, s.path}
	}
	if s.time != "" {
		args = append(args, "--time", s.time)
	}
	if s.since != "" {
		args = append(args, "--since", s.since)
	}
	return append(args, more...)
}

func (s subject) run(t *testing.T, command string, more ...string) string {
	t.Helper()
	return testkit.RunHotbee(t, s.args(command, more...)...).Stdout
}

// view reads all its kinds of number back from one way of showing a recording.
type view struct {
	name  string
	kinds []kind
	read  func(*testing.T, subject) facts
	// program is set if the view shows only that one.
	program string
	// readsNoFile is set if the view is given the story itself.
	readsNoFile bool
}

var views = []view{
	{name: "overview", kinds: []kind{inProgram, runsOf, ownOf}, read: overviewText},
	{name: "overview as JSON", kinds: []kind{inProgram, runsOf, ownOf, totalOf, onLine}, read: overviewJSON},
	{name: "tables", kinds: ofLines, read: tablesText},
	{name: "tables as JSON", kinds: ofLines, read: tablesJSON},
	{name: "annotate", kinds: []kind{inProgram, totalOf, throughLine}, read: annotateText},
	{name: "annotate as JSON", kinds: []kind{inProgram, ownOf, totalOf, throughLine}, read: annotateJSON},
	{name: "diff", kinds: []kind{inProgram, runsOf, ownOf, totalOf, onLine}, read: diffJSON},
	{name: "script", kinds: ofStacks, read: scriptText},
	{name: "folded", kinds: ofStacks, read: foldedExport},
	{name: "pprof", kinds: ofLines, read: pprofExport},
	{name: "OTLP", kinds: ofStacks, read: otlpExport},
	{name: "page's flame graph", kinds: ofStacks, read: pageFlameGraph},
	{name: "page's BPF flame graph", kinds: ofFunctions, read: pageBPFFlameGraph},
	{name: "page's source", kinds: []kind{runsOf, ownOf, totalOf, throughLine}, read: pageSource},
	{name: "page of a comparison", kinds: ofFunctions, read: comparisonPage},
	{name: "top", kinds: []kind{inProgram, runsOf}, read: topJSON, readsNoFile: true},
	{name: "agent", kinds: ofFunctions, read: agentRequest, readsNoFile: true},
	{name: "run", kinds: []kind{inProgram, ownOf, totalOf, onLine}, read: runJSON, program: "egress", readsNoFile: true},
	{
		name: "terminal", kinds: []kind{inProgram, runsOf, ownOf, onLine}, read: terminal, program: "ingress",
		readsNoFile: true,
	},
}

func save(t *testing.T, s *story.Story) string {
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(path, s.Bytes(t), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryViewHasTheSameNumbers(t *testing.T) {
	path := save(t, record())
	subjects := map[string]subject{
		"whole": {path: path, want: truth(0)},
		"span":  {path: path, want: truth(1), time: "2,4"},
	}
	for name, s := range subjects {
		for _, v := range views {
			t.Run(name+"/"+v.name, func(t *testing.T) { v.check(t, s) })
		}
	}
}

func (v view) check(t *testing.T, s subject) {
	want := s.want.only(v.kinds...).within(v.program)
	got := v.read(t, s).only(v.kinds...).within(v.program)
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		t.Errorf("(-recorded +shown):\n%s", diff)
	}
}

// windows cuts the recording into a file for each second, each from the host that is given for it.
func windows(t *testing.T, hosts ...string) (folder string) {
	folder = t.TempDir()
	for part, host := range hosts {
		s := recordParts(part)
		s.Header.Hostname = host
		s.Header.Clock = &perfdata.ClockReference{WallTime: 1_800_000_000 * second}
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(part, ".data")), s.Bytes(t), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestWindowsAddUpToTheWhole(t *testing.T) {
	subjects := map[string]subject{
		"one host":  {path: windows(t, "a", "a", "a"), want: truth(0)},
		"two hosts": {path: windows(t, "a", "a", "b"), want: truth(1), since: "2027-01-15T08:00:02Z"},
	}
	for name, s := range subjects {
		for _, v := range views {
			if !v.readsNoFile {
				t.Run(name+"/"+v.name, func(t *testing.T) { v.check(t, s) })
			}
		}
	}
}
