package record

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/procfs"
	"hotbee/internal/testkit"
)

// startSplit runs the split program until the test ends, and returns its process.
func startSplit(t *testing.T) int {
	t.Helper()
	testkit.NeedRoot(t)
	cmd := exec.Command(testkit.Workload(t, "run"), "-d", "5m", testkit.Workload(t, "split.o"), "split")
	testkit.Start(t, cmd)
	await(t, "the program to load", func() bool {
		fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", cmd.Process.Pid))
		for _, fd := range fds {
			if procfs.Fields(fd)["prog_type"] == "6" { // XDP; the loader's probes are of other types
				return true
			}
		}
		return false
	})
	return cmd.Process.Pid
}

func startRecorder(t *testing.T, data string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := testkit.Command(t, append([]string{"record", "-e", "cpu-clock", "-o", data}, args...)...)
	testkit.Start(t, cmd)
	await(t, "the recording to start", func() bool { return sizeOf(data) > 0 })
	return cmd
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// awaitSamples waits until a running recording can be read with samples in the split program and in its caller.
func awaitSamples(t *testing.T, data string) {
	t.Helper()
	await(t, "samples in the file", func() bool {
		time.Sleep(tickInterval / 5)
		p := profileOf(t, Window{Data: testkit.ReadFile(t, data)})
		return samplesOf(p, "split") > 0 && samplesUnder(p, "main.main") > 0
	})
}

func TestFiftyKillsLeaveFiftyRecordingsAndNoProcess(t *testing.T) {
	pid, random := fmt.Sprint(startSplit(t)), rand.New(rand.NewPCG(1, 2))
	type victim struct {
		data     string
		cmd      *exec.Cmd
		watchers []int
	}
	var victims [50]victim
	var killers sync.WaitGroup
	for i := range victims {
		v := &victims[i]
		v.data = tempData(t)
		v.cmd = startRecorder(t, v.data, fmt.Sprint("-z=", i%2), "-F", "1000", "-p", pid)
		v.watchers = watchersOf(v.cmd.Process.Pid)
		delay := time.Duration(random.Int64N(int64(2 * tickInterval)))
		killers.Go(func() {
			time.Sleep(delay)
			_ = v.cmd.Process.Kill()
		})
	}
	killers.Wait()
	for i, v := range victims {
		_ = v.cmd.Wait()
		p := profileOf(t, Window{Path: v.data})
		hasSource := false
		for _, program := range p.Loads {
			hasSource = hasSource || program.Name == "split" && program.Code != nil && program.Code.BTF != nil
		}
		files := must(os.ReadDir(filepath.Dir(v.data)))(t)
		if !hasSource || !p.Losses.Incomplete || len(files) != 1 || len(v.watchers) != 1 {
			t.Fatalf("kill %d: source %v, losses %+v, files %v, watchers %v", i, hasSource, p.Losses, files, v.watchers)
		}
		await(t, "the watcher to end", func() bool {
			status := procfs.Fields(fmt.Sprintf("/proc/%d/status", v.watchers[0]))
			return status["Name"] != "hotbee-watcher" || strings.HasPrefix(status["State"], "Z")
		})
	}
}

func TestSignalsEndTheRecording(t *testing.T) {
	pid := fmt.Sprint(startSplit(t))
	for _, signal := range []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGKILL} {
		data := tempData(t)
		cmd := startRecorder(t, data, "-p", pid)
		awaitSamples(t, data)
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		killed := signal == unix.SIGKILL
		err := cmd.Wait()
		p := profileOf(t, Window{Path: data})
		isNamed := samplesOf(p, "split") > 0 && samplesUnder(p, "main.main") > 0
		if (err != nil) != killed || p.Losses.Incomplete != killed || !isNamed {
			t.Errorf("%v: exit %v, losses %+v, %d samples in the program", signal, err, p.Losses, samplesOf(p, "split"))
		}
		perf := testkit.NeedTool(t, "perf")
		script := testkit.Succeed(t, exec.CommandContext(t.Context(), perf, "script", "-G", "-F", "tid", "-i", data))
		if lines := uint64(strings.Count(script.Stdout, "\n")); lines != p.SampleRecords {
			t.Errorf("%v: perf reads %d of %d samples", signal, lines, p.SampleRecords)
		}
	}
}

