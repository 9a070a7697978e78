// Package endtoend holds hotbee's commands, used together, to workloads whose
// cost is known and to what perf says of the same file.
package endtoend

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

// These types spell out the JSON again, so that a renamed field fails here.

type report struct {
	Samples        int      `json:"samples"`
	Lost           int      `json:"lost"`
	MissedPrograms int      `json:"missed_programs"`
	Warnings       []string `json:"warnings"`
	Events         []struct {
		Name string `json:"name"`
		Rows []row  `json:"rows"`
	} `json:"events"`
}

type row struct {
	Self    int    `json:"self"`
	Total   int    `json:"total"`
	DSO     string `json:"dso"`
	Sym     string `json:"sym"`
	Srcline string `json:"srcline"`
	Prog    string `json:"prog"`
	Helper  string `json:"helper"`
	Owner   string `json:"owner"`
	Attach  string `json:"attach"`
}

type function struct {
	Name  string `json:"name"`
	Prog  string `json:"prog"`
	Lines []line `json:"lines"`
}

type line struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Text   string `json:"text"`
	Self   int    `json:"self"`
	Total  int    `json:"total"`
	Native []struct {
		Addr string `json:"addr"`
		Text string `json:"text"`
		Self int    `json:"self"`
	} `json:"native"`
}

func (l line) place() string { return fmt.Sprintf("%s:%d", path.Base(l.File), l.Line) }

// record runs hotbee record with these arguments, and returns the file.
func record(t *testing.T, args ...string) string {
	t.Helper()
	testkit.NeedRoot(t)
	data := filepath.Join(testkit.OpenDir(t), "perf.data")
	testkit.RunHotbee(t, append([]string{"record", "-o", data}, args...)...)
	return data
}

// busy is a command that gives a program a fixed amount of work, so that a
// loaded machine takes longer rather than fewer samples.
func busy(t *testing.T, object, program string, runs int) []string {
	t.Helper()
	return []string{"--", testkit.Workload(t, "run"), "-runs", fmt.Sprint(runs), testkit.Workload(t, object), program}
}

func rowsOf(t *testing.T, data, keys string, flags ...string) []row {
	t.Helper()
	got := testkit.JSON[report](t, append([]string{"report", "-i", data, "--json", "--sort", keys}, flags...)...)
	var rows []row
	for _, event := range got.Events { // a hybrid CPU has two
		rows = append(rows, event.Rows...)
	}
	return rows
}

func selfBySymbol(t *testing.T, data string) map[string]int {
	t.Helper()
	self := map[string]int{}
	for _, r := range rowsOf(t, data, "sym", "--no-children") {
		self[r.Sym] += r.Self
	}
	return self
}

// annotate returns a program's functions by name.
func annotate(t *testing.T, data, program string) map[string]function {
	t.Helper()
	got := testkit.JSON[struct {
		Functions []function `json:"functions"`
	}](t, "annotate", "-i", data, "--json", program)
	functions := map[string]function{}
	for _, f := range got.Functions {
		functions[f.Name] = f
	}
	return functions
}

func (f function) hottest() (hottest line) {
	for _, l := range f.Lines {
		if l.Self > hottest.Self {
			hottest = l
		}
	}
	return hottest
}

// lineWith returns the first line that contains text.
func (f function) lineWith(text string) line {
	for _, l := range f.Lines {
		if strings.Contains(l.Text, text) {
			return l
		}
	}
	return line{}
}
