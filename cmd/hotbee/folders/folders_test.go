package folders

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
)

type report struct {
	Lost       uint64
	Incomplete bool
	Warnings   []string
	Programs   []struct {
		Name          string
		IDs           []uint32
		Samples, Runs uint64
	}
	Events []struct {
		Rows []struct {
			Host, Prog, Owner, Sym string
			Self, Runs             uint64
		}
	}
}

func reportOf(t *testing.T, args ...string) report {
	t.Helper()
	return testkit.JSON[report](t, append([]string{"report", "--json"}, args...)...)
}

// programs spells each program as its name, IDs, samples and runs.
func (r report) programs() string { return fmt.Sprint(r.Programs) }

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestALoadSpansWindowsButNotBootsOrHosts(t *testing.T) {
	folder := t.TempDir()
	newHost("a").keep(t, folder, 0, 3)
	expect(t, "one boot", reportOf(t, "-i", folder).programs(), "[{filter [5] 300 15000}]")
	expect(t, "owner", reportOf(t, "-i", folder, "--sort", "owner").Events[0].Rows[0].Owner, "tool(3)")

	rebooted := newHost("a")
	rebooted.uptime = -time.Minute
	rebooted.keep(t, folder, 10, 11)
	newHost("b").keep(t, filepath.Join(folder, "far", "b"), 0, 1)
	other := newHost("c")
	other.program = "other"
	other.keep(t, filepath.Join(folder, "c"), 0, 2)
	got := reportOf(t, "-i", folder, "--sort", "host,prog", "--no-children")
	expect(t, "fleet", got.programs(), "[{filter [5 5 5] 500 25000} {other [5] 200 10000}]")
	var rows []string
	for _, row := range got.Events[0].Rows[:3] {
		rows = append(rows, fmt.Sprint(row.Host, " ", row.Prog, " ", row.Self))
	}
	expect(t, "rows", strings.Join(rows, ", "), "a filter 400, c other 200, b filter 100")
}

func TestCountedRowsHaveTheirHost(t *testing.T) {
	folder := t.TempDir()
	for i, name := range []string{"a", "b"} {
		h := newHost(name)
		h.samples = 0
		h.hook = "sched:sched_switch"
		h.keep(t, filepath.Join(folder, name), 0, i+1)
	}
	runs := map[string]uint64{}
	for _, row := range reportOf(t, "-i", folder, "--sort", "host,prog").Events[0].Rows {
		runs[row.Host] += row.Runs
	}
	expect(t, "runs", fmt.Sprint(runs), "map[a:5000 b:10000]")
}

func TestPeriods(t *testing.T) {
	folder := t.TempDir()
	paths := newHost("a").keep(t, folder, 0, 4)
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"-i", folder, "--since", at(20)}, "[{filter [5] 200 10000}]"},
		{[]string{"-i", folder, "--until", at(10)}, "[{filter [5] 100 5000}]"},
		{[]string{"-i", folder, "--since", at(9), "--until", at(23)}, "[{filter [5] 140 7000}]"},
		{[]string{"-i", paths[1], "--since", at(13)}, "[{filter [5] 70 3500}]"},
		{[]string{"-i", paths[1], "--since", "10000d", "--until", at(13)}, "[{filter [5] 30 1500}]"},
		{[]string{"-i", paths[0], "-i", paths[3]}, "[{filter [5] 200 10000}]"},
		{[]string{"-i", paths[0], "-i", folder}, "[{filter [5] 400 20000}]"},
	} {
		expect(t, strings.Join(c.args, " "), reportOf(t, c.args...).programs(), c.want)
	}
}

func TestWindowsOutsideThePeriodAreNotRead(t *testing.T) {
	folder := t.TempDir()
	paths := newHost("a").keep(t, folder, 0, 5)
	write(t, paths[0], []byte("known by its name"))
	damaged := newHost("a").window(4)
	damaged.Records = append(damaged.Records, make([]byte, 8)...)
	damaged.Save(t, folder)
	got := reportOf(t, "-i", folder, "--since", at(20), "--until", at(30))
	expect(t, "programs", got.programs(), "[{filter [5] 100 5000}]")
	expect(t, "warnings", len(got.Warnings), 0)
	expect(t, "warnings of all", len(reportOf(t, "-i", folder).Warnings), 2)
}

