package run

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/testrun"
	"hotbee/internal/compile/object"
	"hotbee/internal/format/annex"
	"hotbee/internal/view/term"
)

// subject is a version in the kernel, with maps of its own.
type subject struct {
	*Version
	spec         *ebpf.CollectionSpec
	loaded       *ebpf.Collection
	emptyProgram *ebpf.Program
	driver       *testrun.Driver
	empty        *testrun.Driver
	result       annex.TestRun
}

// load leaves what it has loaded to close, also after an error.
func (s *subject) load(in *input, notify func(string)) error {
	var notes []string
	s.spec, notes = testrun.Isolate(s.object.Spec, s.program, filledTailCalls(s.fills))
	entry := s.spec.Programs[s.program]
	kind, material := testrun.KindOf(entry.Type), in.Material
	if material.Context == nil {
		material.Context = testrun.ZeroContext(entry)
	}
	inputs, changes, err := kind.Inputs(material, testrun.TakesFragments(entry))
	if err != nil {
		return err
	}
	_ = rlimit.RemoveMemlock() // it matters only before Linux 5.11, where a load will say so
	if s.emptyProgram, err = testrun.LoadEmpty(entry); err != nil {
		return s.explain(err, entry)
	}
	if s.loaded, err = ebpf.NewCollection(s.spec); err != nil {
		return s.explain(s.object.Explain(err), entry)
	}
	for _, f := range s.fills {
		if err := f.apply(s.loaded); err != nil {
			return err
		}
	}
	s.empty = testrun.NewDriver(s.emptyProgram, inputs)
	refused, err := s.empty.Screen()
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", s.program, err)
	} else if refused > 0 {
		notes = append(notes, fmt.Sprintf("left out %s that the kernel refuses to run %s programs on", term.Plural(refused, "packet"), kind.Name))
	}
	inputs = s.empty.Inputs()
	s.driver = testrun.NewDriver(s.loaded.Programs[s.program], inputs)
	s.result = annex.TestRun{Name: s.Name, Input: in.describe(kind, inputs), InputDigest: digest(inputs)}
	for _, note := range slices.Concat(changes, notes, s.unwiredTailCalls()) {
		notify("warning: " + note)
	}
	return s.identify()
}

func (s *subject) explain(err error, entry *ebpf.ProgramSpec) error {
	if _, rejected := errors.AsType[*object.Rejection](err); rejected {
		return err
	}
	operation := host.LoadNetworkBPF
	if entry.Type == ebpf.RawTracepoint || entry.Type == ebpf.Syscall {
		operation = host.LoadTracingBPF
	}
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) {
		return host.Explain(err, operation)
	}
	return fmt.Errorf("cannot load %s: %w", s.object.Path, err)
}

func (s *subject) unwiredTailCalls() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(s.spec.Maps)) {
		m := s.spec.Maps[name]
		if m.Type == ebpf.ProgramArray && len(m.Contents) == 0 && !slices.ContainsFunc(s.fills, func(f fill) bool { return f.name == name }) {
			notes = append(notes, fmt.Sprintf("the program array %s is empty, so its tail calls fall through; give it .values in the source, or fill it with --maps", name))
		}
	}
	return notes
}

func (s *subject) identify() error {
	for name, program := range s.loaded.Programs {
		info, err := bpfinfo.Info(program.FD())
		if err != nil {
			return err
		}
		if name == s.program {
			s.result.ProgramID = info.ID
		} else {
			s.result.TailCallIDs = append(s.result.TailCallIDs, info.ID)
		}
	}
	slices.Sort(s.result.TailCallIDs)
	return nil
}

func (s *subject) programIDs() []uint32 {
	return append([]uint32{s.result.ProgramID}, s.result.TailCallIDs...)
}

// transmits reports whether a test run would really send packets. Other redirects only happen after a program has returned.
func (s *subject) transmits() bool { return testrun.Calls(s.spec, asm.FnCloneRedirect) }

func (s *subject) close() {
	if s.loaded != nil {
		s.loaded.Close()
	}
	if s.emptyProgram != nil {
		s.emptyProgram.Close()
	}
}
