package stat_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/testkit"
)

func loadStages(t *testing.T) *ebpf.Collection {
	testkit.NeedRoot(t)
	stages, err := ebpf.LoadCollection(testkit.CompileBPF(t, "testdata/stages.bpf.c"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stages.Close)
	return stages
}

func idOf(t *testing.T, program *ebpf.Program) ebpf.ProgramID {
	info, err := program.Info()
	if err != nil {
		t.Fatal(err)
	}
	id, _ := info.ID()
	return id
}

func measuresEachRun() bool { return host.Current().KernelAtLeast(5, 19) }

// wantRuns checks the runs of a whole program in a guest. An old kernel has only their count, and must say why.
func (r result) wantRuns(t *testing.T, name string, runs int) {
	t.Helper()
	if measuresEachRun() {
		r.want(t, name, runs, 0)
		return
	}
	r.wantWarning(t, "needs Linux 5.19")
	if g := r.find(t, name); g.Calls == nil || *g.Calls != runs {
		t.Errorf("want %d runs: %+v", runs, g)
	}
}

// runUnder runs each program 100 times under stat.
func runUnder(t *testing.T, flags string, programs ...*ebpf.Program) result {
	w := watch(t, flags)
	for _, program := range programs {
		for range 100 {
			if _, err := program.Run(&ebpf.RunOptions{Data: make([]byte, 64)}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := w.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	return w.result(t)
}

func TestRunsAreCountedOnAnyHost(t *testing.T) {
	program := loadStages(t).Programs["stages_with_a_long_name"]
	r := runUnder(t, fmt.Sprint("-b ", idOf(t, program)), program)
	g := r.find(t, "stages_with_a_long_name")
	if *g.Calls != 100 || g.Counters["wall"].Mean < 100 {
		t.Errorf("want 100 runs that take some time: %+v", g)
	}
	if g.Counters["wall"].P50 == nil {
		r.wantWarning(t, "fentry and fexit do not work here")
	}
}

func TestGuestStatOfPrograms(t *testing.T) {
	testkit.NeedGuest(t)
	stages := loadStages(t)
	bare, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name:         "stages_bare",
		Type:         ebpf.SocketFilter,
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer bare.Close()
	const programs = "--prog stages_with_a_long_name,stages_scramble --prog stages_hand_over --prog stages_bare"
	r := runUnder(t, "-e task-clock "+programs,
		stages.Programs["stages_with_a_long_name"], stages.Programs["stages_dispatch"], bare)
	r.wantRuns(t, "stages_dispatch", 100)
	if !measuresEachRun() {
		r.wantRuns(t, "stages_bare", 100)
		r.wantWarning(t, "stages_scramble: only its whole program can be measured")
		return
	}
	whole, part := r.want(t, "stages_with_a_long_name", 100, 0), r.want(t, "stages_scramble", 200, 0)
	if whole.Counters["task-clock"].Measured != 100 || part.Counters["task-clock"].Total == 0 {
		t.Errorf("want task-clock for each run: %+v, %+v", whole, part)
	}
	if r.find(t, "stages_hand_over").Calls != nil {
		t.Error("a subprogram that makes a tail call was probed")
	}
	r.wantWarning(t, "stages_hand_over: it makes tail calls")
	if g := r.find(t, "stages_bare"); *g.Calls != 100 || g.Counters["wall"].P50 != nil {
		t.Errorf("want 100 runs and no percentiles without BTF: %+v", g)
	}
	r.wantWarning(t, "stages_bare: it has no BTF")
}

func TestGuestStatOfAProgramThatTheCommandLoads(t *testing.T) {
	testkit.NeedGuest(t)
	run, split := testkit.Workload(t, "run"), testkit.Workload(t, "split.o")
	r := measure(t, "-e task-clock --prog split", run, "-runs", "10000", split, "split")
	r.wantRuns(t, "split", 10_000)
}

// It goes by the cheapest run. Kernel-mode counts include interrupts, and the timers of Go's runtime hit
// about every other run, so the median is that of either kind.
func TestGuestPMUInstructionsOfPrograms(t *testing.T) {
	testkit.NeedGuest(t)
	const (
		rounds = 2000 // of the subprogram's loop
		// What the probes cost beyond their bias, as by collisions in their hash maps. The bias is over 1000.
		slack = 250
		// What a nested call's probes save if it finds a frame to use again. They cost over 3000 in all.
		reuse = 1200
	)
	program := loadStages(t).Programs["stages_with_a_long_name"]
	r := runUnder(t, "-e instructions --prog stages_with_a_long_name,stages_scramble", program)
	part := r.want(t, "stages_scramble", 200, 0).Counters["instructions"].Min
	if part < 5*rounds || part > 20*rounds || (part+slack)%rounds > 2*slack {
		t.Errorf("the subprogram takes %d instructions, want 5 to 20 for each of %d rounds and few others", part, rounds)
	}
	whole := r.want(t, "stages_with_a_long_name", 100, 0).Counters["instructions"].Min
	if whole < 2*(part-reuse-slack) || whole > 2*(part+slack) {
		t.Errorf("the program takes %d instructions, want about twice %d", whole, part)
	}
}

// Each of these could match another test's program, were it not alone in a guest.
func TestGuestStatTakesAnySelector(t *testing.T) {
	testkit.NeedGuest(t)
	const name = "stages_with_a_long_name"
	program := loadStages(t).Programs[name]
	info, err := program.Info()
	if err != nil {
		t.Fatal(err)
	}
	pin := filepath.Join(mountBPF(t), "stages")
	if err := program.Pin(pin); err != nil {
		t.Fatal(err)
	}
	symbol := "bpf_prog_" + info.Tag + "_" + name
	selectors := []string{info.Tag, pin, "stages_with_a_l", symbol, "stages_w*", pin + "," + name}
	for _, selector := range selectors {
		r := runUnder(t, "--prog "+selector, program)
		if len(r.Targets) != 1 {
			t.Fatalf("%s names %+v", selector, r.Targets)
		}
		r.wantRuns(t, name, 100)
	}
}

func mountBPF(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	if err := unix.Mount("bpf", folder, "bpf", 0, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(folder, 0) })
	return folder
}

func TestGuestManySubprograms(t *testing.T) {
	testkit.NeedGuest(t)
	if testkit.GuestKernel() != "6.12-amd64" {
		t.Skip("an emulator takes half a minute to verify 142 probes, so one guest does")
	}
	crowd, err := ebpf.LoadCollection(testkit.CompileBPF(t, "testdata/crowd.bpf.c"))
	if err != nil {
		t.Fatal(err)
	}
	defer crowd.Close()
	r := runUnder(t, "-e task-clock --prog crowd*", crowd.Programs["crowd"])
	r.want(t, "crowd", 100, 0)
	for n := 10; n < 80; n++ {
		r.want(t, fmt.Sprint("crowd_", n), 100, 0)
	}
}

func TestManySubprogramsThatTheCommandLoads(t *testing.T) {
	crowd := testkit.CompileBPF(t, "testdata/crowd.bpf.c")
	r := measure(t, "-e task-clock --prog crowd*", testkit.Workload(t, "run"), "-d", "1s", crowd, "crowd")
	if len(r.Targets) != 71 || *r.find(t, "crowd").Calls == 0 || r.has("too_many_programs") {
		t.Errorf("want runs of a program, and its 70 functions: %+v", r)
	}
}
