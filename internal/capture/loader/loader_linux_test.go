package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/compile/object"
	"hotbee/internal/testkit"
)

var trial = Loader{Subject: "the trial", Needs: host.LoadNetworkBPF}

// returning is a program that returns a register. The verifier answers EACCES for one that was never written.
func returning(register asm.Register) *ebpf.ProgramSpec {
	return &ebpf.ProgramSpec{
		Name:         "trial",
		Type:         ebpf.SocketFilter,
		License:      License,
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R2, 0), asm.Mov.Reg(asm.R0, register), asm.Return()},
	}
}

func TestGuestLoads(t *testing.T) {
	testkit.NeedRoot(t)
	program, err := trial.Program(returning(asm.R2))
	if err != nil {
		t.Fatal(err)
	}
	program.Close()
}

func TestGuestRejectionIsNoLackOfPrivileges(t *testing.T) {
	testkit.NeedRoot(t)
	spec := &ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{"trial": returning(asm.R3)}}
	_, programErr := trial.Program(spec.Programs["trial"])
	_, collectionErr := trial.Collection(spec)
	for _, err := range []error{programErr, collectionErr} {
		// Callers explain whatever else fails in the same job, and this must pass through.
		rejection, ok := errors.AsType[*Rejection](host.Explain(err, host.LoadTracingBPF))
		if !ok {
			t.Fatalf("got %v", err)
		}
		if !strings.HasPrefix(err.Error(), "the kernel rejects the trial: ") || !strings.Contains(err.Error(), "R3") {
			t.Errorf("got %v", err)
		}
		placed := rejection.In(&object.Object{Path: "trial.o", Spec: spec})
		if !strings.HasPrefix(placed.Error(), "trial.o: the verifier rejects trial: R3 !read_ok") {
			t.Errorf("got %v", placed)
		}
	}
}

func TestGuestOtherFailuresNameTheSubject(t *testing.T) {
	testkit.NeedRoot(t)
	_, err := trial.Map(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 3, ValueSize: 4, MaxEntries: 1})
	if !errors.Is(err, unix.EINVAL) || !strings.HasPrefix(err.Error(), "cannot create the trial: ") {
		t.Errorf("got %v", err)
	}
}

func TestRefusalsBeforeTheVerifierAreDenials(t *testing.T) {
	for _, refusal := range []error{
		fmt.Errorf("load program: %w (MEMLOCK may be too low)", unix.EPERM),
		&ebpf.VerifierError{Cause: unix.EACCES},
	} {
		err := trial.explain("load", refusal, nil)
		if !errors.Is(err, fs.ErrPermission) || !strings.HasPrefix(err.Error(), "cannot load BPF network programs: ") {
			t.Errorf("%v became %v", refusal, err)
		}
		if strings.Contains(err.Error(), "MEMLOCK") {
			t.Errorf("got %v", err)
		}
	}
}

func TestMemlockIsBlamedOnlyWhereItApplies(t *testing.T) {
	const privileged = 1 << host.CapBPF
	for _, c := range []struct {
		state host.State
		want  bool
	}{
		{host.State{Release: "5.10.0", Effective: privileged}, true},
		{host.State{Release: "5.10.0"}, false},
		{host.State{Release: "5.11.0", Effective: privileged}, false},
	} {
		if got := memlockMayBeToBlame(&c.state); got != c.want {
			t.Errorf("%+v: got %v", c.state, got)
		}
	}
}