func TestSwitchOutputOnSignalKeepsTheNewestFiles(t *testing.T) {
	data := tempData(t)
	cmd := startRecorder(t, data, "--switch-output", "--switch-max-files", "2", "-p", fmt.Sprint(startSplit(t)))
	stamped := func() string { return strings.Join(must(filepath.Glob(data+".2*"))(t), " ") }
	for _, signal := range []syscall.Signal{unix.SIGUSR2, unix.SIGUSR2, unix.SIGINT} {
		await(t, "the next file", func() bool { return sizeOf(data) > 0 })
		awaitSamples(t, data)
		before := stamped()
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		await(t, "a finished file", func() bool { return stamped() != before })
	}
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	files := must(filepath.Glob(data + "*"))(t)
	for _, path := range files {
		if p := profileOf(t, Window{Path: path}); len(files) != 2 || p.Losses.Incomplete || samplesOf(p, "split") == 0 {
			t.Errorf("%s of %d files: losses %+v, %d samples in the program", path, len(files), p.Losses, samplesOf(p, "split"))
		}
	}
}

func TestFullDiskStopsTheRecordingAndLeavesItReadable(t *testing.T) {
	pid, dir := startSplit(t), t.TempDir()
	// The small disk exists only in a mount namespace of its own.
	const script = `mount -t tmpfs -o size=1m small "$1" && {
		"$2" record -e cpu-clock -p "$3" -o "$1/perf.data"
		echo status $?
		cp "$1/perf.data" "$4"
	}`
	data := tempData(t)
	cmd := exec.CommandContext(t.Context(), testkit.NeedTool(t, "unshare"), "-m",
		"sh", "-c", script, "sh", dir, testkit.Hotbee(t), fmt.Sprint(pid), data)
	result := testkit.Succeed(t, cmd)
	if result.Stdout != "status 1\n" || !strings.Contains(result.Stderr, "no space left on device") {
		t.Fatalf("%s%s", result.Stdout, result.Stderr)
	}
	if p := profileOf(t, Window{Path: data}); !p.Losses.Incomplete || sizeOf(data) == 0 {
		t.Errorf("losses %+v", p.Losses)
	}
}

// stalledDisk takes nothing until it is opened.
type stalledDisk struct {
	bytes.Buffer
	opened chan struct{}
}

func (d *stalledDisk) Write(data []byte) (int, error) {
	<-d.opened
	return d.Buffer.Write(data)
}

func TestSlowDiskLosesCountedSamplesAndKeepsPrograms(t *testing.T) {
	disk := &stalledDisk{opened: make(chan struct{})}
	open := sync.OnceFunc(func() { close(disk.opened) })
	defer open()
	s := startOnThisThread(t, Options{Pipe: disk, CallGraph: CallGraph{StackBytes: 60000}, RingPages: 256})
	program := loadSpinner(t, "flooding")
	await(t, "a backlog", func() bool {
		spin(t, program, 20*time.Millisecond)
		return s.sink.pressure() > room
	})
	spin(t, program, 200*time.Millisecond) // 48 MB more, before compression
	late := loadSpinner(t, "late")
	id := idOf(t, late)
	late.Close()
	if backlog := s.sink.backlog.Load(); backlog > totalBacklog+4*batchSize {
		t.Errorf("%d bytes wait for the disk", backlog)
	}
	open()
	summary := must(s.Stop())(t)
	p := profileOf(t, Window{Data: disk.Bytes()})
	if summary.Lost < 200 || p.Losses.Samples != summary.Lost || p.SampleRecords != summary.Samples {
		t.Errorf("the summary has %d samples and %d lost, the recording %d and %d",
			summary.Samples, summary.Lost, p.SampleRecords, p.Losses.Samples)
	}
	if kept := programByID(p, id); kept == nil || kept.Code == nil {
		t.Errorf("a program that lived during the stall is %+v", kept)
	}
}
