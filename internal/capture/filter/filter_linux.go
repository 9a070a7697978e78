// Package filter runs BPF programs that decide which events to keep.
//
// On a sampling event, a program's verdict concerns that event alone, so it is simply attached.
// On a tracepoint the verdict is global: 0 would hide the hit from every other tracer.
// So a wrapper calls the user's program, always returns 1, and writes the kept hits itself
// through a bpf-output event. Such events cannot be inherited, so the wrapper also picks out
// the target's tasks. Probes take the same way: one probe then serves all CPUs and tasks.
package filter

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"hotbee/internal/compile/object"
	"hotbee/internal/format/tracefmt"
)

// Filter is an event with the tests that it must pass. With no test, every hit is kept.
type Filter struct {
	Event string // its name

	// Format is that of a tracepoint, or from ProbeFormat. It is nil for a sampling event.
	Format *tracefmt.Format
	Probe  *Probe

	Expressions []string
	Object      *object.Object // nil without a program
	Program     *ebpf.ProgramSpec

	// Period, if above 1, makes only every Nth kept hit on each CPU a sample.
	Period uint64

	counters, outputs, record *ebpf.Map
	loaded                    *ebpf.Program
	attachments               []*attachment
}

// IsHook reports whether the filter sits on a tracepoint or probe. It then needs no event to count,
// and to record it needs a bpf-output event on each CPU.
func (f *Filter) IsHook() bool { return f.Format != nil }

// HasTest reports whether anything can drop a hit.
func (f *Filter) HasTest() bool { return f.Program != nil || len(f.Expressions) > 0 }

// Prepare connects a perf event before it is enabled: a sampling event to be filtered, or a hook's output on a CPU.
func (f *Filter) Prepare(fd, cpu int) error {
	var err error
	if f.IsHook() {
		err = f.outputs.Put(uint32(cpu), uint32(fd))
	} else {
		err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, f.loaded.FD())
	}
	if err != nil {
		return fmt.Errorf("cannot attach the filter to %s: %w", f.Event, err)
	}
	return nil
}

// Counts are a filter's totals so far.
type Counts struct {
	Seen, Kept uint64
	// Missed hits, by any task, were skipped because a BPF program was already running on the CPU.
	// Kernels before 6.7 do not count them, and none does for sampling events.
	Missed uint64
	// Unreadable counts the arguments of samples whose memory was not paged in, or not there at all.
	Unreadable uint64
}

// counters is the value of a filter's per-CPU map.
type counters struct{ Seen, Kept, Unreadable, Crowded uint64 }

const (
	seenOffset       = 0
	keptOffset       = 8
	unreadableOffset = 16
	// crowdedOffset counts the kept hits that found no free record.
	crowdedOffset = 24
	countersSize  = 32
)

// KeptByCPU lets other BPF programs read how many hits the filter has kept on their CPU: the number
// lies at an offset in the only value of a per-CPU array, which the Set owns.
func (f *Filter) KeptByCPU() (array *ebpf.Map, offset uint32) { return f.counters, keptOffset }

// Counts may be called at any time between Load and Close.
func (f *Filter) Counts() (Counts, error) {
	var perCPU []counters
	if err := f.counters.Lookup(uint32(0), &perCPU); err != nil {
		return Counts{}, fmt.Errorf("cannot read the counts of %s: %w", f.Event, err)
	}
	var total Counts
	for _, one := range perCPU {
		total.Seen = total.Seen + one.Seen
		total.Kept = total.Kept + one.Kept
		total.Unreadable += one.Unreadable
		total.Missed += one.Crowded
	}
	if stats, err := f.loaded.Stats(); err == nil {
		total.Missed += stats.RecursionMisses
	}
	for _, a := range f.attachments {
		total.Missed += a.missedKprobes()
	}
	return total, nil
}

// identifier makes a name that C and BTF accept.
func identifier(name string) string {
	const longest = 100
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' {
			return r
		}
		return '_'
	}, name[:min(len(name), longest)])
}

// closeAll closes side by side, since each detach waits for the kernel's grace periods.
func closeAll(closers []io.Closer) error {
	results := make(chan error)
	for _, closer := range closers {
		go func() { results <- closer.Close() }()
	}
	var err error
	for range closers {
		err = errors.Join(err, <-results)
	}
	return err
}
