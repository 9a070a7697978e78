// Package offcpu times the stays of threads off the CPU, by stack, from the scheduler's raw tracepoints.
//
// Every nanosecond is handed over once. A long wait comes when it ends, less any part that Open has given before.
// Short waits are summed in the kernel, by thread and stack, for an epoch. Two epochs take turns, so that
// user space empties the sums only of the one that the kernel has left.
package offcpu

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/loader"
	"hotbee/internal/capture/procfs"
)

//go:embed offcpu.bpf.o
var object []byte

// Options say whose waits are timed, and how. IDs are those of this process's PID namespace.
type Options struct {
	AllTasks bool
	Tids     []int // threads that exist
	Command  int   // a held process, which counts from its exec
	// Inherit adds the threads and processes that those start, and all threads of a process whose leader is named.
	Inherit bool
	// CopyBytes of the user's stack are copied, in place of following its frame pointers.
	CopyBytes uint32
	Cgroups   bool
	// LongWait is the nanoseconds from which a wait is not summed with others.
	LongWait uint64
	// RingBytes makes the ring larger than usual, if it is more.
	RingBytes int
}

// Tracer is the loaded hooks. All of it is held by descriptors, and so ends with this process.
type Tracer struct {
	options Options
	machine *machine
	loaded  *ebpf.Collection
	hooks   []io.Closer
	ring    *ringbuf.Reader
	record  ringbuf.Record

	epoch uint32
	// firsts has the wait that opened each sum, for even and for odd epochs.
	firsts [2]map[uint64]Wait
	// found has the stacks of the threads that have waited since before the start.
	found map[int32]Stack
	// givenUntil says how much Open has handed over of the stays that were open then.
	givenUntil map[stay]uint64
	stoppedAt  uint64
	losses     Losses
}

// Load attaches the hooks, which follow the target's threads and time nothing until Start.
func Load(options Options) (*Tracer, error) {
	t := &Tracer{
		options: options, machine: machines[runtime.GOARCH],
		firsts: [2]map[uint64]Wait{{}, {}}, found: map[int32]Stack{}, givenUntil: map[stay]uint64{},
	}
	if t.machine == nil {
		return nil, fmt.Errorf("waits can be timed on x86-64 and arm64, not on %s", runtime.GOARCH)
	}
	if err := t.load(); err != nil {
		t.Close()
		return nil, host.Explain(err, host.LoadTracingBPF)
	}
	return t, nil
}

func (t *Tracer) load() error {
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(object))
	if err != nil {
		return err
	}
	t.sizeMaps(spec)
	if err := t.setConstants(spec); err != nil {
		return err
	}
	t.loaded, err = loader.Loader{Subject: "the hooks that time waits", Needs: host.LoadTracingBPF}.Collection(spec)
	if err != nil {
		if _, btfErr := btf.LoadKernelSpec(); errors.Is(btfErr, ebpf.ErrNotSupported) {
			return errors.New("waits cannot be timed on a kernel that was built without CONFIG_DEBUG_INFO_BTF")
		}
		return err
	}
	for _, tid := range t.options.Tids {
		if err := t.loaded.Maps["targets"].Put(uint32(tid), uint8(1)); err != nil {
			return err
		}
	}
	t.ring, err = ringbuf.NewReader(t.loaded.Maps["waits"])
	if err != nil {
		return err
	}
	// Exits are hooked first, so that no entry outlives its task.
	for _, moment := range []string{"exited", "born", "execed", "woken", "switch"} {
		name := "hotbee_waits_" + moment
		options := link.RawTracepointOptions{Name: spec.Programs[name].AttachTo, Program: t.loaded.Programs[name]}
		hook, err := link.AttachRawTracepoint(options)
		if err != nil {
			return fmt.Errorf("cannot hook %s: %w", options.Name, err)
		}
		t.hooks = append(t.hooks, hook)
	}
	return nil
}

// sizeMaps allocates everything now, since the hooks run under the scheduler's locks.
func (t *Tracer) sizeMaps(spec *ebpf.CollectionSpec) {
	const (
		spareBytes   = 32 << 20
		spareThreads = 8192
		frameRing    = 4 << 20
		copyRing     = 16 << 20
		largestRing  = 1 << 30
	)
	size := entrySize(t.options.CopyBytes)
	present := len(t.options.Tids)
	if t.options.AllTasks {
		present = procfs.CountThreads()
	}
	spec.Maps["threads"].MaxEntries = uint32(present + min(spareThreads, spareBytes/size))
	spec.Maps["threads"].ValueSize = uint32(size)
	spec.Maps["spare"].ValueSize = uint32(size)
	spec.Maps["targets"].MaxEntries = uint32(max(len(t.options.Tids), 1))
	ring := frameRing
	if t.options.CopyBytes > 0 {
		ring = copyRing
	}
	for ring < min(t.options.RingBytes, largestRing) {
		ring *= 2
	}
	spec.Maps["waits"].MaxEntries = uint32(ring)
}

func (t *Tracer) setConstants(spec *ebpf.CollectionSpec) error {
	_, namespace, _ := procfs.NestedPidNamespace()
	err := errors.Join(
		spec.Variables["long_wait"].Set(t.options.LongWait),
		spec.Variables["crowded_long_wait"].Set(t.longestSummed()),
		spec.Variables["wake_at"].Set(uint64(spec.Maps["waits"].MaxEntries/8)),
		spec.Variables["crowded_at"].Set(uint64(spec.Maps["waits"].MaxEntries/4)),
	)
	for name, value := range map[string]uint32{
		"all_tasks":     flag(t.options.AllTasks),
		"inherit":       flag(t.options.Inherit),
		"command_pid":   uint32(t.options.Command),
		"wants_cgroups": flag(t.options.Cgroups),
		"copy_bytes":    t.options.CopyBytes,
		"ip_index":      uint32(t.machine.ip),
		"sp_index":      uint32(t.machine.sp),
		"pidns_inode":   uint32(namespace),
	} {
		err = errors.Join(err, spec.Variables[name].Set(value))
	}
	return err
}

// longestSummed stands in for LongWait while the ring is crowded.
func (t *Tracer) longestSummed() uint64 { return max(t.options.LongWait, uint64(900*time.Millisecond)) }

func flag(on bool) uint32 {
	if on {
		return 1
	}
	return 0
}

// FD is readable when Ended should be called soon.
func (t *Tracer) FD() int { return t.loaded.Maps["waits"].FD() }

// Close detaches the hooks side by side, since each may wait for the kernel's grace periods.
func (t *Tracer) Close() {
	var closing sync.WaitGroup
	for _, hook := range t.hooks {
		closing.Go(func() { hook.Close() })
	}
	closing.Wait()
	if t.ring != nil {
		t.ring.Close()
	}
	if t.loaded != nil {
		t.loaded.Close()
	}
}
