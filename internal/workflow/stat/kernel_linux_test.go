package stat_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"hotbee/internal/testkit"
)

// 6.1-arm64 takes kprobes, and the other guests fentry. This process writes all the while, and must not count.
func TestGuestKernelFunctions(t *testing.T) {
	testkit.NeedGuest(t)
	needCalls(t)
	go func() {
		for t.Context().Err() == nil {
			_ = os.WriteFile(os.DevNull, []byte{0}, 0) // only the call matters
			time.Sleep(50 * time.Millisecond)
		}
	}()
	// The probes update hash maps themselves, and the workload does not.
	const funcs = "--func vfs_write --func kernel:do_nanosleep --func kernel:htab_map_update_elem"
	r := measure(t, "-e context-switches "+funcs, "sh", "-c", testkit.Workload(t, "writes")+"; exec usleep 100000")
	r.want(t, "htab_map_update_elem", 0, 0)
	wall := r.want(t, "vfs_write", 1000, 0).Counters["wall"]
	if wall.Measured != 1000 || wall.Bias == nil || *wall.Bias <= 0 {
		t.Errorf("want 1000 times, less the probes' own cost: %+v, %q", wall, r.Warnings)
	}
	sleep := r.want(t, "do_nanosleep", 1, 0)
	sleep.wantMedian(t, "wall", 90e6, 60e9)
	sleep.wantMedian(t, "context-switches", 1, 5)
}

func TestKernelFunctionMistakes(t *testing.T) {
	needCalls(t)
	for flags, want := range map[string]string{
		"--func kernel:vfs_wrte":                     `no function vfs_wrte; did you mean "vfs_write"`,
		"--func kernel:*":                            "at most 100",
		"--func main --func kernel:vfs_write":        "run stat once for each",
		"--func kernel:vfs_write --func libc:malloc": "run stat once for each",
		"--func kernel:vfs_write --return-probes":    "not for the kernel's",
	} {
		args := append(strings.Fields("stat "+flags+" --"), testkit.Workload(t, "writes"))
		if got := testkit.Run(t, testkit.Command(t, args...)); got.Status != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: want %q, got %+v", flags, want, got)
		}
	}
}
