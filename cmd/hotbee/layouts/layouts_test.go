// Package layouts pins the text that commands print, with a golden file for each layout.
package layouts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/golden"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

// recordings returns a folder that has the scripted recordings and the fixtures, under short names.
func recordings(t *testing.T) string {
	dir := t.TempDir()
	for name, s := range map[string]*scene{
		"host":     host(),
		"counted":  countedHost(),
		"nobpf":    withoutBPF(),
		"big":      bigProgram(),
		"versions": versions(),
	} {
		if err := os.WriteFile(filepath.Join(dir, name+".data"), s.Bytes(t), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"split", "before", "after", "locked", "lookups"} {
		testkit.Copy(t, "../testdata/recordings/"+name+".perf.data", filepath.Join(dir, name+".data"))
	}
	return dir
}

func TestCommands(t *testing.T) {
	dir := recordings(t)
	for name, line := range map[string]string{
		"overview":             "report -i split.data",
		"overview_host":        "report -i host.data",
		"overview_counted":     "report -i counted.data",
		"overview_locked":      "report -i locked.data",
		"overview_without_bpf": "report -i nobpf.data",

		"table":         "report -i host.data --sort comm,dso,sym",
		"table_func":    "report -i host.data --sort prog,func --no-children -n",
		"table_helpers": "report -i lookups.data --sort prog,helper,map --no-children",
		"table_counted": "report -i counted.data --sort owner,attach --no-children",
		"table_callees": "report -i host.data --sort sym --prog balance -g",
		"table_callers": "report -i nobpf.data --sort sym --no-children -g",

		"annotate":          "annotate -i split.data",
		"annotate_code":     "annotate -i split.data --bpf --asm light_stage",
		"annotate_helpers":  "annotate -i lookups.data",
		"annotate_locked":   "annotate -i locked.data",
		"annotate_inlined":  "annotate -i host.data balance",
		"annotate_function": "annotate -i host.data jhash",
		"annotate_folded":   "annotate -i big.data",

		"diff":          "diff before.data after.data",
		"diff_markdown": "diff before.data after.data --markdown",
		"diff_run":      "diff versions.data",

		"prog_list": "prog list -i counted.data",
	} {
		t.Run(name, func(t *testing.T) {
			cmd := testkit.Command(t, strings.Fields(line)...)
			cmd.Dir = dir
			result := testkit.Succeed(t, cmd)
			shown := "$ hotbee " + line + "\n" + result.Stdout
			if result.Stderr != "" {
				shown += "-- stderr --\n" + result.Stderr
			}
			golden.Check(t, name, shown)
		})
	}
}

func (s *scene) profile(t *testing.T) *profile.Profile {
	t.Helper()
	return s.Profile(t, replay.Query{Stacks: true, Threads: true, Buckets: runcost.Buckets})
}

// The commands run and top need root, and a width needs a terminal, so the tests below call the views.

func TestRun(t *testing.T) {
	result, err := runcost.Summarize(runcost.VersionsOf("run.data", versions().profile(t))[0])
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := text.Run(&out, term.Style{}, result); err != nil {
		t.Fatal(err)
	}
	golden.Check(t, "run", out.String())
}

func TestTop(t *testing.T) {
	var history activity.History
	interval := history.Next(countedHost().profile(t))
	interval.Ended = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for name, byOwner := range map[string]bool{"top": false, "top_owners": true} {
		var out strings.Builder
		if err := text.Top(&out, term.Style{}, interval, activity.ByCPU, byOwner); err != nil {
			t.Fatal(err)
		}
		golden.Check(t, name, out.String())
	}
}

func TestOverviewIn80Columns(t *testing.T) {
	account := cost.Main(countedHost().profile(t))
	style := term.Style{Width: 80}
	var out strings.Builder
	if err := text.Overview(&out, style, account, nil); err != nil {
		t.Fatal(err)
	}
	if err := text.Notes(&out, style, "Note", report.Advice(account)); err != nil {
		t.Fatal(err)
	}
	golden.Check(t, "overview_80_columns", out.String())
}
