package testkit

import (
	"os/exec"
	"runtime"
	"testing"

	"github.com/cilium/ebpf"
)

func TestGuestHasModulesAndObjects(t *testing.T) {
	Succeed(t, exec.Command("insmod", Module(t)))
	Succeed(t, exec.Command("rmmod", "dummy"))
	if _, err := ebpf.LoadCollectionSpec(CompileBPF(t, "testdata/workloads/c/split.bpf.c")); err != nil {
		t.Error(err)
	}
}

func TestGuestSMPHasTwoCPUs(t *testing.T) {
	NeedGuest(t)
	if got := runtime.NumCPU(); got != 2 {
		t.Errorf("%d CPUs", got)
	}
}
