package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"hotbee/internal/format/bpfelf"
)

// resolveExterns returns a spec whose externs have this kernel's values. It leaves the one it was given alone.
func resolveExterns(original *ebpf.CollectionSpec) (*ebpf.CollectionSpec, error) {
	spec := *original
	spec.Programs = maps.Clone(original.Programs)
	values := newSettings()
	kernel := btf.NewCache()
	for _, name := range slices.Sorted(maps.Keys(spec.Programs)) {
		if !slices.ContainsFunc(spec.Programs[name].Instructions, usesExtern) {
			continue
		}
		program := spec.Programs[name].Copy()
		spec.Programs[name] = program
		for i := range program.Instructions {
			instruction := &program.Instructions[i]
			if !usesExtern(*instruction) {
				continue
			}
			extern := bpfelf.ExternOf(instruction)
			var err error
			if extern.Kind == bpfelf.Setting {
				err = values.resolve(instruction, extern)
			} else {
				err = resolveVariable(instruction, extern, kernel)
			}
			if err != nil {
				return nil, fmt.Errorf("extern %s: %w", extern.Name, err)
			}
		}
	}
	if len(values.data) > 0 {
		spec.Maps = map[string]*ebpf.MapSpec{settingsMap: values.mapSpec()}
		maps.Copy(spec.Maps, original.Maps)
	}
	return &spec, nil
}

// usesExtern leaves out kernel functions, which cilium/ebpf resolves.
func usesExtern(instruction asm.Instruction) bool {
	extern := bpfelf.ExternOf(&instruction)
	return extern != nil && extern.Kind != bpfelf.KernelFunction
}

var errNoExtern = errors.New("this kernel does not have it; declare it __weak if the program can do without")

// pseudoBTFID marks a wide load of what has an ID in the kernel's BTF, from which the verifier learns its type.
const pseudoBTFID = 3

func resolveVariable(instruction *asm.Instruction, extern *bpfelf.Extern, kernel *btf.Cache) error {
	id, err := findInKernel(extern, kernel, func(v *btf.Var) btf.Type { return v.Type })
	instruction.Constant = int64(id)
	if id != 0 {
		instruction.Src = pseudoBTFID
	}
	return err
}

// resolveFunction leaves a call of ID 0 where a weak function is absent. The verifier takes that in dead code only.
func resolveFunction(instruction *asm.Instruction, extern *bpfelf.Extern, kernel *btf.Cache) error {
	id, err := findInKernel(extern, kernel, func(f *btf.Func) btf.Type { return f.Type })
	instruction.Constant = int64(id)
	if id != 0 && !instruction.IsKfuncCall() {
		instruction.Src = pseudoBTFID
	}
	return err
}

// findInKernel returns the ID of an extern's namesake, or 0 for a weak one that has none.
func findInKernel[T btf.Type](extern *bpfelf.Extern, kernel *btf.Cache, typeOf func(T) btf.Type) (btf.TypeID, error) {
	types, err := kernel.Kernel()
	if err != nil {
		return 0, err
	}
	var found T
	err = types.TypeByName(extern.Name, &found)
	if err == nil {
		if err := btf.CheckTypeCompatibility(extern.Type, typeOf(found)); err != nil {
			return 0, fmt.Errorf("the kernel gives it another type: %w", err)
		}
		return types.TypeID(found)
	}
	if !errors.Is(err, btf.ErrNotFound) {
		return 0, err
	}
	// A null address for something that exists would mislead.
	modules, err := moduleTypes(kernel)
	if err != nil {
		return 0, err
	}
	for _, module := range modules {
		if module.TypeByName(extern.Name, &found) == nil {
			return 0, errors.New("it belongs to a module, where hotbee cannot resolve it")
		}
	}
	if !extern.Weak {
		return 0, errNoExtern
	}
	return 0, nil
}

func moduleTypes(kernel *btf.Cache) ([]*btf.Spec, error) {
	names, err := kernel.Modules()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var modules []*btf.Spec
	for _, name := range names {
		types, err := kernel.Module(name)
		if err != nil {
			return nil, err
		}
		modules = append(modules, types)
	}
	return modules, nil
}
