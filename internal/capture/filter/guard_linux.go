package filter

import (
	"github.com/cilium/ebpf"

	"hotbee/internal/capture/host"
	"hotbee/internal/compile/assembler"
)

// Follow returns a Set without filters, which picks out the target's tasks for programs that are built elsewhere.
func Follow(options Options) (*Set, error) {
	s := &Set{Options: options, plainUprobes: true}
	err := s.load(nil)
	if err == nil {
		s.tasks, err = s.follow()
	}
	if err != nil {
		_ = s.Close()
		return nil, host.Explain(err, host.LoadTracingBPF)
	}
	return s, nil
}

// PassOverOthers jumps away unless the Set is switched on and the running thread is the target's.
// It uses R7, and the top 8 bytes of the stack.
func (s *Set) PassOverOthers(f *assembler.Function, other assembler.Label) {
	s.tasks.passOverOthers(f, other)
}

// Attach puts a program on the tracepoint or probe of a filter, until the Set is closed.
func (s *Set) Attach(place Filter, program *ebpf.Program) error {
	if len(place.Probe.sites()) > 0 && !hasCookies() {
		return errNoCookies
	}
	place.loaded = program
	return s.attach(&place)
}
