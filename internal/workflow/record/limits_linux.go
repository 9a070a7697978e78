package record

import (
	"errors"
	"fmt"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/profile"
)

var kindOfLack = map[perfevent.Lack]profile.NoticeKind{
	perfevent.LacksLostCount: profile.KernelLacksLostCount,
	perfevent.LacksBuildIDs:  profile.KernelLacksBuildIDs,
	perfevent.LacksTextPokes: profile.KernelLacksTextPokes,
	perfevent.LacksCgroups:   profile.KernelLacksCgroups,
	perfevent.LacksBPFEvents: profile.KernelLacksBPFEvents,
	perfevent.LacksClockID:   profile.KernelLacksClockID,
}

// noteLimits names each setting of the host that takes something away from the recording.
func (s *Session) noteLimits() {
	note := s.stream.Note
	for _, feature := range s.opener.Missing() {
		if feature.Without != perfevent.LacksNothing {
			note(profile.Notice{Kind: kindOfLack[feature.Without], Names: []string{feature.Name, feature.Since}})
		}
	}
	if s.plan.SystemWide && procfs.InPIDNamespace() {
		note(profile.Notice{Kind: profile.InPIDNamespace})
	}
	if !s.samplesKernel() {
		return
	}
	if errors.Is(s.kernel.err, kallsyms.ErrHidden) {
		s.noteFailure(profile.NoKernelNames, denial(host.SeeAddresses))
	} else if s.kernel.err != nil {
		s.noteFailure(profile.NoKernelNames, s.kernel.err)
	}
	if enabled, ok := host.Sysctl("net.core.bpf_jit_enable"); ok && enabled == 0 {
		note(profile.Notice{Kind: profile.JITDisabled})
	}
	if hardening, _ := host.Sysctl("net.core.bpf_jit_harden"); hardening > 0 {
		note(profile.Notice{Kind: profile.JITHardened, Count: uint64(hardening)})
	} else if listed, ok := host.Sysctl("net.core.bpf_jit_kallsyms"); ok && listed == 0 {
		note(profile.Notice{Kind: profile.JITUnlisted})
	}
}

// noteFailure takes a nil cause too, as from an error that wraps nothing.
func (s *Session) noteFailure(kind profile.NoticeKind, cause error) {
	s.stream.Note(profile.Notice{Kind: kind, Cause: fmt.Sprint(cause)})
}

// denial says why this process may not do something, and what to do about it.
func denial(op host.Operation) error { return host.Current().Denial(op) }

// noteWithheld says why a program came without its native code.
func (s *Session) noteWithheld(program *annex.Program) {
	if len(program.JIT) > 0 || program.Ifindex != 0 || !s.samplesKernel() {
		return
	}
	if len(program.Translated) == 0 || s.kernel.table == nil {
		s.noteFailure(profile.NativeCodeWithheld, denial(host.SeeAddresses))
	}
}
