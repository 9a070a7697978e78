package run

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"hotbee/internal/capture/testrun"
	"hotbee/internal/compile/object"
)

// linkOthers adds to a version the programs that the file's program arrays name as FILE:PROGRAM.
func (file *mapFile) linkOthers(v *Version) error {
	spec := v.object.Spec
	for i := range file.maps {
		name, _ := declaredAs(&file.maps[i], spec)
		if name == "" || spec.Maps[name].Type != ebpf.ProgramArray {
			continue
		}
		for j, entry := range file.maps[i].Entries {
			var target string
			if json.Unmarshal(entry.Value, &target) != nil || !strings.Contains(target, ":") {
				continue
			}
			if err := file.link(v, target); err != nil {
				return fmt.Errorf("map %s, entry %d: %w", name, j+1, err)
			}
		}
	}
	return nil
}

func (file *mapFile) link(v *Version, target string) error {
	if v.object.Spec.Programs[target] != nil {
		return nil
	}
	colon := strings.LastIndexByte(target, ':')
	typed, program := target[:colon], target[colon+1:]
	path := typed
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file.path), path)
	}
	other, err := object.Open(path, v.compiler)
	if err != nil {
		return err
	}
	v.object.Inputs = append(v.object.Inputs, other.Inputs...)
	testrun.InferTypes(other.Spec)
	if program == "" {
		return fmt.Errorf("%q names no program after its colon", target)
	}
	if _, err := choose(other, program, nil); err != nil {
		return err
	}
	if other.Spec.Maps[".kconfig"] != nil {
		return fmt.Errorf("%s has __kconfig externs, which only the object that is run may have", path)
	}
	reached, sized := testrun.Isolate(other.Spec, program, nil)
	for _, name := range sized {
		reached.Maps[name].MaxEntries = 0 // it is sized, with a warning, when it is loaded
	}
	return merge(v.object.Spec, reached, typed)
}

// merge shares maps of the same name, as a loader would. Programs and sections of globals are kept apart by
// the name of their file.
func merge(spec, other *ebpf.CollectionSpec, file string) error {
	renamed := func(name string) string {
		switch {
		case other.Programs[name] != nil:
			return file + ":" + name
		case isSection(name):
			return name + "." + file
		}
		return name
	}
	for name, program := range other.Programs {
		for i, instruction := range program.Instructions {
			if instruction.IsLoadFromMap() {
				program.Instructions[i] = instruction.WithReference(renamed(instruction.Reference()))
			}
		}
		spec.Programs[renamed(name)] = program
	}
	for name, variable := range other.Variables {
		variable.SectionName = renamed(variable.SectionName)
		if taken := spec.Variables[name]; taken != nil && taken.SectionName != variable.SectionName {
			name = file + ":" + name
		}
		if spec.Variables[name] == nil {
			variable.Name = name
			spec.Variables[name] = variable
		}
	}
	for name, m := range other.Maps {
		for i, entry := range m.Contents {
			if target, ok := entry.Value.(string); ok {
				m.Contents[i].Value = renamed(target)
			}
		}
		shared := spec.Maps[renamed(name)]
		switch {
		case shared == nil:
			spec.Maps[renamed(name)] = m
		case shared.Type != m.Type || shared.KeySize != m.KeySize || shared.ValueSize != m.ValueSize:
			return fmt.Errorf("map %s is shared with %s, where it has another type, or size of key or value", name, file)
		case !isSection(name):
			shared.Contents = slices.Concat(m.Contents, shared.Contents)
		}
	}
	return nil
}
