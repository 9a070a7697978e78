package attach

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/loader"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// Options say for whom the programs run, and how.
type Options struct {
	// Pid is a workload that is held before its exec. The programs act for it and all that it starts.
	Pid int
	// EveryTask has them act for the whole host.
	EveryTask bool
	Catalog   *event.Catalog
	// Versions and Loads are the dimensions of each hook's Loads.
	Versions, Loads int
	// Untimed has every version run on every hit, in place of turns. The last one's result counts.
	Untimed bool
}

// Set is attached hooks. All of it ends with this process.
type Set struct {
	Options
	tasks     *filter.Set
	turn      shared
	cgroup    *cgroup
	taskClock descriptor
	links     []io.Closer
	objects   []io.Closer
}

// SampleRate is how often a perf_event program runs, in each second of CPU time.
const SampleRate = 999

// Attach returns with the hooks on.
func Attach(hooks []*Hook, options Options) (*Set, error) {
	s := &Set{Options: options}
	if err := s.start(hooks); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Set) start(hooks []*Hook) (err error) {
	target := filter.Target{AllTasks: s.EveryTask, Pids: []int{s.Pid}, Tids: []int{s.Pid}, Inherit: true, FromExec: true}
	s.tasks, err = filter.Follow(filter.Options{Target: target, Catalog: s.Catalog})
	if err != nil {
		return err
	}
	s.turn, err = s.newShared("hotbee_turn", 8, 1)
	if err != nil {
		return err
	}
	if err := s.Give(Turn{}); err != nil {
		return err
	}
	for _, h := range hooks {
		err := s.load(h)
		if err == nil {
			err = s.attach(h, h.dispatcher)
		}
		if err != nil {
			return fmt.Errorf("cannot attach %s to %s: %w", h.Like.Name, h.Like.SectionName, err)
		}
	}
	if !s.Untimed {
		err = s.openTaskClock()
	}
	return cmp.Or(err, s.tasks.Switch(true))
}

var ownLoader = loader.Loader{Subject: "hotbee's dispatcher", Needs: host.LoadTracingBPF}

func (s *Set) newMap(spec *ebpf.MapSpec) (*ebpf.Map, error) {
	created, err := ownLoader.Map(spec)
	if err == nil {
		s.objects = append(s.objects, created)
	}
	return created, err
}

func (s *Set) newProgram(h *Hook, name string, instructions asm.Instructions) (*ebpf.Program, error) {
	program, err := ownLoader.Program(&ebpf.ProgramSpec{
		Name:         name,
		Type:         h.Like.Type,
		AttachType:   h.Like.AttachType,
		AttachTo:     h.Like.AttachTo,
		License:      loader.License,
		Instructions: instructions,
	})
	if err == nil {
		s.objects = append(s.objects, program)
	}
	return program, err
}

func (s *Set) makeMaps(h *Hook) error {
	slots := s.slotOf(Turn{Load: s.Loads})
	h.taken = map[uint32]Tally{}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return err
	}
	spec := ebpf.MapSpec{Name: "hotbee_versions", Type: ebpf.ProgramArray, KeySize: 4, ValueSize: 4, MaxEntries: slots}
	h.programs, err = s.newMap(&spec)
	if err != nil {
		return err
	}
	h.tallies, err = s.newShared("hotbee_runs", tallySpace, slots*uint32(cpus))
	if err != nil {
		return err
	}
	h.settings, err = s.newShared("hotbee_settings", unsafe.Sizeof(settings{}), 1)
	if err != nil {
		return err
	}
	value := settings{Neutral: int64(h.neutral()), EmptySlot: emptySlot}
	return h.settings.Put(uint32(0), value)
}

func (s *Set) load(h *Hook) error {
	if err := s.makeMaps(h); err != nil {
		return err
	}
	instructions, err := s.dispatcher(h)
	if err != nil {
		return err
	}
	h.dispatcher, err = s.newProgram(h, "hotbee_dispatch", instructions)
	if err != nil {
		return err
	}
	for slot := range uint32(firstVersionSlot) {
		empty, err := s.newProgram(h, "hotbee_empty", asm.Instructions{asm.Mov.Imm(asm.R0, h.neutral()), asm.Return()})
		if err != nil {
			return err
		}
		h.empties = append(h.empties, empty)
		if err := h.programs.Put(slot, empty); err != nil {
			return err
		}
	}
	for version, loads := range h.Loads {
		for load, program := range loads[:min(len(loads), s.Loads)] {
			if err := h.programs.Put(s.slotOf(Turn{version, load}), program); err != nil {
				return fmt.Errorf("the kernel does not let it be tail-called, as with bpf_override_return: %w", err)
			}
		}
	}
	return nil
}

