package run

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/testrun"
	"hotbee/internal/compile/object"
	"hotbee/internal/symbols/bpfobject"
)

// Version is a program that is ready to be loaded, as often as need be.
type Version struct {
	Name   string
	object *object.Object
	// sources are read at once, since --watch runs a version again after they have been edited.
	sources *bpfobject.Object
	program string
	fills   []fill
}

// build compiles the files and picks their programs. Even after an error, it returns the files that it depends on.
func build(options *Options) (versions []*Version, inputs []string, err error) {
	inputs = slices.Concat(options.Files, options.MapFiles)
	var opened []*object.Object
	for _, path := range options.Files {
		o, err := object.Open(path, options.Compiler)
		if err != nil {
			return nil, inputs, err
		}
		if o.Warnings != "" {
			options.Progress(o.Warnings)
		}
		testrun.InferTypes(o.Spec)
		opened = append(opened, o)
		inputs = append(inputs, o.Inputs...)
	}
	fills, err := readMapFiles(options.MapFiles, opened, once(options.Notify))
	if err == nil {
		err = object.SetGlobals(options.Globals, opened...)
	}
	if err != nil {
		return nil, inputs, err
	}
	for i := range max(len(opened), len(options.Programs)) {
		o := opened[min(i, len(opened)-1)]
		wanted := ""
		if len(options.Programs) > 0 {
			wanted = options.Programs[min(i, len(options.Programs)-1)]
		}
		v := &Version{Name: o.Path, object: o, fills: fills[o]}
		v.program, err = choose(o, wanted, v.fills)
		if err != nil {
			return nil, inputs, err
		}
		v.sources, err = bpfobject.New(o.Path, o.ELF, o.Spec)
		if err != nil {
			return nil, inputs, err
		}
		if len(options.Programs) > len(opened) {
			v.Name = v.program
		}
		versions = append(versions, v)
	}
	return versions, inputs, nil
}

// choose takes the program that was named, or else the only one that can run and is not another's tail call.
func choose(o *object.Object, wanted string, fills []fill) (string, error) {
	names := slices.Sorted(maps.Keys(o.Spec.Programs))
	if wanted == "" {
		candidates := entryPoints(o.Spec, names, fills)
		switch len(candidates) {
		case 0:
			wanted = names[0] // to say below why it cannot run
		case 1:
			wanted = candidates[0]
		default:
			const text = "%s has %d programs:%s\nPick one with --prog"
			return "", &ChoiceError{fmt.Sprintf(text, o.Path, len(names), listPrograms(o.Spec, names))}
		}
	}
	program := o.Spec.Programs[wanted]
	switch {
	case program == nil:
		hint := spelling.Hint(wanted, names)
		return "", fmt.Errorf("%s has no program %q%s; it has:%s", o.Path, wanted, hint, listPrograms(o.Spec, names))
	case program.Type == ebpf.UnspecifiedProgram:
		const text = `%s: the section %q does not tell what type of program %s is; ` +
			`use one such as SEC("xdp") or SEC("tc")`
		return "", fmt.Errorf(text, o.Path, program.SectionName, wanted)
	case testrun.KindOf(program.Type) == nil:
		const text = "%s: the kernel has no test run for %s, which is a program of the type %s; " +
			"it has one for %s programs.\n" +
			"Profile it at work instead, with the command that loads it:\n" +
			"  sudo hotbee record -a --bpf-stats%s -- COMMAND"
		return "", fmt.Errorf(text, o.Path, wanted, typeName(program), testrun.KindNames, objectFlag(o.Path))
	}
	return wanted, nil
}

// entryPoints are the programs that can run, less the tail calls unless there are no others.
func entryPoints(spec *ebpf.CollectionSpec, names []string, fills []fill) []string {
	called := append(declaredTailCalls(spec), filledTailCalls(fills)...)
	var runnable, uncalled []string
	for _, name := range names {
		if testrun.KindOf(spec.Programs[name].Type) == nil {
			continue
		}
		runnable = append(runnable, name)
		if !slices.Contains(called, name) {
			uncalled = append(uncalled, name)
		}
	}
	if len(uncalled) > 0 {
		return uncalled
	}
	return runnable
}

func objectFlag(path string) string {
	if strings.HasSuffix(path, ".c") || strings.ContainsAny(path, " \t\n'\"\\$`;&|<>()*?[]{}!#~") {
		return ""
	}
	return " --object " + path
}

// ChoiceError says that the command line must name a program.
type ChoiceError struct{ message string }

func (e *ChoiceError) Error() string { return e.message }

func declaredTailCalls(spec *ebpf.CollectionSpec) (names []string) {
	for _, m := range spec.Maps {
		for _, entry := range m.Contents {
			if name, ok := entry.Value.(string); ok && m.Type == ebpf.ProgramArray {
				names = append(names, name)
			}
		}
	}
	return names
}

func listPrograms(spec *ebpf.CollectionSpec, names []string) string {
	width := len(slices.MaxFunc(names, func(a, b string) int { return len(a) - len(b) }))
	var list strings.Builder
	for _, name := range names {
		kind := typeName(spec.Programs[name]) + ", which has no test run"
		if known := testrun.KindOf(spec.Programs[name].Type); known != nil {
			kind = known.Name
		}
		fmt.Fprintf(&list, "\n  %-*s  %s", width, name, kind)
	}
	return list.String()
}

// typeName is the start of the section's name, which is how the author spelled the type.
func typeName(program *ebpf.ProgramSpec) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(program.SectionName, "?"), "/")
	if name == "tp" {
		return "tracepoint"
	}
	return name
}
