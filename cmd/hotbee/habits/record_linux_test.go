package habits

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"hotbee/internal/testkit"
)

// recorder records with hotbee or with a perf, and returns the file.
type recorder func(t *testing.T, args ...string) string

func byHotbee(t *testing.T, args ...string) string {
	t.Helper()
	data := filepath.Join(t.TempDir(), "perf.data")
	testkit.RunHotbee(t, slices.Concat([]string{"record", "-o", data}, args)...)
	return data
}

func byPerf(perf testkit.Perf) recorder {
	return func(t *testing.T, args ...string) string {
		t.Helper()
		data := filepath.Join(t.TempDir(), "perf.data")
		// Following BPF programs would cost perf a second each time.
		testkit.Succeed(t, perf.Command(t, slices.Concat([]string{"record", "--no-bpf-event", "-N", "-o", data}, args)...))
		return data
	}
}

// read runs one of perf's readers, which must not complain.
func read(t *testing.T, perf testkit.Perf, data string, args ...string) string {
	t.Helper()
	result := testkit.Succeed(t, perf.Command(t, append(args, "-f", "-i", data)...))
	if result.Stderr != "" {
		t.Errorf("perf %s complains: %s", args, result.Stderr)
	}
	return result.Stdout
}

// settingsOf are the fields and bits of the first event, as perf reads them.
func settingsOf(t *testing.T, perf testkit.Perf, data string) []string {
	t.Helper()
	line, _, _ := strings.Cut(read(t, perf, data, "evlist", "-v"), "\n")
	return regexp.MustCompile(`size: \d+|, |\||sample_type: `).Split(line, -1)
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(word string) bool { return slices.Contains(some, word) })
}

func TestRecordFlagsSetWhatPerfsSet(t *testing.T) {
	testkit.NeedRoot(t)
	flags := []string{
		"-d", "-R", "-P", "--all-user", "--all-kernel", "--switch-events", "-T", "--sample-cpu",
		"-k mono", "-k CLOCK_MONOTONIC_RAW", "-k realtime", "-k 7", "-k tai",
	}
	holdAnyway := []string{"-T", "--sample-cpu", "-k mono"}
	const perf = testkit.Perf("perf")
	settings := func(record recorder, flags string) []string {
		return settingsOf(t, perf, record(t, strings.Fields(flags+" -e page-faults -c 10 true")...))
	}
	const bare = "--no-timestamp --no-buildid "
	perfsUsual, ourUsual := settings(byPerf(perf), bare), settings(byHotbee, "")
	for _, flag := range flags {
		perfsGain := without(settings(byPerf(perf), bare+flag), perfsUsual)
		ours := settings(byHotbee, flag)
		if lacking := without(perfsGain, ours); len(perfsGain) == 0 || len(lacking) > 0 {
			t.Errorf("%s gives perf %q, of which hotbee lacks %q", flag, perfsGain, lacking)
		}
		ourGain := without(ours, ourUsual)
		isNeeded := !slices.Equal(ours, ourUsual)
		extra := without(ourGain, append(perfsGain, "exclude_callchain_kernel: 1"))
		if isNeeded == slices.Contains(holdAnyway, flag) || len(extra) > 0 {
			t.Errorf("%s gives hotbee %q, and perf %q", flag, ourGain, perfsGain)
		}
	}
}

func TestAddressesAndSwitchesReadAsInPerf(t *testing.T) {
	testkit.NeedRoot(t)
	data := byHotbee(t, "-d", "-R", "--switch-events", "-e", "page-faults", "-c", "1", "sleep", "0.01")
	args := []string{"script", "-G", "-F", "tid,time,addr", "--show-switch-events"}
	ours := testkit.RunHotbee(t, append(args, "-i", data)...).Stdout
	if !strings.Contains(ours, "PERF_RECORD_SWITCH OUT") || !regexp.MustCompile(` [0-9a-f]{10,}\b`).MatchString(ours) {
		t.Fatalf("there is no switch or no address:\n%s", ours)
	}
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		checkSame(t, strings.Fields(read(t, perf, data, args...)), strings.Fields(ours))
	})
}

