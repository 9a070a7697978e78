package record

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
)

// noteLimits names each setting of the host that takes something away from the recording.
func (s *Session) noteLimits() {
	note, state := s.stream.Note, host.Current()
	for _, feature := range s.opener.Missing() {
		if feature.Without != "" {
			note(fmt.Sprintf("this kernel lacks %s (Linux %s), so %s", feature.Name, feature.Since, feature.Without))
		}
	}
	if s.plan.SystemWide && inPIDNamespace() {
		note("hotbee runs in a PID namespace, so tasks outside it have the pid 0 and their user code is not named; run it in the host's (--pid=host, hostPID)")
	}
	if !s.samplesKernel() {
		return
	}
	if errors.Is(s.kernel.err, kallsyms.ErrHidden) {
		note("kernel functions are not named: " + host.Explain(unix.EPERM, host.SeeAddresses).Error())
	} else if s.kernel.err != nil {
		note(fmt.Sprintf("kernel functions are not named: %v", s.kernel.err))
	}
	if enabled, ok := state.Sysctl("net.core.bpf_jit_enable"); ok && enabled == 0 {
		note("net.core.bpf_jit_enable is 0, so new BPF programs are interpreted, and their time shows only as the kernel's ___bpf_prog_run")
	}
	if hardening, _ := state.Sysctl("net.core.bpf_jit_harden"); hardening > 0 {
		note(fmt.Sprintf("net.core.bpf_jit_harden is %d, which hides BPF code from the kernel's unwinder: "+
			"time in helpers may not reach the program that called them", hardening))
	} else if listed, ok := state.Sysctl("net.core.bpf_jit_kallsyms"); ok && listed == 0 {
		note("net.core.bpf_jit_kallsyms is 0, which hides BPF code from the kernel's unwinder: " +
			"time in helpers may not reach the program that called them")
	}
}

func inPIDNamespace() bool {
	const initial = "pid:[4026531836]" // PROC_PID_INIT_INO
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return err == nil && namespace != initial
}

// noteWithheld says why a program came without its native code.
func (s *Session) noteWithheld(program *annex.Program) {
	if len(program.JIT) > 0 || program.Ifindex != 0 || !s.samplesKernel() {
		return
	}
	if len(program.Translated) == 0 || s.kernel.table == nil {
		s.stream.Note("BPF programs lack their native code, so their samples have no lines: " + host.Explain(unix.EPERM, host.SeeAddresses).Error())
	}
}
