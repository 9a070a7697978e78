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

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/loader"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/compile/assembler"
	"hotbee/internal/compile/expression"
	"hotbee/internal/compile/object"
	"hotbee/internal/format/usdt"
)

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
	// StandIns has, for each process whose main thread has exited, the thread that its uprobes are tied to.
	// They see all its threads, but only while that one runs.
	StandIns map[int]int

	registers *assembler.Registers
	namespace *assembler.PidNamespace
	tasks     *taskSet
	hooks     []io.Closer // what is attached
	objects   []io.Closer
	// plainUprobes is for programs that were not loaded for uprobe_multi.
	plainUprobes bool
}

// Load checks, loads and attaches filters. Close removes them, as does the end of the process.
func Load(filters []*Filter, options Options) (*Set, error) {
	s := &Set{Options: options, StandIns: options.Target.standIns()}
	if err := s.load(filters); err != nil {
		_ = s.Close()
		return nil, host.Explain(err, host.LoadTracingBPF)
	}
	return s, nil
}

func (s *Set) load(filters []*Filter) (err error) {
	s.registers, err = assembler.RegistersOf(runtime.GOARCH, false)
	if err != nil {
		return err
	}
	if device, inode, nested := procfs.NestedPidNamespace(); nested {
		s.namespace = &assembler.PidNamespace{Device: device, Inode: inode}
	}
	NumberSites(filters)
	// A mistake in an expression is told before any lack of privileges.
	tests := make([][]*expression.Compiled, len(filters))
	for i, f := range filters {
		tests[i], err = s.compile(f, i)
		if err != nil {
			return err
		}
	}
	if slices.ContainsFunc(filters, (*Filter).IsHook) {
		s.tasks, err = s.follow()
		if err != nil {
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
		scope = expression.ForProbe(f.Probe.Registers, f.Probe.variables())
	case f.IsHook():
		scope = expression.ForTracepoint(f.Format, s.registers)
	default:
		scope = expression.ForSamples(s.registers)
	}
	scope.Namespace = s.namespace
	scope.KernelFunction = kernelFunction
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
	start, found = table.Address(name)
	if !found {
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
		b.Path = from.Path
		spec = *from.Spec
	}
	spec.Programs = map[string]*ebpf.ProgramSpec{}
	spec.Maps = map[string]*ebpf.MapSpec{}
	if from != nil {
		maps.Copy(spec.Maps, from.Spec.Maps)
	}
	b.Spec = &spec
	return b
}

func loaderOf(subject string) loader.Loader {
	return loader.Loader{Subject: subject, Needs: host.LoadTracingBPF}
}

func (s *Set) newMap(name string, kind ebpf.MapType, valueSize, entries int) (*ebpf.Map, error) {
	spec := ebpf.MapSpec{Name: name, Type: kind, KeySize: 4, ValueSize: uint32(valueSize), MaxEntries: uint32(entries)}
	created, err := loaderOf("the filters' maps").Map(&spec)
	if err != nil {
		return nil, err
	}
	s.objects = append(s.objects, created)
	return created, nil
}

// add gives a filter its maps, and the bundle its wrapped program.
func (s *Set) add(b *bundle, f *Filter, tests []*expression.Compiled) (err error) {
	f.counters, err = s.newMap("hotbee_counts", ebpf.PerCPUArray, countersSize, 1)
	if err != nil {
		return err
	}
	if s.Record && f.IsHook() {
		f.outputs, err = s.newMap("hotbee_samples", ebpf.PerfEventArray, 4, 0)
		if err != nil {
			return err
		}
		f.record, err = s.newRecords(f)
		if err != nil {
			return err
		}
	}
	var stages []asm.Instructions
	for _, test := range tests {
		stages = append(stages, test.Instructions)
		if len(test.Tables) > 0 {
			b.Spec.Maps[test.Instructions.Name()] = &ebpf.MapSpec{
				Name: "hotbee_globs", Type: ebpf.Array, KeySize: 4, ValueSize: uint32(len(test.Tables)), MaxEntries: 1,
				Contents: []ebpf.MapKV{{Key: uint32(0), Value: test.Tables}},
			}
		}
	}
	spec := &ebpf.ProgramSpec{Name: "hotbee_" + identifier(f.Event), Type: ebpf.PerfEvent, License: loader.License}
	if f.Program != nil {
		spec.Name = "hotbee_filter_" + f.Program.Name
		spec.License = f.Program.License
		stages = append(stages, asSubprogram(f.Program.Instructions))
	}
	if f.Probe != nil {
		spec.Type = ebpf.Kprobe
		if s.usesUprobeLinks(f.Probe) {
			spec.AttachType = ebpf.AttachTraceUprobeMulti
		}
	} else if f.IsHook() {
		spec.Type = ebpf.TracePoint
	}
	spec.Instructions, err = s.wrap(f, spec.Name, stages)
	if err != nil {
		return err
	}
	if err := checkCookies(f, spec.Instructions); err != nil {
		return err
	}
	key := fmt.Sprint(spec.Name, "_", len(b.filters))
	b.Spec.Programs[key] = spec
	b.filters[key] = f
	return nil
}

// newRecords makes room to build a filter's samples in. It returns nil if the stack has enough.
func (s *Set) newRecords(f *Filter) (*ebpf.Map, error) {
	size := recordSpace(f)
	switch {
	case size <= largestOnStack:
		return nil, nil
	case f.Probe != nil:
		return s.newMap("hotbee_record", ebpf.PerCPUArray, slotHeader+size, slotsPerCPU)
	}
	return s.newMap("hotbee_record", ebpf.PerCPUArray, size, 1)
}

// usesUprobeLinks prefers uprobe_multi, which detaches in a fraction of the time.
// Before Linux 6.10, its filter by process saw only the main thread. It takes no other thread in that one's place.
func (s *Set) usesUprobeLinks(p *Probe) bool {
	if !p.User || s.plainUprobes || len(s.StandIns) > 0 || ebpffeatures.HaveBPFLinkUprobeMulti() != nil {
		return false
	}
	return s.Target.probesEveryProcess() || host.Current().KernelAtLeast(6, 10)
}

func (s *Set) loadBundle(b *bundle) error {
	for name, spec := range b.Spec.Maps {
		if spec.Pinning != ebpf.PinNone {
			const text = "%s: map %s asks to be pinned, and hotbee leaves nothing behind; remove its pinning"
			return fmt.Errorf(text, b.Path, name)
		}
	}
	collection, err := loaderOf(b.Path).Collection(b.Spec)
	if rejection, ok := errors.AsType[*loader.Rejection](err); ok {
		// Speak of the user's programs, not of their wrappers.
		for key, f := range b.filters {
			if f.Program != nil {
				b.Spec.Programs[key].Name = f.Program.Name
			}
		}
		return rejection.In(&b.Object)
	}
	if err != nil {
		return err
	}
	for _, m := range collection.Maps {
		s.objects = append(s.objects, m)
	}
	for key, program := range collection.Programs {
		s.objects = append(s.objects, program)
		b.filters[key].loaded = program
	}
	for _, f := range b.filters {
		if err := f.DescribeSites(collection.Maps[usdt.SpecsMapName]); err != nil {
			return fmt.Errorf("%s: %s: %w", b.Path, f.Event, err)
		}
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
	s.hooks = nil
	s.objects = nil
	return err
}
