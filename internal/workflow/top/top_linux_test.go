package top_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"hotbee/internal/testkit"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// load loads a program that does little but take time.
func load(t *testing.T, name string) *ebpf.Program {
	t.Helper()
	code := asm.Instructions{asm.LoadMem(asm.R0, asm.R1, 0, asm.Word)}
	for range 1000 {
		code = append(code, asm.Mul.Imm(asm.R0, 31))
	}
	code = append(code, asm.Return())
	spec := ebpf.ProgramSpec{Name: name, Type: ebpf.SocketFilter, License: "GPL", Instructions: code}
	program := must[*ebpf.Program](t)(ebpf.NewProgram(&spec))
	t.Cleanup(func() { program.Close() })
	return program
}

func run(t *testing.T, program *ebpf.Program, times uint32) {
	t.Helper()
	must[uint32](t)(program.Run(&ebpf.RunOptions{Data: make([]byte, 64), Repeat: times}))
}

func counted(t *testing.T, program *ebpf.Program) *ebpf.ProgramStats {
	t.Helper()
	return must[*ebpf.ProgramStats](t)(program.Stats())
}

type interval struct {
	Duration uint64
	Programs []struct {
		Name    string
		Gone    bool
		Runs    *uint64
		RunTime *uint64  `json:"run_time"`
		CPU     *float64 `json:"cpu_percent"`
		Samples uint64
	}
}

func TestGuestTopCountsWhatTheKernelCounts(t *testing.T) {
	testkit.NeedGuest(t)
	steady := load(t, "steady")
	saved := filepath.Join(t.TempDir(), "last.data")
	cmd := testkit.Command(t, "top", "--json", "-d", "0.5", "-F", "99", "-o", saved)
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testkit.Start(t, cmd)
	decoder := json.NewDecoder(output)
	var last interval
	next := func() error {
		last = interval{}
		return decoder.Decode(&last)
	}
	if err := next(); err != nil {
		t.Fatal(err)
	}

	const runs = 20_000
	run(t, steady, runs)
	const briefs = 3
	for i := range briefs {
		brief := load(t, "brief"+strconv.Itoa(i))
		run(t, brief, 1)
		brief.Close()
	}
	var sumRuns, sumTime uint64
	gone := map[string]int{}
	for deadline := time.Now().Add(time.Minute); sumRuns < runs || len(gone) < briefs; {
		if err := next(); err != nil || time.Now().After(deadline) {
			t.Fatalf("after %d runs and the gone programs %v: %v", sumRuns, gone, err)
		}
		for _, p := range last.Programs {
			switch {
			case p.Gone && (p.Runs != nil || p.CPU != nil):
				t.Errorf("%s is gone, and has counts", p.Name)
			case p.Gone:
				gone[p.Name]++
			case p.Name == "steady":
				sumRuns = sumRuns + *p.Runs
				sumTime = sumTime + *p.RunTime
				if want := 100 * float64(*p.RunTime) / float64(last.Duration); *p.CPU < want-0.001 || *p.CPU > want+0.001 {
					t.Errorf("%d ns of %d are given as %v%%", *p.RunTime, last.Duration, *p.CPU)
				}
			}
		}
	}
	if kernel := counted(t, steady); sumRuns != runs || sumTime != uint64(kernel.Runtime) || gone["brief0"] != 1 {
		t.Errorf("top has %d runs in %d ns, and the gone programs %v; the kernel has %+v", sumRuns, sumTime, gone, kernel)
	}

	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	for next() == nil {
	}
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	run(t, steady, 5)
	if counted(t, steady).RunCount != runs {
		t.Error("run statistics are still on after top has ended")
	}
	expectRecording(t, saved)
}

// expectRecording checks that a file is a private recording with the program steady in it.
func expectRecording(t *testing.T, path string) {
	t.Helper()
	if mode := must[os.FileInfo](t)(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the recording has the mode %v", mode)
	}
	type listed struct{ Name string }
	programs := testkit.JSON[[]listed](t, "prog", "list", "-i", path, "--json")
	if !slices.Contains(programs, listed{"steady"}) {
		t.Errorf("the recording has the programs %v", programs)
	}
}

func TestGuestTopOnATerminal(t *testing.T) {
	testkit.NeedGuest(t)
	load(t, "steady")
	keyboard := must[*os.File](t)(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	defer keyboard.Close()
	if err := unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	number := must[uint32](t)(unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN))
	terminal := must[*os.File](t)(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))
	defer terminal.Close()
	settings := func() unix.Termios {
		return *must[*unix.Termios](t)(unix.IoctlGetTermios(int(keyboard.Fd()), unix.TCGETS))
	}
	before := settings()

	// The terminal has no size, like a serial line.
	saved := filepath.Join(t.TempDir(), "screen.data")
	cmd := testkit.Command(t, "top", "-F", "99", "-o", saved)
	cmd.Stdin = terminal
	cmd.Stdout = terminal
	cmd.Stderr = terminal
	cmd.Env = append(os.Environ(), "TERM=xterm")
	testkit.Start(t, cmd)
	terminal.Close()
	defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	screen := bufio.NewReader(keyboard)
	await := func(text string) {
		t.Helper()
		for seen := []byte(nil); !bytes.HasSuffix(seen, []byte(text)); {
			next, err := screen.ReadByte()
			seen = append(seen, next)
			if err != nil {
				t.Fatalf("top did not show %q, but %q", text, seen)
			}
		}
	}
	await("steady")
	must[int](t)(keyboard.WriteString("s"))
	await("screen.data")
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	await("hotbee: saved")
	if err := cmd.Wait(); err != nil || settings() != before {
		t.Errorf("top ended with %v, and left the terminal at %+v; it was at %+v", err, settings(), before)
	}
	expectRecording(t, saved)
}
