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
			extern := bpfelf.ExternOf(instruction)
			if extern == nil {
				continue
			}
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

func usesExtern(instruction asm.Instruction) bool { return bpfelf.ExternOf(&instruction) != nil }

var errNoExtern = errors.New("this kernel does not have it; declare it __weak if the program can do without")

// resolveVariable names a variable by its ID in the kernel's BTF, from which the verifier learns its type.
func resolveVariable(instruction *asm.Instruction, extern *bpfelf.Extern, kernel *btf.Cache) error {
	const pseudoBTFID = 3
	types, err := kernel.Kernel()
	if err != nil {
		return err
	}
	var variable *btf.Var
	err = types.TypeByName(extern.Name, &variable)
	if errors.Is(err, btf.ErrNotFound) {
		return resolveAbsentVariable(instruction, extern, kernel)
	}
	if err != nil {
		return err
	}
	if err := btf.CheckTypeCompatibility(extern.Type, variable.Type); err != nil {
		return fmt.Errorf("the kernel gives it another type: %w", err)
	}
	id, err := types.TypeID(variable)
	instruction.Src, instruction.Constant = pseudoBTFID, int64(id)
	return err
}

// resolveAbsentVariable looks in modules first, since a null address for a variable that exists would mislead.
func resolveAbsentVariable(instruction *asm.Instruction, extern *bpfelf.Extern, kernel *btf.Cache) error {
	modules, err := kernel.Modules()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, module := range modules {
		types, err := kernel.Module(module)
		if err != nil {
			return err
		}
		var variable *btf.Var
		if types.TypeByName(extern.Name, &variable) == nil {
			return fmt.Errorf("it belongs to the module %s, and hotbee resolves only the kernel's own variables", module)
		}
	}
	if !extern.Weak {
		return errNoExtern
	}
	instruction.Constant = 0
	return nil
}
