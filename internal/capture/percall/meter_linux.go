package percall

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/loader"
	"hotbee/internal/capture/procfs"
)

var (
	//go:embed percall_amd64.bpf.o
	objectAMD64 []byte
	//go:embed percall_arm64.bpf.o
	objectARM64 []byte
)

const (
	maxCounters = 1 + MaxEvents
	// MaxOpenCalls bounds the calls that are under way at one time, over all threads.
	MaxOpenCalls = 1 << 14
	maxThreads   = 1 << 15
	maxSites     = 1 << 16
)

// Event is a counter that runs freely on whole CPUs.
type Event struct {
	FDs          map[int]int // by CPU
	MayMultiplex bool
	// IsClock marks task-clock and cpu-clock, which follow from the time of each switch and need no reading.
	IsClock bool
	// Array, if set, is a per-CPU array in whose first value a BPF program keeps the count, at Offset.
	Array  *ebpf.Map
	Offset uint32
}

// Config describes a Meter.
type Config struct {
	Events    []Event
	Funcs     int // the functions are numbered from 0 up to this
	PerThread bool
	Programs  bool // the functions are those of BPF programs
	// Kernel is set if they are the kernel's.
	Kernel *Targets
}

// Meter is the loaded maps and hooks. All of it is held by descriptors, and so ends with this process.
type Meter struct {
	config Config
	spec   *ebpf.CollectionSpec
	maps   *ebpf.Collection
	hooks  []io.Closer
	// CanScale says that the kernel tells BPF for how long an event was multiplexed out.
	CanScale bool

	kernelTypes *btf.Cache

	costs  costTable
	probes prober
	// closing has the links that are being closed, each of which waits for the kernel's grace periods.
	closing sync.WaitGroup
}

// New loads a Meter, which measures nothing yet.
func New(config Config) (*Meter, error) {
	object := map[string][]byte{"amd64": objectAMD64, "arm64": objectARM64}[runtime.GOARCH]
	switch {
	case object == nil:
		return nil, errors.New("calls can be measured on x86-64 and arm64 only")
	case len(config.Events) > MaxEvents:
		return nil, fmt.Errorf("at most %d events can be counted per call, not %d", MaxEvents, len(config.Events))
	}
	if err := CheckKernel(config.Programs); err != nil {
		return nil, err
	}
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	m := &Meter{config: config, spec: spec, kernelTypes: btf.NewCache()}
	m.probes.processes = map[int]*probedProcess{}
	m.CanScale = slices.ContainsFunc(config.Events, func(e Event) bool { return e.MayMultiplex }) && canReadValue()
	for _, step := range []func() error{m.setConstants, m.createMaps, m.hookScheduler} {
		if err := step(); err != nil {
			m.Close()
			return nil, err
		}
	}
	return m, nil
}

func (m *Meter) counters() int { return 1 + len(m.config.Events) }

func (m *Meter) setConstants() error {
	var failures []error
	switches := map[string]bool{
		"can_scale": m.CanScale, "per_thread": m.config.PerThread, "can_recurse": !m.config.Programs,
	}
	if targets := m.config.Kernel; targets != nil {
		switches["in_kernel"] = true
		switches["every_task"] = len(targets.Pids) == 0
		switches["follows_forks"] = targets.Children
	}
	for name, on := range switches {
		if on {
			failures = append(failures, m.spec.Variables[name].Set(uint32(1)))
		}
	}
	failures = append(failures, m.spec.Variables["counters"].Set(uint32(m.counters())))
	var clocks, arrays uint32
	var offsets [maxCounters]uint32
	for i, e := range m.config.Events {
		if e.IsClock {
			clocks |= 1 << (1 + i)
		} else if e.Array != nil {
			arrays = arrays | 1<<(1+i)
			offsets[1+i] = e.Offset
		}
	}
	failures = append(failures, m.spec.Variables["clock_events"].Set(clocks),
		m.spec.Variables["array_events"].Set(arrays), m.spec.Variables["array_offsets"].Set(offsets))
	if device, inode, nested := procfs.NestedPidNamespace(); nested {
		failures = append(failures, m.spec.Variables["pidns_dev"].Set(device))
		failures = append(failures, m.spec.Variables["pidns_ino"].Set(inode))
	}
	return errors.Join(failures...)
}

