package waits_test

import (
	"maps"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"hotbee/internal/testkit"
)

type byState map[string]float64

func statesInReport(t *testing.T, args ...string) byState {
	t.Helper()
	document := testkit.JSON[struct {
		Events []struct {
			Rows []struct {
				State  string  `json:"state"`
				Period float64 `json:"self_period"`
			} `json:"rows"`
		} `json:"events"`
	}](t, append([]string{"report", "--json", "--sort", "state"}, args...)...)
	states := byState{}
	for _, event := range document.Events {
		for _, row := range event.Rows {
			states[row.State] += row.Period
		}
	}
	return states
}

func export(t *testing.T, format string, args []string) string {
	t.Helper()
	return testkit.RunHotbee(t, append([]string{"export", "--format", format}, args...)...).Stdout
}

func statesInFolded(t *testing.T, args ...string) byState {
	t.Helper()
	tips := map[string]string{
		"[sleeping]": "sleeping", "[uninterruptible]": "uninterruptible", "[waiting for a CPU]": "runnable",
	}
	states := byState{}
	for line := range strings.Lines(export(t, "folded", args)) {
		space := strings.LastIndexByte(line, ' ')
		state, isWait := tips[line[strings.LastIndexByte(line, ';')+1:space]]
		if !isWait {
			state = "running"
		}
		period, _ := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		states[state] += period
	}
	return states
}

func statesInPprof(t *testing.T, args ...string) byState {
	t.Helper()
	p, err := pprof.ParseData([]byte(export(t, "pprof", args)))
	if err != nil || p.SampleType[1].Unit != "nanoseconds" {
		t.Fatalf("%v, in %v", err, p)
	}
	states := byState{}
	for _, s := range p.Sample {
		states[strings.Join(s.Label["state"], "")] += float64(s.Value[1])
	}
	return states
}

func expectOutput(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
			t.Errorf("no %q in:\n%s", pattern, output)
		}
	}
}

func TestViewsAgreeOnWaits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "perf.data")
	testkit.Succeed(t, recordCommand(t, path, "--off-cpu", "--", workload(t)))
	all := samplesOf(t, path)
	for choice, states := range map[string][]string{
		"-e wall-time":             {"running", "sleeping", "uninterruptible", "runnable"},
		"-e offcpu-time":           {"sleeping", "uninterruptible", "runnable"},
		"--state runnable":         {"runnable"},
		"--state running,sleeping": {"running", "sleeping"},
	} {
		want := byState{}
		for _, state := range states {
			// Only waits have their state in script.
			if time := all.in(strings.TrimPrefix(state, "running")).time(); time > 0 {
				want[state] = time
			}
		}
		args := append(strings.Fields(choice), "-i", path)
		for view, got := range map[string]byState{
			"report": statesInReport(t, args...), "folded": statesInFolded(t, args...), "pprof": statesInPprof(t, args...),
		} {
			if !maps.Equal(got, want) || len(want) == 0 {
				t.Errorf("%s %s has %v, and script %v", view, choice, got, want)
			}
		}
	}
	expectOutput(t, testkit.RunHotbee(t, "report", "-i", path).Stdout, "samples of cpu-clock",
		`s of offcpu-time: .*% waiting for a CPU`, `s  sleeping +waits +\S+ +\S*futex`, `s  runnable +waits +spinner$`)
	expectOutput(t, testkit.RunHotbee(t, "report", "-i", path, "-e", "wall-time").Stdout, `s of wall-time: .*% running`)
}

func TestDiffComparesWaits(t *testing.T) {
	testkit.NeedRoot(t)
	folder := t.TempDir()
	brief := filepath.Join(folder, "brief")
	long := filepath.Join(folder, "long")
	plain := filepath.Join(folder, "plain")
	testkit.Succeed(t, recordCommand(t, brief, "--off-cpu", "--", "sleep", "0.01"))
	testkit.Succeed(t, recordCommand(t, long, "-e", "offcpu-time", "--", "sleep", "0.8"))
	testkit.Succeed(t, recordCommand(t, plain, "--", "true"))
	comparison := testkit.RunHotbee(t, "diff", brief, long, "--state", "sleeping")
	expectOutput(t, comparison.Stdout, `^all code: slower in \S*long, `)

	for args, complaint := range map[string]string{
		"diff -e offcpu-time " + brief + " " + plain:       "plain: the recording has no waits; record with --off-cpu",
		"report -e wall-time -i " + long:                   "record with --off-cpu -e cpu-clock",
		"report --state asleep -i " + long:                 `unknown state "asleep"`,
		"report -e cpu-clock --state runnable -i " + brief: "those states go with -e offcpu-time",
	} {
		expectOutput(t, testkit.Run(t, testkit.Command(t, strings.Fields(args)...)).Stderr, complaint)
	}
}
