package percall

import (
	"io"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/loader"
)

// ProbeProgram measures a function of a loaded BPF program, through fentry and fexit.
func (m *Meter) ProbeProgram(id uint32, name string, function int) error {
	target, err := ebpf.NewProgramFromID(ebpf.ProgramID(id))
	if err != nil {
		return host.Explain(err, host.ReadBPF)
	}
	defer target.Close()
	links, err := m.probeTrampoline(target, name, function)
	m.hooks = append(m.hooks, links...)
	return err
}

func (m *Meter) newSite() (index uint32) {
	m.probes.siteCount++
	return m.probes.siteCount - 1
}

func (m *Meter) probeTrampoline(target *ebpf.Program, name string, function int) ([]io.Closer, error) {
	index := m.newSite()
	site := siteValue{Func: int32(function), Roles: Entry, CostInside: costOfFentry, CostAfter: costOfExit}
	if err := m.maps.Maps["sites"].Put(index, site); err != nil {
		return nil, err
	}
	return m.attachTrampolines(target, name, index)
}

// attachTrampolines takes a nil target for the kernel.
func (m *Meter) attachTrampolines(target *ebpf.Program, name string, index uint32) (links []io.Closer, err error) {
	// With the exit first, every run that is seen to start is seen to end.
	for _, hook := range []string{"hotbee_fexit", "hotbee_fentry"} {
		program, err := m.load(hook, func(spec *ebpf.ProgramSpec) {
			spec.AttachTarget = target
			spec.AttachTo = name
		})
		if err != nil {
			m.release(links)
			return nil, err
		}
		attached, err := link.AttachTracing(link.TracingOptions{
			Program:    program,
			AttachType: m.spec.Programs[hook].AttachType,
			Cookie:     uint64(index),
		})
		program.Close()
		if err != nil {
			m.release(links)
			return nil, host.Explain(err, host.LoadTracingBPF)
		}
		links = append(links, attached)
	}
	return links, nil
}

// ProgramBias is what fentry and fexit add to one run. It is taken out of every count.
func (m *Meter) ProgramBias() Counts { return m.costs.values[costOfFentry] }

// CalibratePrograms measures fentry and fexit on an empty program of its own. It must precede
// ProbeProgram, and fails where the host refuses those hooks.
func (m *Meter) CalibratePrograms() error {
	const outerName, innerName = "hotbee_outer", "hotbee_inner"
	start := func(name string, insn asm.Instruction) asm.Instruction {
		integer := &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}
		function := &btf.Func{Name: name, Type: &btf.FuncProto{Return: integer}}
		return btf.WithFuncMetadata(insn, function).WithSymbol(name)
	}
	code := asm.Instructions{
		start(outerName, asm.Call.Label(innerName)), asm.Return(),
		start(innerName, asm.Mov.Imm(asm.R0, 0)), asm.Return(),
	}
	spec := ebpf.ProgramSpec{Name: outerName, Type: ebpf.SocketFilter, License: loader.License, Instructions: code}
	empty, err := loaderOf(outerName).Program(&spec)
	if err != nil {
		return err
	}
	defer empty.Close()
	inner := m.config.Funcs
	outer := m.config.Funcs + 1
	for function, name := range map[int]string{inner: innerName, outer: outerName} {
		links, err := m.probeTrampoline(empty, name, function)
		if err != nil {
			return err
		}
		defer m.release(links)
	}
	medians, err := m.medians(func() error {
		_, err := empty.Run(&ebpf.RunOptions{Data: make([]byte, 64), Repeat: 200})
		return err
	})
	if err != nil {
		return err
	}
	return m.setPairCosts(costOfFentry, costOfExit, medians[inner], medians[outer])
}

// setPairCosts takes the counts of an empty function, and of one that only calls it, both with the same hooks.
func (m *Meter) setPairCosts(entrySlot, exitSlot uint32, inner, outer Counts) error {
	for c := range maxCounters {
		m.costs.values[entrySlot][c] = inner[c]
		m.costs.values[exitSlot][c] = outer[c] - 2*inner[c]
	}
	return m.maps.Variables["costs"].Set(m.costs.values)
}
