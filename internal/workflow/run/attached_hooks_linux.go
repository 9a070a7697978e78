package run

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"hotbee/internal/capture/attach"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/testrun"
	"hotbee/internal/compile/instrument"
	"hotbee/internal/format/annex"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/workflow/filtering"
)

// hook is a place in the kernel that some versions have a program for.
type hook struct {
	attach.Hook
	// programs has the name of each version's, or "".
	programs []string
	// runs has each version's.
	runs []hookRuns
}

func (b *attachedBench) findHooks(catalog *event.Catalog) error {
	for version, s := range b.subjects {
		for _, name := range s.attached {
			if err := b.place(version, name, catalog); err != nil {
				return err
			}
		}
	}
	b.numberSites()
	return nil
}

func (s *subject) faultOf(name string, err error) error {
	return fmt.Errorf("%s: %s has SEC(%q): %w", s.object.Path, name, s.spec.Programs[name].SectionName, err)
}

// misplaced is a fault that other versions of the kernel, or the program's own loader, may not have.
func (s *subject) misplaced(name string, err error) error {
	return fmt.Errorf("%w\n--attach picks the programs to attach, and --attach %s=PLACE gives this one a place",
		s.faultOf(name, err), name)
}

// explainTarget mends the words in which cilium/ebpf says that the kernel's BTF lacks a program's function or hook.
func (s *subject) explainTarget(err error) error {
	for _, name := range s.attached {
		target := s.spec.Programs[name].AttachTo
		if target != "" && errors.Is(err, ebpf.ErrNotSupported) && strings.HasSuffix(err.Error(), " not supported") &&
			strings.Contains(err.Error(), " "+target+" ") {
			const text = "this kernel has no %s; it may be misspelled, inlined or configured out"
			return s.misplaced(name, fmt.Errorf(text, target))
		}
	}
	return err
}

// place lets a program share a hook with those of other versions.
func (b *attachedBench) place(version int, name string, catalog *event.Catalog) error {
	s := b.subjects[version]
	program := s.spec.Programs[name]
	if !attach.Covers(program) && testrun.KindOf(program.Type) != nil {
		return s.faultOf(name, errors.New("hotbee attaches no such program; run it without a command, on test input, "+
			"or pick others with --attach"))
	}
	reached, _ := testrun.Isolate(s.spec, name, s.tailCallsOf(name))
	if err := attach.Check(program, reached.Maps, b.options.EveryTask); errors.Is(err, attach.ErrNoPlace) {
		return s.misplaced(name, err)
	} else if err != nil {
		return s.faultOf(name, err)
	}
	at := slices.IndexFunc(b.hooks, func(h *hook) bool { return h.programs[version] == "" && isSameHook(h.Like, program) })
	if at < 0 {
		at = len(b.hooks)
		h, err := b.newHook(program, catalog)
		if err != nil {
			return s.misplaced(name, err)
		}
		b.hooks = append(b.hooks, h)
	}
	h := b.hooks[at]
	h.programs[version] = name
	h.NeedsAddress = h.NeedsAddress || testrun.Calls(reached, asm.FnGetFuncIp)
	return nil
}

// isSameHook goes by the section for probes, whose types do not tell an entry from a return.
func isSameHook(a, b *ebpf.ProgramSpec) bool {
	isSameKind := a.Type == b.Type && a.AttachType == b.AttachType && a.AttachTo == b.AttachTo
	return isSameKind && (a.Type != ebpf.Kprobe || typeName(a) == typeName(b))
}

func (b *attachedBench) newHook(like *ebpf.ProgramSpec, catalog *event.Catalog) (_ *hook, err error) {
	versions := len(b.subjects)
	h := &hook{programs: make([]string, versions), runs: make([]hookRuns, versions)}
	h.Like = like
	h.Loads = make([][]*ebpf.Program, versions)
	var scope binaries.Scope
	scope.Executable, _ = exec.LookPath(b.options.Command[0]) // its start explains a failure
	if like.Type == ebpf.TracePoint || like.Type == ebpf.Kprobe {
		h.Places, err = filtering.PlacesOf(like, scope, catalog)
	}
	return h, err
}

// checkContexts refuses a program that reads more of its context than there is, as its own loader would.
func (b *attachedBench) checkContexts(version int, catalog *event.Catalog) error {
	s := b.subjects[version]
	for _, h := range b.hooks {
		name := h.programs[version]
		if name == "" || !attach.ChecksContext(h.Like) {
			continue
		}
		own, _ := testrun.Isolate(s.spec, name, nil)
		dormant, err := s.loaded.LoadCopy(instrument.Dormant(own), name)
		if err != nil {
			return s.faultOf(name, err)
		}
		err = attach.CheckContext(&h.Hook, dormant.LoadsOf(name)[0], catalog)
		dormant.Close()
		if err != nil {
			return s.faultOf(name, err)
		}
	}
	return nil
}

// describe tells what a version's program did on the hook, but for its times. idOf takes a program's name.
func (h *hook) describe(version int, s *subject, idOf func(string) uint32) annex.AttachedProgram {
	name := h.programs[version]
	all := h.runs[version].all()
	program := annex.AttachedProgram{
		Name:      name,
		Hook:      strings.TrimPrefix(s.spec.Programs[name].SectionName, "?"),
		ProgramID: idOf(name),
		Runs:      all.Runs,
		Decides:   attach.Decides(h.Like),
		Denied:    all.Denied,
		Skipped:   h.Skipped(),
	}
	for _, target := range s.tailCallsOf(name) {
		program.TailCallIDs = append(program.TailCallIDs, idOf(target))
	}
	return program
}