func (m *Meter) createMaps() error {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return err
	}
	const bucketsPerCount, lruReserve = 2048, 256
	funcs := m.config.Funcs + costKinds
	places := cpus
	histograms := 1
	if m.config.PerThread {
		places = maxThreads
		histograms = 64
	}
	flows := MaxOpenCalls + lruReserve*cpus
	sizes := map[string]int{
		"threads": maxThreads, "sites": maxSites, "frames": MaxOpenCalls, "processes": maxThreads,
		"goroutines": flows, "added": flows, "asked": flows,
		"totals":  min(funcs*places, 1<<18),
		"buckets": min((m.config.Funcs+1)*m.counters()*bucketsPerCount*histograms, 1<<20),
	}
	if m.config.Programs {
		sizes["goroutines"] = 1
		sizes["added"] = 1
		sizes["asked"] = 1
		sizes["processes"] = 1
	}
	if targets := m.config.Kernel; targets != nil {
		sizes["goroutines"] = 1
		sizes["asked"] = 1
		sizes["processes"] = 1
		sizes["targets"] = len(targets.Pids) + 1
		sizes["offspring"] = maxThreads
	}
	// Older kernels cannot allocate safely inside any function of their own.
	mayAllocate := m.config.Kernel == nil || host.Current().KernelAtLeast(6, 1)
	for name, size := range sizes {
		spec := m.spec.Maps[name]
		spec.MaxEntries = uint32(size)
		// Allocating inside a probe disturbs what it measures, so only large maps do.
		const entryOverhead, large = 64, 6 << 20
		if mayAllocate && spec.Type == ebpf.Hash && size*int(spec.KeySize+spec.ValueSize+entryOverhead) > large {
			spec.Flags |= unix.BPF_F_NO_PREALLOC
		}
	}
	onlyMaps := m.spec.Copy()
	onlyMaps.Programs = nil
	m.maps, err = loaderOf("the maps that count calls").Collection(onlyMaps)
	if err != nil {
		return err
	}
	for i, event := range m.config.Events {
		if event.Array != nil {
			name := fmt.Sprint("array", i+1)
			m.maps.Maps[name].Close()
			m.maps.Maps[name], err = event.Array.Clone()
			if err != nil {
				return err
			}
		}
		for cpu, fd := range event.FDs {
			if err := m.maps.Maps[fmt.Sprint("event", i+1)].Put(uint32(cpu), uint32(fd)); err != nil {
				return fmt.Errorf("BPF cannot read event %d on CPU %d: %w", i+1, cpu, err)
			}
		}
	}
	return nil
}

// load loads one program of the object, with the Meter's maps.
func (m *Meter) load(name string, adjust func(*ebpf.ProgramSpec)) (*ebpf.Program, error) {
	spec := m.spec.Programs[name].Copy()
	for i := range spec.Instructions {
		if insn := &spec.Instructions[i]; insn.IsLoadFromMap() {
			if err := insn.AssociateMap(m.maps.Maps[insn.Reference()]); err != nil {
				return nil, err
			}
		}
	}
	if adjust != nil {
		adjust(spec)
	}
	if m.config.Kernel != nil {
		return loaderOf(name).ProgramWithTypes(spec, m.kernelTypes)
	}
	return loaderOf(name).Program(spec)
}

func loaderOf(subject string) loader.Loader {
	return loader.Loader{Subject: subject, Needs: host.LoadTracingBPF}
}

func (m *Meter) hook(name string) error {
	program, err := m.load(name, nil)
	if err != nil {
		return err
	}
	defer program.Close()
	tracepoint := m.spec.Programs[name].AttachTo
	attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: program})
	if err != nil {
		return fmt.Errorf("cannot attach to the tracepoint %s: %w", tracepoint, host.Explain(err, host.LoadTracingBPF))
	}
	m.hooks = append(m.hooks, attached)
	return nil
}

func (m *Meter) hookScheduler() error {
	if err := m.hook("hotbee_free"); err != nil || len(m.config.Events) == 0 {
		return err
	}
	return m.hook("hotbee_switch")
}

// Enable starts or stops all measuring at one instant.
func (m *Meter) Enable(on bool) error {
	value := uint32(0)
	if on {
		value = 1
	}
	return m.maps.Variables["enabled"].Set(value)
}

// release closes links side by side and without waiting for them.
func (m *Meter) release(links []io.Closer) {
	const abreast = 16
	for chunk := range slices.Chunk(links, cmp.Or(len(links)/abreast, 1)) {
		m.closing.Go(func() {
			for _, l := range chunk {
				l.Close()
			}
		})
	}
}

// Close removes every probe.
func (m *Meter) Close() {
	m.closeProbes()
	m.closeKprobeProgram()
	m.release(m.hooks)
	m.hooks = nil
	m.closing.Wait()
	if m.maps != nil {
		m.maps.Close()
	}
}
