package filter

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
)

// attachment is a program on a perf event that is never enabled: the event only makes the kernel call the program.
// A probe made this way has no entry in tracefs, and ends with its descriptor.
type attachment struct {
	fd   int
	link *link.RawLink // nil before Linux 5.15
}

func (a *attachment) Close() (err error) {
	if a.link != nil {
		err = a.link.Close()
	}
	return errors.Join(err, unix.Close(a.fd))
}

// missedKprobes counts the hits inside another kprobe's handler, and the returns for which the kernel had no room.
func (a *attachment) missedKprobes() uint64 {
	if a.link == nil {
		return 0
	}
	info, err := a.link.Info()
	if err != nil || info.PerfEvent() == nil || info.PerfEvent().Kprobe() == nil {
		return 0
	}
	return info.PerfEvent().Kprobe().Missed
}

func (s *Set) attachTo(fd int, program *ebpf.Program) (*attachment, error) {
	a := &attachment{fd: fd}
	s.hooks = append(s.hooks, a)
	options := link.RawLinkOptions{Target: fd, Program: program, Attach: ebpf.AttachPerfEvent}
	var err error
	a.link, err = link.AttachRawLink(options)
	if err != nil {
		err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program.FD())
	}
	return a, err
}

func (s *Set) attach(f *Filter) (err error) {
	switch {
	case !f.IsHook():
		return nil
	case f.Probe == nil:
		_, err = s.attachTracepoint(f.Format, f.loaded)
		return err
	case f.Probe.User:
		err = s.attachUprobes(f)
	default:
		err = s.attachProbe(f, "kprobe", f.Probe.Function, f.Probe.Offsets[0], perfevent.Any)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Event, host.Explain(explainProbe(f.Probe, err), host.CreateProbe))
	}
	return nil
}

func (s *Set) attachTracepoint(format *tracefmt.Format, program *ebpf.Program) (*attachment, error) {
	attr := perfdata.Attr{Type: perfdata.PMUTracepoint, Config: format.ID, Flags: perfdata.FlagDisabled}
	fd, err := perfevent.Open(&attr, unix.Getpid(), perfevent.Any, perfevent.Any)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", format.FullName(), err)
	}
	a, err := s.attachTo(fd, program)
	if errors.Is(err, unix.EACCES) {
		const text = "the program reads beyond the %d bytes of %s; check the type of its context"
		return nil, fmt.Errorf(text, fixedSize(format), format.FullName())
	} else if err != nil {
		return nil, fmt.Errorf("cannot attach a program to %s: %w", format.FullName(), err)
	}
	return a, nil
}

func (s *Set) attachUprobes(f *Filter) error {
	pids := s.Target.Pids
	if s.Target.probesEveryProcess() {
		pids = []int{perfevent.Any}
	}
	for _, pid := range pids {
		if s.usesUprobeLinks(f.Probe) {
			if err := s.linkUprobes(f, pid); err != nil {
				return err
			}
			continue
		}
		if err := s.attachToSites(f, cmp.Or(s.StandIns[pid], pid)); err != nil {
			return err
		}
		for _, offset := range f.Probe.Offsets {
			if err := s.attachProbe(f, "uprobe", f.Probe.Path, offset, cmp.Or(s.StandIns[pid], pid)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Set) linkUprobes(f *Filter, pid int) error {
	file, err := link.OpenExecutable(f.Probe.Path)
	if err != nil {
		return err
	}
	create := file.UprobeMulti
	if f.Probe.Return {
		create = file.UretprobeMulti
	}
	options := f.Probe.multiOptions()
	options.PID = uint32(max(pid, 0))
	attached, err := create(nil, f.loaded, &options)
	if err == nil {
		s.hooks = append(s.hooks, attached)
	}
	return err
}

// attachProbe creates a probe in a kernel function or a file.
func (s *Set) attachProbe(f *Filter, kind, place string, offset uint64, pid int) error {
	pmu := s.Catalog.PMU(kind)
	if pmu == nil {
		return fmt.Errorf("this kernel was built without %ss; use a tracepoint", kind)
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	name := append([]byte(place), 0)
	pins.Pin(&name[0])
	attr := perfdata.Attr{
		Type:    pmu.Type,
		Config1: uint64(uintptr(unsafe.Pointer(&name[0]))),
		Config2: offset,
		Flags:   perfdata.FlagDisabled,
	}
	if f.Probe.Return {
		if err := pmu.Set(&attr, "retprobe", 1); err != nil {
			return err
		}
	}
	cpu := perfevent.Any
	if pid == perfevent.Any {
		// The event needs a CPU, but its program runs on all.
		online, err := host.OnlineCPUs()
		if err != nil {
			return err
		}
		cpu = online[0]
	}
	fd, err := perfevent.Open(&attr, pid, cpu, perfevent.Any)
	if err != nil {
		return err
	}
	a, err := s.attachTo(fd, f.loaded)
	if !f.Probe.User {
		f.attachments = append(f.attachments, a)
	}
	return err
}

func explainProbe(p *Probe, err error) error {
	const notSupported = unix.Errno(524) // the kernel's internal ENOTSUPP
	switch {
	case !p.User && errors.Is(err, unix.ENOENT):
		const otherwise = "; it may be inlined, or in a module that is not loaded"
		hint := cmp.Or(spelling.Hint(p.Function, KernelFunctionNames()), otherwise)
		return fmt.Errorf("the kernel has no function %s%s", p.Function, hint)
	case errors.Is(err, unix.EADDRNOTAVAIL):
		return fmt.Errorf("the kernel has several functions named %s", p.Function)
	case errors.Is(err, unix.EILSEQ):
		return errors.New("that offset is inside an instruction")
	case !p.User && errors.Is(err, unix.EINVAL):
		return errors.New("the kernel allows no probe there")
	case errors.Is(err, unix.EINVAL):
		return errors.New("the kernel refuses the place, as it does where a USDT probe with a semaphore and " +
			"a plain probe meet on one instruction; use only one of them there")
	case errors.Is(err, notSupported) || errors.Is(err, unix.EOPNOTSUPP):
		return errors.New("the kernel cannot probe the instruction there; try another offset")
	}
	return err
}

// KernelFunctionNames needs no privileges, since it takes no addresses. It gives none if the list cannot be read.
func KernelFunctionNames() (names []string) {
	text, _ := os.ReadFile("/proc/kallsyms")
	for line := range strings.Lines(string(text)) {
		columns := strings.Fields(line)
		if len(columns) < 3 || !strings.ContainsAny(columns[1], "tTwW") || slices.Contains(columns, "[bpf]") {
			continue
		}
		// The padding before a function has a symbol too.
		if !strings.HasPrefix(columns[2], "__pfx_") && !strings.HasPrefix(columns[2], "__cfi_") {
			names = append(names, columns[2])
		}
	}
	return names
}