// column lists one of script's fields.
func column(t *testing.T, data, field string) []string {
	t.Helper()
	text := testkit.RunHotbee(t, "script", "-i", data, "-G", "-F", field).Stdout
	return strings.Fields(strings.ReplaceAll(text, ": ", " "))
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

// eachRecorder holds hotbee and perf to the same expectation.
func eachRecorder(t *testing.T, test func(t *testing.T, record recorder)) {
	testkit.NeedRoot(t)
	t.Run("hotbee", func(t *testing.T) { test(t, byHotbee) })
	t.Run("perf", func(t *testing.T) { test(t, byPerf("perf")) })
}

func TestRealTimeClockStampsTheTimeOfDay(t *testing.T) {
	eachRecorder(t, func(t *testing.T, record recorder) {
		before := time.Now().Unix()
		data := record(t, "-k", "realtime", "-e", "page-faults", "-c", "1", "true")
		first, _ := strconv.ParseFloat(column(t, data, "time")[0], 64)
		if int64(first) < before || int64(first) > time.Now().Unix() {
			t.Errorf("the first sample is at %f, and the recording began at %d", first, before)
		}
		if binaries := column(t, data, "ip,dso"); !strings.Contains(strings.Join(binaries, ""), "libc.so") {
			t.Errorf("the mappings do not fit the samples: %s", binaries)
		}
	})
}

func TestDelayLeavesOutTheStart(t *testing.T) {
	t.Parallel()
	eachRecorder(t, func(t *testing.T, record recorder) {
		data := record(t, "-D", "700", "-e", "page-faults", "-c", "1", "sh", "-c", "uname; sleep 1.4; (:); cat /dev/null")
		if comms := distinct(column(t, data, "comm")); slices.Contains(comms, "uname") || !slices.Contains(comms, "cat") {
			t.Errorf("the samples are of %s", comms)
		}
		// The shell was mapped during the delay.
		if binaries := column(t, data, "ip,dso"); !regexp.MustCompile(`/\w*sh\)`).MatchString(strings.Join(binaries, "")) {
			t.Errorf("the shell has no name: %s", distinct(binaries))
		}
	})
}

func TestUserPicksItsProcesses(t *testing.T) {
	eachRecorder(t, func(t *testing.T, record recorder) {
		const games = 5 // a user that every Debian has and none runs; perf takes no other number
		busy := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
		busy.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: games, Gid: games}}
		busy.Dir = "/"
		testkit.Start(t, busy)
		data := record(t, "-u", "games", "-e", "cpu-clock", "sleep", "0.3")
		checkSame(t, []string{strconv.Itoa(busy.Process.Pid)}, distinct(column(t, data, "pid")))
	})
}

// spinIn starts a busy process in a new cgroup, and returns its pid.
func spinIn(t *testing.T, cgroup string) string {
	t.Helper()
	path := filepath.Join("/sys/fs/cgroup", cgroup)
	if err := os.MkdirAll(path, 0o755); err != nil {
		t.Fatal(err)
	}
	busy := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
	testkit.Start(t, busy)
	// Or else it would slow the recorder down.
	if err := syscall.Setpriority(syscall.PRIO_PROCESS, busy.Process.Pid, 19); err != nil {
		t.Fatal(err)
	}
	pid := strconv.Itoa(busy.Process.Pid)
	if err := os.WriteFile(filepath.Join(path, "cgroup.procs"), []byte(pid), 0); err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestGuestPerfCgroupPicksTheTasksInAndBelowIt(t *testing.T) {
	testkit.NeedGuest(t)
	web := spinIn(t, "web")
	below := spinIn(t, "web/below")
	other := spinIn(t, "other")
	eachRecorder(t, func(t *testing.T, record recorder) {
		for flags, want := range map[string][]string{
			"-e cpu-clock -G web":                           {web, below},
			"-e cpu-clock -e task-clock -G web/below,other": {below, other},
		} {
			data := record(t, strings.Fields("-a -F 99 "+flags+" -- sleep 2")...)
			checkSame(t, sorted(want), distinct(column(t, data, "pid")))
		}
	})
}

func TestMaxSizeEndsTheRecording(t *testing.T) {
	const limit = 200 << 10
	testkit.NeedRoot(t)
	// The command would never end, and perf's status is that of its SIGTERM.
	args := []string{"record", "-o", "perf.data", "--max-size", "200K", "-m", "16", "-e", "page-faults", "-c", "1",
		"sh", "-c", "while :; do cat /dev/null; done"}
	for _, cmd := range []*exec.Cmd{testkit.Command(t, args...), testkit.Perf("perf").Command(t, args...)} {
		cmd.Dir = t.TempDir()
		result := testkit.Run(t, cmd)
		data := filepath.Join(cmd.Dir, "perf.data")
		saysWhy := regexp.MustCompile("size limit reached|reaching its --max-size").MatchString(result.Stderr)
		if size := len(testkit.ReadFile(t, data)); size < limit || !saysWhy {
			t.Errorf("%s wrote %d bytes: %s", cmd, size, result.Stderr)
		}
	}
}

func TestCyclesWithModifiersFallBack(t *testing.T) {
	testkit.NeedRoot(t)
	const perf = testkit.Perf("perf")
	kindAndLevels := regexp.MustCompile(`^cpu-clock| exclude_(user|kernel|hv)`)
	levels := func(record recorder, spelled string) []string {
		return kindAndLevels.FindAllString(read(t, perf, record(t, "-e", spelled, "true"), "evlist", "-v"), -1)
	}
	if strings.Contains(read(t, perf, byHotbee(t, "true"), "evlist"), "cycles") {
		t.Skip("this machine samples cycles")
	}
	for _, spelled := range []string{"cycles:u", "cycles:k", "cycles:ppp", "cycles:uP"} {
		checkSame(t, levels(byPerf(perf), spelled), levels(byHotbee, spelled))
	}
}
