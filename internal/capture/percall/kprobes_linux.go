package percall

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

// Targets says whose calls of kernel functions count.
type Targets struct {
	// Pids are processes. Without any, every task counts.
	Pids []int
	// AfterExec waits for their next exec, and Children adds the processes that they start.
	AfterExec, Children bool
}

// KernelProbe is the pair of hooks on a kernel function.
type KernelProbe struct {
	// IsKprobe says that the kernel has no fentry for the function.
	IsKprobe bool

	function int
	index    uint32
}

// The slots of the costs of kprobes. Those of the stubs are free where kernel functions are measured.
const (
	costOfKprobe    = uint32(stubJump)
	costOfKretprobe = uint32(stubStepped)
)

func (p KernelProbe) site() siteValue {
	site := siteValue{Func: int32(p.function), Roles: Entry, CostInside: costOfFentry, CostAfter: costOfExit}
	if p.IsKprobe {
		site.CostInside, site.CostAfter = costOfKprobe, costOfKretprobe
	}
	return site
}

// ProbeKernel puts fentry and fexit on a kernel function, or else kprobes. They count after StartKernel.
func (m *Meter) ProbeKernel(name string, function int) (KernelProbe, error) {
	if name == "bpf_get_smp_processor_id" || name == "bpf_get_current_task" {
		return KernelProbe{}, fmt.Errorf("%s cannot be measured, since the probes need it to tell their own calls", name)
	}
	probe := KernelProbe{function: function, index: m.newSite()}
	var links []io.Closer
	fentryErr := CheckKernel(true)
	if fentryErr == nil {
		links, fentryErr = m.attachTrampolines(nil, name, probe.index)
	}
	if fentryErr != nil {
		probe.IsKprobe = true
		var err error
		links, err = m.attachKprobes(name, probe.index)
		if err != nil {
			return probe, fmt.Errorf("cannot probe %s, with fentry (%w) or with a kprobe (%w)", name, fentryErr, err)
		}
	}
	m.hooks = append(m.hooks, links...)
	return probe, nil
}

// kprobePMU makes kprobes that end with their descriptor. The library's other way would outlive a killed process.
const kprobePMU = "/sys/bus/event_source/devices/kprobe"

func (m *Meter) attachKprobes(name string, index uint32) (_ []io.Closer, err error) {
	if _, err := os.Stat(kprobePMU); err != nil {
		return nil, errors.New("this kernel has none")
	}
	if m.probes.kprobeProgram == nil {
		m.probes.kprobeProgram, err = m.load("hotbee_kprobe", nil)
		if err != nil {
			return nil, err
		}
	}
	const returnProbe = 1 << 31
	// With the exit first, every call that is seen to start is seen to end.
	exit, err := link.Kretprobe(name, m.probes.kprobeProgram, &link.KprobeOptions{Cookie: uint64(index) | returnProbe})
	if err != nil {
		return nil, explainKprobe(err)
	}
	entry, err := link.Kprobe(name, m.probes.kprobeProgram, &link.KprobeOptions{Cookie: uint64(index)})
	if err != nil {
		m.release([]io.Closer{exit})
		return nil, explainKprobe(err)
	}
	return []io.Closer{exit, entry}, nil
}

func explainKprobe(err error) error {
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.EINVAL) {
		return errors.New("the kernel allows none there")
	}
	return host.Explain(err, host.LoadTracingBPF)
}

// CalibrateKernel measures what the kinds of these probes cost. It must precede StartKernel.
// After ErrUncalibrated, the Meter works but does not subtract all of that.
func (m *Meter) CalibrateKernel(probes []KernelProbe) error {
	self := uint32(os.Getpid())
	if err := m.maps.Maps["targets"].Put(self, uint32(1)); err != nil {
		return err
	}
	defer func() { _ = m.maps.Maps["targets"].Delete(self) }() // it was put there just now
	kinds := map[bool]bool{}
	for _, probe := range probes {
		kinds[probe.IsKprobe] = true
	}
	var err error
	if kinds[false] {
		err = m.CalibratePrograms()
	}
	if kinds[true] && err == nil {
		err = m.calibrateKprobes()
	}
	if err != nil && !errors.Is(err, ErrUncalibrated) {
		return fmt.Errorf("%w: %w", ErrUncalibrated, err)
	}
	return err
}

// calibrateKprobes takes getpid and the one function that it calls, since a kprobe fits only the kernel's own code.
// The few instructions of that function so pass for the probes' cost.
func (m *Meter) calibrateKprobes() error {
	outerName := "__x64_sys_getpid"
	if runtime.GOARCH == "arm64" {
		outerName = "__arm64_sys_getpid"
	}
	inner := m.config.Funcs + 2
	outer := m.config.Funcs + 3
	for function, name := range map[int]string{inner: "__task_pid_nr_ns", outer: outerName} {
		probe := KernelProbe{IsKprobe: true, function: function, index: m.newSite()}
		links, err := m.attachKprobes(name, probe.index)
		if err != nil {
			return err
		}
		defer m.release(links)
		if err := m.maps.Maps["sites"].Put(probe.index, probe.site()); err != nil {
			return err
		}
		// The links go some time later.
		defer func() { _ = m.maps.Maps["sites"].Put(probe.index, siteValue{}) }()
	}
	medians, err := m.medians(func() error {
		for range 200 {
			unix.Getpid()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.setPairCosts(costOfKprobe, costOfKretprobe, medians[inner], medians[outer])
}

// StartKernel has the probes count the calls of the targets, while the Meter is enabled.
func (m *Meter) StartKernel(probes []KernelProbe) error {
	targets := m.config.Kernel
	counts := uint32(1)
	var hooks []string
	if targets.AfterExec {
		counts = 0
		hooks = append(hooks, "hotbee_begin")
	}
	if targets.Children && len(targets.Pids) > 0 {
		hooks = append(hooks, "hotbee_adopt")
	}
	var failures []error
	for _, hook := range hooks {
		failures = append(failures, m.hook(hook))
	}
	for _, pid := range targets.Pids {
		failures = append(failures, m.maps.Maps["targets"].Put(uint32(pid), counts))
	}
	for _, probe := range probes {
		failures = append(failures, m.maps.Maps["sites"].Put(probe.index, probe.site()))
	}
	return errors.Join(failures...)
}

// KernelBias is what a probe adds to one call. It is taken out of every count.
func (m *Meter) KernelBias(probe KernelProbe) Counts { return m.costs.values[probe.site().CostInside] }

// KernelSlowdown is the time in nanoseconds by which a probe delays one call.
func (m *Meter) KernelSlowdown(probe KernelProbe) int64 {
	site := probe.site()
	return max(m.costs.values[site.CostInside][0]+m.costs.values[site.CostAfter][0], 0)
}

func (m *Meter) closeKprobeProgram() {
	if program := m.probes.kprobeProgram; program != nil {
		program.Close()
	}
}
