package endtoend

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hotbee/internal/format/annex"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
)

func TestTrimmedRecordingKeepsWhatWasSampledOrCounted(t *testing.T) {
	s := story.New()
	s.Exec(1, 1, "app")
	for i, name := range []string{"sampled", "caller", "counted", "secret"} {
		addr := story.JITStart + uint64(i)<<12
		p := &story.Program{ID: uint32(i + 1), Name: name, Addr: addr, Lines: []string{name + "();"}}
		s.Load(p, 1, 2)
		s.Annex(&annex.Holders{ProgramID: p.ID, Owners: []annex.Owner{{Pid: 9, Comm: name + "d"}}})
	}
	s.Annex(&annex.RunStats{Start: 1, End: 9, Programs: []annex.ProgramRuns{{ID: 3, Runs: 5, Time: 50}, {ID: 4}}})
	s.Sample(1, 3, story.JITStart)
	s.Sample(1, 4, s.Kernel("helper"), story.JITStart+1<<12+8)
	folder := t.TempDir()
	whole, trimmed := filepath.Join(folder, "whole.data"), filepath.Join(folder, "trimmed.data")
	if err := os.WriteFile(whole, s.Bytes(t), 0o600); err != nil {
		t.Fatal(err)
	}

	told := testkit.RunHotbee(t, "export", "-i", whole, "-o", trimmed).Stderr
	if !strings.Contains(told, "kept 3 BPF programs, and left out 1") {
		t.Errorf("got %q", told)
	}
	if data, err := os.ReadFile(trimmed); err != nil || bytes.Contains(data, []byte("secret")) {
		t.Errorf("the copy still names the idle program: %v", err)
	}
	sameViews(t, whole, trimmed)
}

func TestTrimmedRecordingOfARealHost(t *testing.T) {
	testkit.NeedRoot(t)
	folder := t.TempDir()
	whole, trimmed := filepath.Join(folder, "whole.data"), filepath.Join(folder, "trimmed.data")
	const script = `"$1" -n 3 -prefix bystander -size 1 >/dev/null; "$2" -runs 20000 "$3" split`
	testkit.RunHotbee(t, "record", "-z", "-e", "cpu-clock", "-o", whole, "--", "sh", "-c", script, "sh",
		testkit.Workload(t, "churn"), testkit.Workload(t, "run"), testkit.Workload(t, "split.o"))
	testkit.RunHotbee(t, "export", "-i", whole, "-o", trimmed)
	sameViews(t, whole, trimmed)

	// One of the three may have had a sample.
	count := func(path string) int {
		return strings.Count(testkit.RunHotbee(t, "prog", "list", "-i", path, "--json").Stdout, `"bystander`)
	}
	before, after := count(whole), count(trimmed)
	if after >= before {
		t.Errorf("idle programs are named %d times before, and %d after", before, after)
	}
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		got, err := perf.Command(t, "report", "--stdio", "-g", "none", "-i", trimmed).CombinedOutput()
		if err != nil || !bytes.Contains(got, []byte("heavy_stage")) {
			t.Errorf("perf reads\n%s%v", got, err)
		}
	})
}

func sameViews(t *testing.T, whole, trimmed string) {
	t.Helper()
	for _, view := range [][]string{{"report", "--stdio", "--sort", "prog,sym"}, {"script"}, {"annotate", "--stdio"}} {
		want := testkit.RunHotbee(t, append(view, "-i", whole)...).Stdout
		if got := testkit.RunHotbee(t, append(view, "-i", trimmed)...).Stdout; got != want {
			t.Errorf("%s shows\n%s\nand showed\n%s", view[0], got, want)
		}
	}
}
