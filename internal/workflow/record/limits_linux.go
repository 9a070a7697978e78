package record

import (
	"errors"
	"fmt"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
)

// noteLimits names each setting of the host that takes something away from the recording.
func (s *Session) noteLimits() {
	note := s.stream.Note
	for _, feature := range s.opener.Missing() {
		if feature.Without != "" {
			note(fmt.Sprintf("this kernel lacks %s (Linux %s), so %s", feature.Name, feature.Since, feature.Without))
		}
	}
	if s.plan.SystemWide && procfs.InPIDNamespace() {
		note("hotbee runs in a PID namespace, so tasks outside it have the pid 0 and their user code is not named; " +
			"run it in the host's (--pid=host, hostPID)")
	}
	if !s.samplesKernel() {
		return
	}
	if errors.Is(s.kernel.err, kallsyms.ErrHidden) {
		note("kernel functions are not named: " + denial(host.SeeAddresses))
	} else if s.kernel.err != nil {
		note(fmt.Sprintf("kernel functions are not named: %v", s.kernel.err))
	}
	if enabled, ok := host.Sysctl("net.core.bpf_jit_enable"); ok && enabled == 0 {
		note("net.core.bpf_jit_enable is 0, so new BPF programs are interpreted, " +
			"and their time shows only as the kernel's ___bpf_prog_run")
	}
	const hidesCode = "which hides BPF code from the kernel's unwinder: " +
		"time in helpers may not reach the program that called them"
	if hardening, _ := host.Sysctl("net.core.bpf_jit_harden"); hardening > 0 {
		note(fmt.Sprintf("net.core.bpf_jit_harden is %d, %s", hardening, hidesCode))
	} else if listed, ok := host.Sysctl("net.core.bpf_jit_kallsyms"); ok && listed == 0 {
		note("net.core.bpf_jit_kallsyms is 0, " + hidesCode)
	}
}

// denial says why this process may not do something, and what to do about it.
func denial(op host.Operation) string { return host.Current().Denial(op).Error() }

// noteWithheld says why a program came without its native code.
func (s *Session) noteWithheld(program *annex.Program) {
	if len(program.JIT) > 0 || program.Ifindex != 0 || !s.samplesKernel() {
		return
	}
	if len(program.Translated) == 0 || s.kernel.table == nil {
		s.stream.Note("BPF programs lack their native code, so their samples have no lines: " + denial(host.SeeAddresses))
	}
}
