package agreement

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/testkit"
)

// subject is the recording, or a span of it.
type subject struct {
	path string
	// time is the value of --time.
	time string
	want facts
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
	{name: "top", kinds: []kind{inProgram, runsOf}, read: topJSON},
	{name: "agent", kinds: ofFunctions, read: agentRequest},
	{name: "run", kinds: []kind{inProgram, ownOf, totalOf, onLine}, read: runJSON, program: "egress"},
	{name: "terminal", kinds: []kind{inProgram, runsOf, ownOf, onLine}, read: terminal, program: "ingress"},
}

func TestEveryViewHasTheSameNumbers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(path, record().Bytes(t), 0o600); err != nil {
		t.Fatal(err)
	}
	subjects := map[string]subject{
		"whole": {path: path, want: truth(0)},
		"span":  {path: path, want: truth(1), time: "2,4"},
	}
	for name, s := range subjects {
		for _, v := range views {
			t.Run(name+"/"+v.name, func(t *testing.T) {
				want := s.want.only(v.kinds...).within(v.program)
				got := v.read(t, s).only(v.kinds...).within(v.program)
				if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
					t.Errorf("(-recorded +shown):\n%s", diff)
				}
			})
		}
	}
}