func TestFaultsAreToldOnceAndStopNothing(t *testing.T) {
	folder := t.TempDir()
	for index := range 3 {
		w := newHost("a").window(index)
		w.Annex(&annex.Note{Text: "the recorder says so"})
		w.Annex(&annex.Loss{Samples: 35})
		w.Save(t, folder)
		write(t, filepath.Join(folder, fmt.Sprint("empty", index, ".data")), nil)
		write(t, filepath.Join(folder, ".hidden.data"), w.Bytes(t))
		write(t, filepath.Join(folder, "z", "copy"), w.Bytes(t))
	}
	write(t, filepath.Join(folder, "README"), []byte("no recording"))
	got := reportOf(t, "-i", folder)
	expect(t, "programs", got.programs(), "[{filter [5] 300 15000}]")
	expect(t, "lost", got.Lost, 105)
	expect(t, "incomplete", got.Incomplete, true)
	wanted := []string{
		"empty0.data and 2 more: left out: it is empty",
		"105 samples were lost (25.0%)",
		"the recorder says so",
		"copy: left out: it is a copy",
	}
	saysIt := func(warning, part string) bool { return strings.Contains(warning, part) }
	if !slices.EqualFunc(got.Warnings, wanted, saysIt) {
		t.Errorf("warnings are %q", got.Warnings)
	}
}

func TestPerfsFoldersAndRecordingsWithoutAClock(t *testing.T) {
	folder := t.TempDir()
	w := newHost("a").window(0)
	w.Header.Clock = nil
	write(t, filepath.Join(folder, "kcore", "data"), w.Bytes(t))
	write(t, filepath.Join(folder, "kcore", "kcore_dir", "stray.data"), nil)
	expect(t, "alone", reportOf(t, "-i", filepath.Join(folder, "kcore")).programs(), "[{filter [5] 100 5000}]")
	newHost("a").keep(t, folder, 1, 2)
	all := reportOf(t, "-i", folder)
	expect(t, "among others", all.programs(), "[{filter [5 5] 200 10000}]")
	expect(t, "warnings", len(all.Warnings), 0)
	timed := reportOf(t, "-i", folder, "--since", at(0))
	expect(t, "in a period", timed.programs(), "[{filter [5] 100 5000}]")
	expect(t, "tells why", strings.Contains(fmt.Sprint(timed.Warnings), "does not tell the time of day"), true)
}

func TestRefusals(t *testing.T) {
	folder := t.TempDir()
	empty, broken := t.TempDir(), t.TempDir()
	paths := newHost("a").keep(t, folder, 0, 3)
	write(t, filepath.Join(broken, "a.data"), []byte("something else"))
	stackless := newHost("a").window(5)
	stackless.Attr.SampleType &^= perfdata.SampleCallchain
	otherEvent := stackless.Save(t, t.TempDir())
	const span = "it spans 2026-06-01 12:00:00 +00:00 to 2026-06-01 12:00:"
	t.Setenv("TZ", "UTC")
	for _, c := range []struct {
		status int
		says   string
		args   []string
	}{
		{1, span + "30", []string{"report", "-i", folder, "--since", at(40)}},
		{1, "has nothing before 2026-06-01 12:00:00", []string{"annotate", "-i", folder, "--until", at(0)}},
		{1, span + "09", []string{"script", "-i", paths[0], "--since", at(10)}},
		{1, "has nothing since", []string{"diff", folder, "--split", at(30)}},
		{1, "holds no recording", []string{"report", "-i", empty}},
		{1, "is not a perf.data recording", []string{"report", "-i", broken}},
		{1, "no such file", []string{"report", "-i", folder, "-i", filepath.Join(empty, "slip")}},
		{1, "cpu-clock without stacks", []string{"report", "-i", folder, "-i", otherEvent}},
		{1, "is a stream", []string{"report", "-i", folder, "-i", "-"}},
		{1, "use --since and --until", []string{"report", "-i", folder, "--time", "10%"}},
		{1, `no BPF program named "filer"`, []string{"script", "-i", folder, "--prog", "filer"}},
		{2, "expected an age", []string{"report", "-i", folder, "--since", "10"}},
		{2, "must be earlier", []string{"report", "-i", folder, "--since", "1m", "--until", "2m"}},
		{2, "must lie between", []string{"diff", folder, "--since", at(20), "--split", at(10)}},
		{2, "takes one recording or folder", []string{"diff", folder, folder, "--split", at(10)}},
		{2, "--stats describes one recording", []string{"report", "-i", folder, "--stats"}},
		{2, "prog describes one recording", []string{"prog", "list", "-i", folder}},
	} {
		cmd := testkit.Command(t, c.args...)
		output, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(output), c.says) {
			t.Errorf("%v ends with %v, and says %s", c.args, cmd.ProcessState, output)
		}
	}
}

