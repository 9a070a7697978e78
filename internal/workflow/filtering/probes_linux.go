package filtering

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/compile/assembler"
	"hotbee/internal/format/isa"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
)

// maxFunctions bounds what a glob may match, since each function is an event with a program of its own.
const maxFunctions = 256

func (r *resolver) addProbe(e event.Event, spec int) error {
	if e.Probe.User {
		return r.addUserProbes(e, spec)
	}
	if r.catalog.PMU("kprobe") == nil {
		return errors.New("this kernel was built without kprobes (CONFIG_KPROBE_EVENTS); use a tracepoint")
	}
	probe := &filter.Probe{Function: e.Probe.Function, Offsets: []uint64{e.Probe.Offset}}
	return r.addPlace(e, spec, e.Probe.Function, probe, false)
}

func (r *resolver) addPlace(e event.Event, spec int, function string, probe *filter.Probe, isGo bool) (err error) {
	probe.User, probe.Return = e.Probe.User, e.Probe.Return
	probe.Fields = e.Probe.Fields
	probe.Registers, err = assembler.RegistersOf(runtime.GOARCH, isGo)
	if err != nil {
		return err
	}
	e.Tracepoint, err = filter.ProbeFormat(e.Probe.Kind(), function, probe, r.probes)
	if err != nil {
		return err
	}
	r.probes++
	e.Attr.Type, e.Attr.Config = perfdata.PMUTracepoint, e.Tracepoint.ID
	r.events = append(r.events, Event{e, spec, &filter.Filter{Event: e.Name, Format: e.Tracepoint, Probe: probe}})
	return nil
}

// addUserProbes adds an event for each name that matches. Functions of one name share an event.
func (r *resolver) addUserProbes(e event.Event, spec int) error {
	path, err := binaries.Locate(e.Probe.Path, r.Scope)
	if err != nil {
		return err
	}
	binary, err := binaries.OpenFile(path)
	if err != nil {
		return err
	}
	defer binary.Close()
	if e.Probe.Static {
		return r.addStaticProbes(e, spec, binary, path)
	}
	functions, err := findFunctions(binary, e.Probe)
	if err != nil {
		return err
	}
	var names []string
	offsets := map[string][]uint64{}
	for _, function := range functions {
		if offsets[function.Name] == nil {
			names = append(names, function.Name)
		}
		offsets[function.Name] = append(offsets[function.Name], function.FileOffset)
	}
	if len(names) > maxFunctions {
		return fmt.Errorf("it matches %d functions, and the most is %d", len(names), maxFunctions)
	}
	for _, name := range names {
		one := e
		if len(names) > 1 {
			one.Name = e.Probe.Kind() + ":" + e.Probe.Path + ":" + name
		}
		// cgo's functions have no package in their names, and C's calling convention.
		isGo := binary.IsGo() && strings.Contains(name, ".")
		if err := r.addPlace(one, spec, name, &filter.Probe{Path: path, Offsets: offsets[name]}, isGo); err != nil {
			return err
		}
	}
	return nil
}

// findFunctions returns the functions that a probe names, with FileOffset at the probe's own place.
func findFunctions(binary *binaries.Binary, probe *event.Probe) ([]binaries.Function, error) {
	if probe.Return && binary.IsGo() {
		return nil, errors.New("a return probe would crash this Go program when a stack grows; " +
			"'hotbee stat --func' measures its calls safely")
	}
	if probe.Function == "" {
		return findAddress(binary, probe)
	}
	functions := binary.Functions(probe.Function)
	if len(functions) == 0 {
		return nil, explainMissing(binary, probe)
	}
	functions = slices.DeleteFunc(functions, func(f binaries.Function) bool { return f.IsResolver })
	if len(functions) == 0 {
		return nil, fmt.Errorf("%s only picks an implementation when the program starts, so no call would be seen; "+
			"probe the implementation", probe.Function)
	}
	for i, function := range functions {
		if probe.Offset > 0 && probe.Offset >= function.Size {
			return nil, fmt.Errorf("%s has only %d bytes", function.Name, function.Size)
		}
		if err := checkBoundary(binary, function.FileOffset, probe.Offset); err != nil {
			return nil, err
		}
		functions[i].FileOffset += probe.Offset
	}
	return functions, nil
}

// findAddress makes up a function for a probe that names an address.
func findAddress(binary *binaries.Binary, probe *event.Probe) ([]binaries.Function, error) {
	offset, ok := binary.Offset(probe.Offset)
	if !ok {
		return nil, fmt.Errorf("%s has no code at address %#x", probe.Path, probe.Offset)
	}
	if symbol, ok := binary.Symbol(offset); ok {
		if probe.Return && symbol.Start != offset {
			return nil, errors.New("a return probe must be at a function's first instruction")
		}
		if err := checkBoundary(binary, symbol.Start, offset-symbol.Start); err != nil {
			return nil, err
		}
	}
	return []binaries.Function{{Name: fmt.Sprintf("at_%x", probe.Offset), FileOffset: offset}}, nil
}

func explainMissing(binary *binaries.Binary, probe *event.Probe) error {
	if binary.IsInlined(probe.Function) {
		return fmt.Errorf("%s is inlined everywhere in %s, so it has no entry to probe; mark it noinline",
			probe.Function, probe.Path)
	}
	hint := spelling.Hint(probe.Function, binary.FunctionNames())
	return fmt.Errorf("%s has no function %s%s", probe.Path, probe.Function, hint)
}

// checkBoundary keeps a breakpoint out of the middle of an instruction, where it would corrupt the program.
func checkBoundary(binary *binaries.Binary, start, offset uint64) error {
	if offset == 0 {
		return nil
	}
	code, err := binary.Code(start, offset)
	for err == nil && len(code) > 0 {
		var instruction isa.Inst
		instruction, err = isa.Host().Decode(code, 0)
		if err == nil {
			code = code[instruction.Len:]
		}
	}
	if err != nil {
		return fmt.Errorf("no instruction starts at offset %#x of the function", offset)
	}
	return nil
}
