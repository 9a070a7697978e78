package filter

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	ebpffeatures "github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/compile/assembler"
	"hotbee/internal/compile/expression"
	"hotbee/internal/compile/object"
)

// license lets hotbee's own programs call the helpers that the kernel keeps for the GPL.
const license = "Dual MIT/GPL"

// Options say where and how filters run.
type Options struct {
	Target  Target
	Catalog *event.Catalog
	// Record makes hooks write samples. Otherwise they only count.
	Record bool
}

// Set is loaded filters. Hooks see nothing until Switch turns them on.
type Set struct {
	Options
	registers *assembler.Registers
	namespace *assembler.PidNamespace
	tasks     *taskSet
	hooks     []io.Closer // what is attached
	objects   []io.Closer
}

// Load checks, loads and attaches filters. Close removes them, as does the end of the process.
func Load(filters []*Filter, options Options) (*Set, error) {
	s := &Set{Options: options}
	if err := s.load(filters); err != nil {
		_ = s.Close()
		return nil, host.Explain(err, host.LoadTracingBPF)
	}
	return s, nil
}

func (s *Set) load(filters []*Filter) (err error) {
	if s.registers, err = assembler.RegistersOf(runtime.GOARCH, false); err != nil {
		return err
	}
	s.namespace = ownNamespace()
	// A mistake in an expression is told before any lack of privileges.
	tests := make([][]*expression.Compiled, len(filters))
	for i, f := range filters {
		if tests[i], err = s.compile(f, i); err != nil {
			return err
		}
	}
	_ = rlimit.RemoveMemlock() // only kernels before 5.11 need it, and without privileges the load says more
	if slices.ContainsFunc(filters, (*Filter).IsHook) {
		if s.tasks, err = s.follow(); err != nil {
			return err
		}
	}

	// The programs of a file are loaded together, so that they share its maps.
	bundles := map[*object.Object]*bundle{}
	var order []*bundle
	for i, f := range filters {
		if bundles[f.Object] == nil {
			bundles[f.Object] = newBundle(f.Object)
			order = append(order, bundles[f.Object])
		}
		if err := s.add(bundles[f.Object], f, tests[i]); err != nil {
			return err
		}
	}
	for _, b := range order {
		if err := s.loadBundle(b); err != nil {
			return err
		}
	}
	for _, f := range filters {
		if err := s.attach(f); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) compile(f *Filter, index int) (tests []*expression.Compiled, err error) {
	var scope *expression.Scope
	switch {
	case f.Probe != nil:
		scope = expression.ForProbe(f.Probe.Registers, f.Probe.Return, f.Probe.User)
	case f.IsHook():
		scope = expression.ForTracepoint(f.Format, s.registers)
	default:
		scope = expression.ForSamples(s.registers)
	}
	scope.Namespace, scope.KernelFunction = s.namespace, kernelFunction
	for i, source := range f.Expressions {
		test, err := expression.Compile(fmt.Sprintf("expression_%d_%d", index, i), source, scope)
		if err != nil {
			return nil, fmt.Errorf("--filter for %s, %w", f.Event, err)
		}
		tests = append(tests, test)
	}
	return tests, nil
}

var kernelSymbols = sync.OnceValues(procfs.KernelSymbols)

func kernelFunction(name string) (start, end uint64, found bool) {
	table, err := kernelSymbols()
	if err != nil {
		return 0, 0, false
	}
	if start, found = table.Address(name); !found {
		return 0, 0, false
	}
	symbol, found := table.Lookup(start)
	return start, start + max(symbol.Size, 1), found
}

// bundle is a file's maps with its wrapped programs, or those of the filters that have no file.
type bundle struct {
	object.Object
	filters map[string]*Filter // by their program's key in Spec
}

func newBundle(from *object.Object) *bundle {
	b := &bundle{Object: object.Object{Path: "--filter"}, filters: map[string]*Filter{}}
	spec := ebpf.CollectionSpec{}
	if from != nil {
		b.Path, spec = from.Path, *from.Spec
	}
	spec.Programs, spec.Maps = map[string]*ebpf.ProgramSpec{}, map[string]*ebpf.MapSpec{}
	if b.Spec = &spec; from != nil {
		maps.Copy(spec.Maps, from.Spec.Maps)
	}
	return b
}

func (s *Set) newMap(name string, kind ebpf.MapType, valueSize, entries int) (*ebpf.Map, error) {
	created, err := ebpf.NewMap(&ebpf.MapSpec{Name: name, Type: kind, KeySize: 4, ValueSize: uint32(valueSize), MaxEntries: uint32(entries)})
	if err != nil {
		return nil, fmt.Errorf("cannot create the filters' maps: %w", err)
	}
	s.objects = append(s.objects, created)
	return created, nil
}

// add gives a filter its maps, and the bundle its wrapped program.
func (s *Set) add(b *bundle, f *Filter, tests []*expression.Compiled) (err error) {
	if f.counters, err = s.newMap("hotbee_counts", ebpf.PerCPUArray, countersSize, 1); err != nil {
		return err
	}
	if s.Record && f.IsHook() {
		if f.outputs, err = s.newMap("hotbee_samples", ebpf.PerfEventArray, 4, 0); err != nil {
			return err
		}
		if size := recordSpace(f.Format); size > largestOnStack {
			if f.record, err = s.newMap("hotbee_record", ebpf.PerCPUArray, size, 1); err != nil {
				return err
			}
		}
	}
	var stages []asm.Instructions
	for _, test := range tests {
		stages = append(stages, test.Instructions)
		if name := test.Instructions.Name(); len(test.Tables) > 0 {
			b.Spec.Maps[name] = &ebpf.MapSpec{
				Name: "hotbee_globs", Type: ebpf.Array, KeySize: 4, ValueSize: uint32(len(test.Tables)), MaxEntries: 1,
				Contents: []ebpf.MapKV{{Key: uint32(0), Value: test.Tables}},
			}
		}
	}
	spec := &ebpf.ProgramSpec{Name: "hotbee_" + identifier(f.Event), Type: ebpf.PerfEvent, License: license}
	if f.Program != nil {
		spec.Name, spec.License = "hotbee_filter_"+f.Program.Name, f.Program.License
		stages = append(stages, asSubprogram(f.Program.Instructions))
	}
	if f.Probe != nil {
		if spec.Type = ebpf.Kprobe; s.usesUprobeLinks(f.Probe) {
			spec.AttachType = ebpf.AttachTraceUprobeMulti
		}
	} else if f.IsHook() {
		spec.Type = ebpf.TracePoint
	}
	if spec.Instructions, err = s.wrap(f, spec.Name, stages); err != nil {
		return err
	}
	key := fmt.Sprint(spec.Name, "_", len(b.filters))
	b.Spec.Programs[key], b.filters[key] = spec, f
	return nil
}

// usesUprobeLinks prefers uprobe_multi, which detaches in a fraction of the time.
// Before Linux 6.10, its filter by process saw only the main thread.
func (s *Set) usesUprobeLinks(p *Probe) bool {
	return p.User && ebpffeatures.HaveBPFLinkUprobeMulti() == nil && (s.Target.probesEveryProcess() || host.Current().KernelAtLeast(6, 10))
}

func (s *Set) loadBundle(b *bundle) error {
	for name, spec := range b.Spec.Maps {
		if spec.Pinning != ebpf.PinNone {
			return fmt.Errorf("%s: map %s asks to be pinned, and hotbee leaves nothing behind; remove its pinning", b.Path, name)
		}
	}
	collection, err := ebpf.NewCollection(b.Spec)
	if err != nil {
		// Speak of the user's programs, not of their wrappers.
		for key, f := range b.filters {
			if f.Program != nil {
				b.Spec.Programs[key].Name = f.Program.Name
			}
		}
		explained := b.Explain(err)
		if _, rejected := errors.AsType[*object.Rejection](explained); rejected {
			return explained
		}
		return fmt.Errorf("cannot load %s: %w", b.Path, err)
	}
	for _, m := range collection.Maps {
		s.objects = append(s.objects, m)
	}
	for key, program := range collection.Programs {
		s.objects, b.filters[key].loaded = append(s.objects, program), program
	}
	return nil
}

// Switch starts or stops the hooks' counting and recording, all at once.
func (s *Set) Switch(on bool) error {
	if s.tasks == nil {
		return nil
	}
	return s.tasks.open(on, s.Target.CPUs)
}

// Unprobed counts the processes that were started by the target but lack its user probes.
func (s *Set) Unprobed() uint64 {
	if s.tasks == nil || s.Target.probesEveryProcess() {
		return 0
	}
	return s.tasks.forks()
}

// Close detaches and unloads everything.
func (s *Set) Close() error {
	err := closeAll(s.hooks)
	for _, closer := range s.objects {
		err = errors.Join(err, closer.Close())
	}
	s.hooks, s.objects = nil, nil
	return err
}

// ownNamespace returns nil in the initial PID namespace, where BPF's numbers for tasks are the user's too.
func ownNamespace() *assembler.PidNamespace {
	const initial = 0xeffffffc // PROC_PID_INIT_INO
	var stat unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &stat); err != nil || stat.Ino == initial {
		return nil
	}
	// The helper takes the device as the kernel encodes it inside.
	return &assembler.PidNamespace{Device: uint64(unix.Major(stat.Dev))<<20 | uint64(unix.Minor(stat.Dev)), Inode: stat.Ino}
}