func TestScriptGoesByTimeAndPassesOverOtherPrograms(t *testing.T) {
	folder := t.TempDir()
	h := newHost("a")
	h.samples = 1
	h.keep(t, filepath.Join(folder, "z"), 0, 1)
	h.keep(t, filepath.Join(folder, "a"), 2, 3)
	h.program = "other"
	h.keep(t, folder, 1, 2)
	printed := testkit.RunHotbee(t, "script", "-i", folder, "--prog", "filter", "-F", "time", "--since", at(6))
	want := "3606.000000: 3608.000000: 3620.000000: 3622.000000: 3624.000000: 3626.000000: 3628.000000:"
	expect(t, "times", strings.Join(strings.Fields(printed.Stdout), " "), want)
}

type comparison struct {
	Programs []struct {
		Costs   []struct{ Value float64 }
		Changes []struct{ Significant bool }
	}
}

// Each host's intervals overlap the others', and a host that counts only sometimes has samples without runs.
func TestSplitComparesPerRun(t *testing.T) {
	for name, counts := range map[string]func(int) bool{"always": nil, "sometimes": func(i int) bool { return i == 2 }} {
		folder := t.TempDir()
		for i, name := range []string{"a", "b", "c"} {
			h := newHost(name)
			h.uptime *= time.Duration(i + 1)
			h.delay = time.Duration(i) * 700 * time.Millisecond
			h.counts = counts
			h.keep(t, filepath.Join(folder, name), 0, 6)
			h.samples = 30
			h.keep(t, filepath.Join(folder, name), 7, 20)
		}
		program := testkit.JSON[comparison](t, "diff", folder, "--split", at(65), "--json").Programs[0]
		for i, want := range []float64{20, 30} {
			if got := program.Costs[i].Value; math.Abs(got-want) > 1e-6 {
				t.Errorf("%s: version %d takes %v ns a run, not %v", name, i, got, want)
			}
		}
		expect(t, name+": significant", program.Changes[0].Significant, true)
	}
}

func TestSplitSaysThatTotalsAreOfUnequalSpans(t *testing.T) {
	folder := t.TempDir()
	h := newHost("a")
	h.counts = func(int) bool { return false }
	paths := h.keep(t, folder, 0, 3)
	says := func(args ...string) string {
		result := testkit.RunHotbee(t, append([]string{"diff", "--json"}, args...)...)
		_, note, _ := strings.Cut(result.Stdout, "before holds ")
		note, _, _ = strings.Cut(note, ",")
		return note
	}
	expect(t, "folder", says(folder, "--split", at(10)), "10s of recording and after 20s")
	expect(t, "file", says(paths[0], "--split", at(2)), "2s of recording and after 8s")
	expect(t, "equal", says(folder, "--split", at(10), "--until", at(20)), "")
}

// Marked lines are all shown, and those of an idle program would bury the rest.
func TestAProgramThatCameOrWentHasNoMarkedLines(t *testing.T) {
	folder := t.TempDir()
	h := newHost("a")
	h.keep(t, folder, 0, 1)
	h = newHost("b")
	h.program = "other"
	h.keep(t, folder, 2, 3)
	h = newHost("c")
	h.program = "stays"
	h.keep(t, filepath.Join(folder, "c"), 0, 3)
	got := testkit.RunHotbee(t, "diff", folder, "--split", at(15)).Stdout
	expect(t, got, strings.Contains(got, "filter: not seen in after"), true)
	expect(t, got, strings.Count(got, "   lookup(key);"), 3)
}
