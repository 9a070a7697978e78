package run

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/testrun"
	"hotbee/internal/compile/object"
	"hotbee/internal/format/btfvalue"
	"hotbee/internal/profile"
)

// fill is what --maps puts in one map.
type fill struct {
	testrun.Fill
	file string
}

// Maps of these types hold the kernel's objects or a stream, which a file cannot bring along.
var unfillable = []ebpf.MapType{
	ebpf.PerfEventArray, ebpf.RingBuf, ebpf.UserRingbuf, ebpf.ArrayOfMaps, ebpf.HashOfMaps,
	ebpf.SockMap, ebpf.SockHash, ebpf.XSKMap, ebpf.ReusePortSockArray, ebpf.CGroupArray, ebpf.StackTrace,
	ebpf.CGroupStorage, ebpf.PerCPUCGroupStorage, ebpf.SkStorage, ebpf.InodeStorage, ebpf.TaskStorage,
	ebpf.CgroupStorage, ebpf.StructOpsMap, ebpf.Arena,
}

// mapFile is one file of --maps, while it is checked against the objects' types.
type mapFile struct {
	path   string
	notify func(profile.Notice)
}

// readMapFiles returns the fills of each object. Globals are set at once, since constants must be before a load.
func readMapFiles(
	paths []string, objects []*object.Object, notify func(profile.Notice),
) (map[*object.Object][]fill, error) {
	fills := map[*object.Object][]fill{}
	for _, path := range paths {
		file := mapFile{path: path, notify: notify}
		if err := file.read(objects, fills); err != nil {
			return nil, err
		}
	}
	return fills, nil
}

// read adds to fills.
func (file mapFile) read(objects []*object.Object, fills map[*object.Object][]fill) error {
	data, err := os.ReadFile(file.path)
	if err != nil {
		return cannotRead(file.path, err)
	}
	dumped, err := btfvalue.ParseDump(data)
	if err != nil {
		return cannotRead(file.path, err)
	}
	var strangers []string
	for i := range dumped {
		known := false
		for _, o := range objects {
			name, err := declaredAs(&dumped[i], o.Spec)
			if err == nil && name != "" {
				known = true
				fills[o], err = file.appendFill(fills[o], name, &dumped[i], o.Spec)
			}
			if err != nil {
				return fmt.Errorf("%s does not fit %s: %w", file.path, o.Path, err)
			}
		}
		if !known {
			strangers = append(strangers, dumped[i].Name)
		}
	}
	if len(strangers) == 0 {
		return nil
	}
	var declared []string
	for _, o := range objects {
		declared = slices.AppendSeq(declared, maps.Keys(o.Spec.Maps))
	}
	// A dump of a whole host has other programs' maps too, but a file of which nothing fits is a slip.
	if len(strangers) == len(dumped) {
		hint := spelling.Hint(strangers[0], declared)
		return fmt.Errorf("%s does not fit %s, which has no map %q%s", file.path, objects[0].Path, strangers[0], hint)
	}
	notice := profile.Notice{Kind: profile.MapsUnknown, Names: append([]string{file.path, objects[0].Path}, strangers...)}
	if nearest, ok := spelling.Nearest(strangers[0], declared); ok {
		notice.Values = [2]string{strangers[0], nearest}
	}
	file.notify(notice)
	return nil
}

// declaredAs returns the name that a dumped map has in an object, or "".
func declaredAs(dumped *btfvalue.DumpedMap, spec *ebpf.CollectionSpec) (string, error) {
	if spec.Maps[dumped.Name] != nil {
		return dumped.Name, nil
	}
	names := slices.Sorted(maps.Keys(spec.Maps))
	names = slices.DeleteFunc(names, func(name string) bool { return !dumped.Matches(name) })
	switch len(names) {
	case 0:
		return "", nil
	case 1:
		return names[0], nil
	}
	return "", fmt.Errorf("map %s could be %s; give its full name", dumped.Name, strings.Join(names, " or "))
}

func (file mapFile) appendFill(
	fills []fill, name string, dumped *btfvalue.DumpedMap, spec *ebpf.CollectionSpec,
) ([]fill, error) {
	m := spec.Maps[name]
	switch {
	case len(dumped.Entries) == 0 || name == ".kconfig":
		return fills, nil
	case m.Type == ebpf.ProgramArray:
		return file.appendTailCalls(fills, name, dumped, spec)
	case slices.Contains(unfillable, m.Type):
		file.notify(profile.Notice{Kind: profile.MapUnfillable, Names: []string{file.path, name, m.Type.String()}})
		return fills, nil
	}
	entries, err := encode(dumped, m)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(name, ".") {
		setSection(spec, name, entries[len(entries)-1].Values[0])
		return fills, nil
	}
	return append(fills, fill{Fill: testrun.Fill{Map: name, Entries: entries}, file: file.path}), nil
}

func encode(dumped *btfvalue.DumpedMap, m *ebpf.MapSpec) ([]btfvalue.Entry, error) {
	cpus := 0
	if testrun.IsPerCPU(m.Type) {
		possible, err := host.PossibleCPUs()
		if err != nil {
			return nil, err
		}
		cpus = len(possible)
	}
	return dumped.Encode(typeOf(m.Key, m.KeySize), typeOf(m.Value, m.ValueSize), cpus)
}

// setSection gives the globals of a section the values that its contents hold.
func setSection(spec *ebpf.CollectionSpec, name string, contents []byte) {
	for _, variable := range spec.Variables {
		end := int(variable.Offset + variable.Size())
		if variable.SectionName == name && end <= len(contents) {
			variable.Value = contents[variable.Offset:end:end]
		}
	}
}

// typeOf lets a number stand for what is declared only by its size, such as an array's key.
func typeOf(declared btf.Type, size uint32) *btfvalue.Type {
	if _, void := declared.(*btf.Void); (declared == nil || void) && slices.Contains([]uint32{1, 2, 4, 8}, size) {
		declared = &btf.Int{Name: fmt.Sprintf("u%d", 8*size), Size: size}
	}
	return btfvalue.New(declared, size)
}

// appendTailCalls takes programs by name, for arrays that a loader wires. The IDs in a dump mean nothing here.
func (file mapFile) appendTailCalls(
	fills []fill, name string, dumped *btfvalue.DumpedMap, spec *ebpf.CollectionSpec,
) ([]fill, error) {
	key := typeOf(spec.Maps[name].Key, spec.Maps[name].KeySize)
	wiring := testrun.Fill{Map: name}
	for i, entry := range dumped.Entries {
		var target string
		if json.Unmarshal(entry.Value, &target) != nil {
			file.notify(profile.Notice{Kind: profile.TailCallsNotByName, Names: []string{file.path, name}})
			return fills, nil
		}
		if spec.Programs[target] == nil {
			hint := spelling.Hint(target, slices.Collect(maps.Keys(spec.Programs)))
			return nil, fmt.Errorf("map %s, entry %d: there is no program %q%s", name, i+1, target, hint)
		}
		index, err := key.Encode(entry.Key)
		if err != nil {
			return nil, fmt.Errorf("map %s, entry %d: key: %w", name, i+1, err)
		}
		wiring.Entries = append(wiring.Entries, btfvalue.Entry{Key: index})
		wiring.TailCalls = append(wiring.TailCalls, target)
	}
	return append(fills, fill{Fill: wiring, file: file.path}), nil
}

func filledTailCalls(fills []fill) (names []string) {
	for _, f := range fills {
		names = append(names, f.TailCalls...)
	}
	return names
}