func (s *Set) attach(h *Hook, program *ebpf.Program) error {
	var attached link.Link
	var err error
	switch like := h.Like; like.Type {
	case ebpf.TracePoint, ebpf.Kprobe:
		return s.attachToPlaces(h, program)
	case ebpf.PerfEvent:
		return s.attachToTimer(program)
	case ebpf.RawTracepoint:
		attached, err = link.AttachRawTracepoint(link.RawTracepointOptions{Name: like.AttachTo, Program: program})
		if errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("the kernel has no tracepoint %s", like.AttachTo)
		}
	case ebpf.Tracing:
		attached, err = link.AttachTracing(link.TracingOptions{Program: program, AttachType: like.AttachType})
	case ebpf.LSM:
		attached, err = link.AttachLSM(link.LSMOptions{Program: program})
	default:
		attached, err = s.attachToCgroup(like.AttachType, program)
	}
	if err != nil {
		return host.Explain(err, host.LoadTracingBPF)
	}
	s.links = append(s.links, attached)
	return nil
}

func (s *Set) attachToPlaces(h *Hook, program *ebpf.Program) error {
	for _, place := range h.Places {
		if err := s.tasks.Attach(*place, program); err != nil {
			return err
		}
	}
	return nil
}

type descriptor int

func (d descriptor) Close() error { return unix.Close(int(d)) }

func (s *Set) attachToTimer(program *ebpf.Program) (err error) {
	attr := perfdata.Attr{Type: perfdata.PMUSoftware, Config: unix.PERF_COUNT_SW_CPU_CLOCK, SamplePeriod: SampleRate}
	attr.Flags = perfdata.FlagFreq | perfdata.FlagDisabled
	pid := perfevent.Any
	cpus := []int{perfevent.Any}
	if s.EveryTask {
		cpus, err = host.OnlineCPUs()
	} else {
		pid = s.Pid
		attr.Flags |= perfdata.FlagInherit
	}
	if err != nil {
		return err
	}
	for _, cpu := range cpus {
		fd, err := perfevent.Open(&attr, pid, cpu, perfevent.Any)
		if err != nil {
			return fmt.Errorf("cannot open cpu-clock: %w", err)
		}
		s.links = append(s.links, descriptor(fd))
		if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program.FD()); err != nil {
			return err
		}
		if err := perfevent.Enable(fd); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) attachToCgroup(kind ebpf.AttachType, program *ebpf.Program) (_ link.Link, err error) {
	if s.cgroup == nil {
		s.cgroup, err = openCgroup(s.Pid, s.EveryTask)
		if err != nil {
			return nil, err
		}
	}
	// cilium/ebpf's own way falls back to an attachment that would outlive this process.
	return link.AttachRawLink(link.RawLinkOptions{Target: int(s.cgroup.folder.Fd()), Program: program, Attach: kind})
}

// Detach ends all runs. Their tallies can still be taken.
func (s *Set) Detach() {
	// Each waits for the kernel's grace periods. What fails to close here goes with the process.
	var all sync.WaitGroup
	if tasks := s.tasks; tasks != nil {
		_ = tasks.Switch(false)
		all.Go(func() { _ = tasks.Close() })
	}
	for _, attached := range s.links {
		all.Go(func() { _ = attached.Close() })
	}
	all.Wait()
	s.tasks = nil
	s.links = nil
}

// Close detaches and unloads everything.
func (s *Set) Close() {
	s.Detach()
	for _, object := range slices.Backward(s.objects) {
		_ = object.Close()
	}
	s.objects = nil
	if s.cgroup != nil {
		s.cgroup.close()
		s.cgroup = nil
	}
}

// ChecksContext reports whether the kernel learns only on attaching how much context a program may read.
func ChecksContext(program *ebpf.ProgramSpec) bool {
	return program.Type == ebpf.TracePoint || program.Type == ebpf.RawTracepoint
}

// CheckContext has the kernel make the check that a tail call goes without. It attaches a copy of the hook's program
// for a moment, which must be one that does nothing when it runs.
func CheckContext(h *Hook, dormant *ebpf.Program, catalog *event.Catalog) error {
	s := &Set{}
	var err error
	s.tasks, err = filter.Follow(filter.Options{Target: filter.Target{AllTasks: true}, Catalog: catalog})
	if err != nil {
		return err
	}
	defer s.Close()
	err = s.attach(h, dormant)
	if h.Like.Type == ebpf.RawTracepoint && errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("it reads more arguments than %s has", h.Like.AttachTo)
	}
	return err
}
