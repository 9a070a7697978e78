package waits_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hotbee/internal/testkit"
)

// truth is what the workload measured.
type truth struct {
	Asleep  map[string]float64 `json:"asleep"`
	Threads []struct {
		Work     string  `json:"work"`
		Tid      int     `json:"tid"`
		Elapsed  float64 `json:"elapsed"`
		Runnable float64 `json:"runnable"`
	} `json:"threads"`
}

// sample is a line of 'script --json'.
type sample struct {
	Comm   string  `json:"comm"`
	Tid    int     `json:"tid"`
	Period float64 `json:"period"`
	State  string  `json:"text"`
	Stack  []frame `json:"stack"`
}

type frame struct {
	Symbol string `json:"sym"`
}

type samples []sample

func samplesOf(t *testing.T, path string) (all samples) {
	t.Helper()
	for line := range strings.Lines(testkit.RunHotbee(t, "script", "--json", "-i", path).Stdout) {
		var s sample
		if err := json.Unmarshal([]byte(line), &s); err != nil {
			t.Fatal(err)
		}
		all = append(all, s)
	}
	return all
}

func (all samples) where(keeps func(sample) bool) samples {
	return slices.DeleteFunc(slices.Clone(all), func(s sample) bool { return !keeps(s) })
}

func (all samples) of(tid int) samples { return all.where(func(s sample) bool { return s.Tid == tid }) }

func (all samples) in(state string) samples {
	return all.where(func(s sample) bool { return s.State == state })
}

func (all samples) under(function string) samples {
	return all.where(func(s sample) bool { return slices.Contains(s.Stack, frame{function}) })
}

func (all samples) time() (total float64) {
	for _, s := range all {
		total += s.Period
	}
	return total
}

// expectAround takes the least and the most that was recorded of a time.
func expectAround(t *testing.T, what string, least, most, want float64) {
	t.Helper()
	tolerance := 0.05
	if testkit.InGuest() {
		tolerance = 0.15 // an emulator takes long from the scheduler's reading of its clock to the hook's
	}
	report := t.Logf
	if least > want*(1+tolerance) || most < want*(1-tolerance) {
		report = t.Errorf
	}
	report("%s: recorded %v to %v, and it was %v", what, time.Duration(least), time.Duration(most), time.Duration(want))
}

func workload(t *testing.T) string {
	t.Helper()
	testkit.NeedRoot(t)
	return testkit.CompileC(t, "testdata/waits.c")
}

func recordCommand(t *testing.T, path string, flags ...string) *exec.Cmd {
	t.Helper()
	return testkit.Command(t, slices.Concat([]string{"record", "--fail-on-loss", "-o", path}, flags)...)
}

// checkKnownWaits runs a recorder of the workload.
func checkKnownWaits(t *testing.T, recorder *exec.Cmd, path string) samples {
	t.Helper()
	var measured truth
	if err := json.Unmarshal([]byte(testkit.Succeed(t, recorder).Stdout), &measured); err != nil {
		t.Fatal(err)
	}
	all := samplesOf(t, path)
	if len(measured.Asleep) != 4 || len(measured.Threads) != 5 {
		t.Fatalf("the workload measured %+v", measured)
	}
	for function, want := range measured.Asleep {
		got := all.under("live").under(function).in("sleeping").time()
		expectAround(t, "asleep in "+function, got, got, want)
	}
	// A thread may be preempted between its start and its first reading of the clocks, and after its last.
	for _, thread := range measured.Threads {
		life := all.of(thread.Tid)
		work := life.under(thread.Work)
		if thread.Work == "spinner" {
			expectAround(t, "spinner on a run queue", work.in("runnable").time(), life.in("runnable").time(), thread.Runnable)
		}
		// An emulator's timer skips samples.
		if !testkit.InGuest() {
			expectAround(t, thread.Work+" running and waiting", work.time(), life.time(), thread.Elapsed)
		}
	}
	return all
}

func TestEachStackHasItsTime(t *testing.T) {
	program := workload(t)
	for name, flags := range map[string][]string{
		"frame pointers": {"-g", "--", program},
		"dwarf":          {"--call-graph", "dwarf", "--", program},
		"no sums":        {"--off-cpu-thresh", "0", "--", program},
		"a grandchild":   {"--", "sh", "-c", program + "; true"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "perf.data")
			checkKnownWaits(t, recordCommand(t, path, append([]string{"--off-cpu"}, flags...)...), path)
		})
	}
}

func inPidNamespace(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	outer := exec.Command("unshare", append([]string{"-p", "-f", "--mount-proc", cmd.Path}, cmd.Args[1:]...)...)
	outer.Env, outer.Dir = cmd.Env, cmd.Dir
	return outer
}

func TestGuestWaitsOfTheWholeHost(t *testing.T) {
	testkit.NeedGuest(t)
	path := filepath.Join(t.TempDir(), "perf.data")
	startStuck(t)
	all := checkKnownWaits(t, recordCommand(t, path, "-e", "offcpu-time", "-a", "--", workload(t)), path)
	if slept := time.Duration(all.under("stuck_thread").in("sleeping").time()); slept < 200*time.Millisecond {
		t.Errorf("a thread that never ran slept for %v", slept)
	}
}

func TestGuestWaitsByDwarfInAPidNamespace(t *testing.T) {
	testkit.NeedGuest(t)
	path := filepath.Join(t.TempDir(), "perf.data")
	recorder := recordCommand(t, path, "-e", "offcpu-time", "--call-graph", "dwarf", "--", workload(t))
	checkKnownWaits(t, inPidNamespace(t, recorder), path)
}

