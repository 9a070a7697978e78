package run

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"hotbee/internal/capture/loader"
	"hotbee/internal/capture/testrun"
	"hotbee/internal/format/annex"
	"hotbee/internal/view/term"
)

// subject is a version in the kernel, with maps of its own.
type subject struct {
	*Version
	spec   *ebpf.CollectionSpec
	loaded *testrun.Program
	driver *testrun.Driver
	empty  *testrun.Driver
	result annex.TestRun
}

// load leaves what it has loaded to close, also after an error.
func (s *subject) load(in *input, notify func(string)) error {
	var notes []string
	s.spec, notes = testrun.Isolate(s.object.Spec, s.program, filledTailCalls(s.fills))
	entry := s.spec.Programs[s.program]
	kind := testrun.KindOf(entry.Type)
	material := in.Material
	if material.Context == nil {
		material.Context = testrun.ZeroContext(entry)
	}
	inputs, changes, err := kind.Inputs(material, testrun.TakesFragments(entry))
	if err != nil {
		return err
	}
	s.loaded, err = testrun.Load(s.object.Path, s.spec, s.program)
	if rejection, ok := errors.AsType[*loader.Rejection](err); ok {
		return rejection.In(s.object)
	}
	if err != nil {
		return err
	}
	for _, f := range s.fills {
		if err := s.loaded.Fill(f.Fill); err != nil {
			return fmt.Errorf("%s: %w", f.file, err)
		}
	}
	s.empty = s.loaded.EmptyDriver(inputs)
	refused, err := s.empty.Screen()
	if err != nil {
		return s.cannotRun(err)
	}
	if refused > 0 {
		packets := term.Plural(refused, "packet")
		notes = append(notes, fmt.Sprintf("left out %s that the kernel refuses to run %s programs on", packets, kind.Name))
	}
	inputs = s.empty.Inputs()
	s.driver = s.loaded.Driver(inputs)
	s.result = annex.TestRun{
		Name:        s.Name,
		ProgramID:   s.loaded.ID,
		TailCallIDs: s.loaded.TailCallIDs,
		Input:       in.describe(kind, inputs),
		InputDigest: digest(inputs),
	}
	for _, note := range slices.Concat(changes, notes, s.unwiredTailCalls()) {
		notify("warning: " + note)
	}
	return nil
}

func (s *subject) unwiredTailCalls() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(s.spec.Maps)) {
		m := s.spec.Maps[name]
		filled := slices.ContainsFunc(s.fills, func(f fill) bool { return f.Map == name })
		if m.Type == ebpf.ProgramArray && len(m.Contents) == 0 && !filled {
			const text = "the program array %s is empty, so its tail calls fall through; " +
				"give it .values in the source, or fill it with --maps"
			notes = append(notes, fmt.Sprintf(text, name))
		}
	}
	return notes
}

func (s *subject) programIDs() []uint32 {
	return append([]uint32{s.result.ProgramID}, s.result.TailCallIDs...)
}

// transmits reports whether a test run would really send packets.
// Other redirects only happen after a program has returned.
func (s *subject) transmits() bool { return testrun.Calls(s.spec, asm.FnCloneRedirect) }

func (s *subject) close() {
	if s.loaded != nil {
		s.loaded.Close()
	}
}
