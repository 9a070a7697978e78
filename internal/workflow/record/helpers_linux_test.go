package record

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func tempData(t *testing.T) string { return filepath.Join(t.TempDir(), "perf.data") }

func openWindow(t *testing.T, window Window) *replay.Recording {
	t.Helper()
	var recording *replay.Recording
	if window.Path != "" {
		recording = must(replay.Open(window.Path, replay.Options{}))(t)
	} else {
		recording = must(replay.OpenBytes("window", window.Data, replay.Options{}))(t)
	}
	t.Cleanup(func() { recording.Close() })
	return recording
}

func profileOf(t *testing.T, window Window) *profile.Profile {
	t.Helper()
	return must(openWindow(t, window).Profile(replay.Query{Stacks: true, Threads: true, CPUs: true}))(t)
}

func profileBetween(t *testing.T, recording *replay.Recording, from, to uint64) *profile.Profile {
	t.Helper()
	return must(recording.Profile(replay.Query{Stacks: true, OnlyTimes: []replay.TimeRange{{From: from, To: to}}}))(t)
}

// watchersOf lists the watchers among a process's children.
func watchersOf(parent int) (watchers []int) {
	pids, _ := procfs.Processes()
	for _, pid := range pids {
		status := procfs.Fields(fmt.Sprintf("/proc/%d/status", pid))
		if status["PPid"] == fmt.Sprint(parent) && status["Name"] == "hotbee-watcher" {
			watchers = append(watchers, pid)
		}
	}
	return watchers
}

// startOnThisThread records the calling test's own thread.
func startOnThisThread(t *testing.T, options Options) *Session {
	t.Helper()
	testkit.NeedRoot(t)
	runtime.LockOSThread()
	options.Target.Tids = []int{unix.Gettid()}
	if options.Events == nil {
		options.Events = []string{"cpu-clock"}
	}
	s := must(Start(options))(t)
	t.Cleanup(func() { _, _ = s.Stop() })
	return s
}

// loadSpinner loads a program that takes a few hundred nanoseconds.
func loadSpinner(t *testing.T, name string) *ebpf.Program {
	t.Helper()
	testkit.NeedRoot(t)
	body := asm.Instructions{asm.LoadMem(asm.R0, asm.R1, 0, asm.Word)}
	for range 400 {
		body = append(body, asm.Mul.Imm(asm.R0, 31))
	}
	// An emulator runs multiplications so fast, beside the test run's own loop, that they may get no sample.
	for range 60 {
		body = append(body, asm.Mul.Imm(asm.R0, 31), asm.Div.Imm(asm.R0, 7))
	}
	spec := ebpf.ProgramSpec{Name: name, Type: ebpf.SocketFilter, License: "GPL", Instructions: append(body, asm.Return())}
	program := must(ebpf.NewProgram(&spec))(t)
	t.Cleanup(func() { program.Close() })
	return program
}

func idOf(t *testing.T, program *ebpf.Program) uint32 {
	t.Helper()
	id, _ := must(program.Info())(t).ID()
	return uint32(id)
}

// busy repeats work until the calling thread, which must be locked, has had that much of a CPU.
// A guest's clock also runs while the guest does not, so it does the work once for each millisecond at least.
func busy(cpuTime time.Duration, work func()) {
	start := clock.OwnThreadCPU()
	for rounds := cpuTime.Milliseconds(); rounds > 0 || clock.OwnThreadCPU()-start < cpuTime; rounds-- {
		work()
	}
}

func spin(t *testing.T, program *ebpf.Program, cpuTime time.Duration) {
	t.Helper()
	busy(cpuTime, func() { must(program.Run(&ebpf.RunOptions{Data: make([]byte, 64), Repeat: 1000}))(t) })
}

// samplesOf counts the samples that are charged to a program that has its code.
func samplesOf(p *profile.Profile, name string) (count uint64) {
	for i := range p.Samples {
		if program := p.Charge(&p.Samples[i]).Load; program != nil && program.Name == name && program.Code != nil {
			count += p.Samples[i].Count
		}
	}
	return count
}

// samplesUnder counts the samples that have a function in their stack.
func samplesUnder(p *profile.Profile, suffix string) (count uint64) {
	matches := func(id profile.LocationID) bool { return strings.HasSuffix(p.Locations[id].Function.Name, suffix) }
	for _, sample := range p.Samples {
		if slices.ContainsFunc(sample.Stack, matches) {
			count += sample.Count
		}
	}
	return count
}

func programByID(p *profile.Profile, id uint32) *profile.Load {
	byID := func(program *profile.Load, id uint32) int { return int(program.ID) - int(id) }
	if i, found := slices.BinarySearchFunc(p.Loads, id, byID); found {
		return p.Loads[i]
	}
	return nil
}

func mentions(lines []string, text string) int {
	count := 0
	for _, line := range lines {
		if strings.Contains(line, text) {
			count++
		}
	}
	return count
}

// churned is what the churn workload says of one of its programs.
type churned struct {
	ID     uint32 `json:"id"`
	Name   string `json:"name"`
	SHA256 string `json:"jit_sha256"`
}

func parseChurn(t *testing.T, stdout string) (programs []churned) {
	t.Helper()
	for lines := bufio.NewScanner(strings.NewReader(stdout)); lines.Scan(); {
		var program churned
		if err := json.Unmarshal(lines.Bytes(), &program); err != nil {
			t.Fatal(err)
		}
		programs = append(programs, program)
	}
	return programs
}

// check returns "" if the profile has the program byte for byte.
func (c churned) check(p *profile.Profile) string {
	program := programByID(p, c.ID)
	if program == nil || program.Code == nil {
		return c.Name + " has no code"
	}
	sum := sha256.Sum256(program.Code.Raw.JIT)
	if hex.EncodeToString(sum[:]) != c.SHA256 || program.Name != c.Name || program.Code.BTF == nil {
		return fmt.Sprintf("%s was kept as %s, with other code or without BTF", c.Name, program.Name)
	}
	return ""
}

// await fails the test if a condition does not come true in a time that even a loaded machine meets.
func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("gave up waiting for " + what)
		}
	}
}