// startStuck returns the pid of a process whose two threads sleep.
func startStuck(t *testing.T) string {
	t.Helper()
	stuck := exec.Command(workload(t), "stuck")
	output, err := stuck.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testkit.Start(t, stuck)
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	states, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", stuck.Process.Pid))
	for _, path := range states {
		for !strings.Contains(string(testkit.ReadFile(t, path)), "(sleeping)") {
			time.Sleep(time.Millisecond)
		}
	}
	return strconv.Itoa(stuck.Process.Pid)
}

// checkStuck records threads that never run.
func checkStuck(t *testing.T, length time.Duration, flags ...string) (files int) {
	t.Helper()
	folder := t.TempDir()
	flags = append(flags, "--off-cpu", "--json", "-p", startStuck(t), "--", "sleep", fmt.Sprint(length.Seconds()))
	var summary struct {
		Duration float64 `json:"duration"`
	}
	recorder := recordCommand(t, filepath.Join(folder, "perf.data"), flags...)
	if err := json.Unmarshal([]byte(testkit.Succeed(t, recorder).Stdout), &summary); err != nil {
		t.Fatal(err)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	var all samples
	for _, entry := range entries {
		all = append(all, samplesOf(t, filepath.Join(folder, entry.Name()))...)
	}
	for _, function := range []string{"lock_wait", "stay_stuck"} {
		got := all.under(function).in("sleeping").time()
		if got < float64(length) || got > summary.Duration {
			t.Errorf("%s slept for %v of a recording of %v", function, time.Duration(got), time.Duration(summary.Duration))
		}
	}
	return len(entries)
}

func TestAWaitThatOutlastsTheRecording(t *testing.T) {
	checkStuck(t, 300*time.Millisecond)
	checkStuck(t, 300*time.Millisecond, "--call-graph", "dwarf")
}

func TestWindowsShareAWaitOut(t *testing.T) {
	if files := checkStuck(t, 1500*time.Millisecond, "--switch-output=400ms"); files < 2 {
		t.Errorf("%d files", files)
	}
}

// A long wait is first written in parts, and then its rest.
func TestAWaitInPartsCountsOnce(t *testing.T) {
	testkit.NeedRoot(t)
	path := filepath.Join(t.TempDir(), "perf.data")
	start := time.Now()
	testkit.Succeed(t, recordCommand(t, path, "-e", "offcpu-time", "--", "sleep", "1.6"))
	slept := time.Duration(samplesOf(t, path).in("sleeping").time())
	if slept < 1550*time.Millisecond || slept > time.Since(start) {
		t.Errorf("slept for %v of %v", slept, time.Since(start))
	}
}

// The command stops its recorder, and then waits far more often than the ring could hold.
func TestARecorderThatFallsBehindLosesNoTime(t *testing.T) {
	const rounds = 50_000
	program := workload(t)
	for _, method := range []string{"fp", "dwarf"} {
		path := filepath.Join(t.TempDir(), "perf.data")
		script := fmt.Sprintf("kill -STOP $PPID; %s pipe %d; kill -CONT $PPID", program, rounds)
		recorder := recordCommand(t, path, "-e", "offcpu-time", "--off-cpu-thresh", "0", "--call-graph", method,
			"--", "sh", "-c", script)
		perRound, err := strconv.ParseFloat(strings.TrimSpace(testkit.Succeed(t, recorder).Stdout), 64)
		if err != nil {
			t.Fatal(err)
		}
		waited := samplesOf(t, path).where(func(s sample) bool { return s.Comm == "waits" }).time()
		if least := 0.95 * perRound * rounds; waited < least {
			t.Errorf("%s: waited for %v, less than %v", method, time.Duration(waited), time.Duration(least))
		}
	}
}

func TestShortWaitsAreSummedAndPerfReadsThem(t *testing.T) {
	const rounds = 100_000
	path := filepath.Join(t.TempDir(), "perf.data")
	start := time.Now()
	result := testkit.Succeed(t, recordCommand(t, path, "--off-cpu", "--", workload(t), "pipe", strconv.Itoa(rounds)))
	seconds := time.Since(start).Seconds()
	perRound, err := strconv.ParseFloat(strings.TrimSpace(result.Stdout), 64)
	if err != nil {
		t.Fatal(err)
	}
	waits := samplesOf(t, path).where(func(s sample) bool { return s.State != "" })
	if most := 2000 * seconds; float64(len(waits)) > most {
		t.Errorf("%d samples of %d waits in %.1f s", len(waits), 2*rounds, seconds)
	}
	// The two processes share a CPU, so one of them waits at any time.
	if least := 0.95 * perRound * rounds; waits.time() < least {
		t.Errorf("waited for %v, less than %v", time.Duration(waits.time()), time.Duration(least))
	}
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		read := testkit.Succeed(t, perf.Command(t, "script", "-i", path, "-F", "period,event", "-G"))
		var total float64
		for line := range strings.Lines(read.Stdout) {
			if fields := strings.Fields(line); len(fields) == 2 && fields[1] == "offcpu-time:" {
				period, _ := strconv.ParseFloat(fields[0], 64)
				total += period
			}
		}
		if total != waits.time() || read.Stderr != "" {
			t.Errorf("perf has %.0f ns of %.0f, and says %q", total, waits.time(), read.Stderr)
		}
	})
}
