package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"hotbee/internal/base/spelling"
	"hotbee/internal/compile/object"
	"hotbee/internal/format/btfvalue"
)

// fill is what --maps puts in one map.
type fill struct {
	file, name string
	entries    []btfvalue.Entry
	// targets are the programs that go in a program array, one for each entry.
	targets []string
}

// Maps of these types hold the kernel's objects or a stream, which a file cannot bring along.
var unfillable = []ebpf.MapType{
	ebpf.PerfEventArray, ebpf.RingBuf, ebpf.UserRingbuf, ebpf.ArrayOfMaps, ebpf.HashOfMaps, ebpf.SockMap, ebpf.SockHash, ebpf.XSKMap,
	ebpf.ReusePortSockArray, ebpf.CGroupArray, ebpf.StackTrace, ebpf.CGroupStorage, ebpf.PerCPUCGroupStorage, ebpf.SkStorage,
	ebpf.InodeStorage, ebpf.TaskStorage, ebpf.CgroupStorage, ebpf.StructOpsMap, ebpf.Arena,
}

// readMapFiles checks the files against each object's types. Globals are set at once, since constants must be before a load.
func readMapFiles(paths []string, objects []*object.Object, notify func(string)) (map[*object.Object][]fill, error) {
	fills := map[*object.Object][]fill{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, cannotRead(path, err)
		}
		dumped, err := btfvalue.ParseDump(data)
		if err != nil {
			return nil, cannotRead(path, err)
		}
		var strangers, declared []string
		for i := range dumped {
			known := false
			for _, o := range objects {
				name, err := declaredAs(&dumped[i], o.Spec)
				if declared = slices.AppendSeq(declared, maps.Keys(o.Spec.Maps)); err == nil && name != "" {
					known = true
					fills[o], err = appendFill(fills[o], fill{file: path, name: name}, &dumped[i], o.Spec, notify)
				}
				if err != nil {
					return nil, fmt.Errorf("%s does not fit %s: %w", path, o.Path, err)
				}
			}
			if !known {
				strangers = append(strangers, dumped[i].Name)
			}
		}
		// A dump of a whole host has other programs' maps too, but a file of which nothing fits is a slip.
		if len(strangers) > 0 && len(strangers) == len(dumped) {
			return nil, fmt.Errorf("%s does not fit %s, which has no map %q%s", path, objects[0].Path, strangers[0], spelling.Hint(strangers[0], declared))
		} else if len(strangers) > 0 {
			notify(fmt.Sprintf("warning: %s has maps that %s lacks: %s%s", path, objects[0].Path, strings.Join(strangers, ", "), spelling.Hint(strangers[0], declared)))
		}
	}
	return fills, nil
}

func declaredAs(dumped *btfvalue.DumpedMap, spec *ebpf.CollectionSpec) (string, error) {
	if spec.Maps[dumped.Name] != nil {
		return dumped.Name, nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(spec.Maps)), func(name string) bool { return !dumped.Matches(name) })
	if len(names) > 1 {
		return "", fmt.Errorf("map %s could be %s; give its full name", dumped.Name, strings.Join(names, " or "))
	}
	return append(names, "")[0], nil
}

func appendFill(fills []fill, f fill, dumped *btfvalue.DumpedMap, spec *ebpf.CollectionSpec, notify func(string)) ([]fill, error) {
	m := spec.Maps[f.name]
	key, value := typeOf(m.Key, m.KeySize), typeOf(m.Value, m.ValueSize)
	if len(dumped.Entries) == 0 || f.name == ".kconfig" {
		return fills, nil
	} else if m.Type == ebpf.ProgramArray {
		return appendTailCalls(fills, f, dumped, key, spec, notify)
	} else if slices.Contains(unfillable, m.Type) {
		notify(fmt.Sprintf("warning: %s: map %s is left as it is, since a file cannot fill one of the type %v", f.file, f.name, m.Type))
		return fills, nil
	}
	cpus, err := 0, error(nil)
	if isPerCPU(m.Type) {
		cpus, err = ebpf.PossibleCPU()
	}
	if err == nil {
		f.entries, err = dumped.Encode(key, value, cpus)
	}
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(f.name, ".") {
		return append(fills, f), nil
	}
	section := f.entries[len(f.entries)-1].Values[0]
	for _, variable := range spec.Variables {
		if end := int(variable.Offset + variable.Size()); variable.SectionName == f.name && end <= len(section) {
			variable.Value = section[variable.Offset:end:end]
		}
	}
	return fills, nil
}

// typeOf lets a number stand for what is declared only by its size, such as an array's key.
func typeOf(declared btf.Type, size uint32) *btfvalue.Type {
	if _, void := declared.(*btf.Void); (declared == nil || void) && slices.Contains([]uint32{1, 2, 4, 8}, size) {
		declared = &btf.Int{Name: fmt.Sprintf("u%d", 8*size), Size: size}
	}
	return btfvalue.New(declared, size)
}

// appendTailCalls takes programs by name, for arrays that a loader wires. The IDs in a dump mean nothing here.
func appendTailCalls(fills []fill, f fill, dumped *btfvalue.DumpedMap, key *btfvalue.Type, spec *ebpf.CollectionSpec, notify func(string)) ([]fill, error) {
	for i, entry := range dumped.Entries {
		var target string
		if json.Unmarshal(entry.Value, &target) != nil {
			notify(fmt.Sprintf(`warning: %s: map %s is left as the object declares it; to wire a tail call, give the program's name as the "value"`, f.file, f.name))
			return fills, nil
		} else if spec.Programs[target] == nil {
			return nil, fmt.Errorf("map %s, entry %d: there is no program %q%s", f.name, i+1, target, spelling.Hint(target, slices.Collect(maps.Keys(spec.Programs))))
		}
		index, err := key.Encode(entry.Key)
		if err != nil {
			return nil, fmt.Errorf("map %s, entry %d: key: %w", f.name, i+1, err)
		}
		f.entries, f.targets = append(f.entries, btfvalue.Entry{Key: index}), append(f.targets, target)
	}
	return append(fills, f), nil
}

func filledTailCalls(fills []fill) (names []string) {
	for _, f := range fills {
		names = append(names, f.targets...)
	}
	return names
}

func isPerCPU(kind ebpf.MapType) bool {
	return kind == ebpf.PerCPUArray || kind == ebpf.PerCPUHash || kind == ebpf.LRUCPUHash
}

// apply passes over a map that the program cannot reach.
func (f *fill) apply(loaded *ebpf.Collection) error {
	m := loaded.Maps[f.name]
	if m == nil {
		return nil
	}
	for i, entry := range f.entries {
		var err error
		switch {
		case f.targets != nil:
			err = m.Put(entry.Key, loaded.Programs[f.targets[i]])
		case isPerCPU(m.Type()):
			err = m.Put(entry.Key, entry.Values)
		case m.KeySize() == 0:
			err = m.Put(nil, entry.Values[0])
		default:
			err = m.Put(entry.Key, entry.Values[0])
		}
		if errors.Is(err, unix.E2BIG) || errors.Is(err, unix.ENOSPC) {
			return fmt.Errorf("%s: map %s, entry %d: it is beyond the map's max_entries of %d", f.file, f.name, i+1, m.MaxEntries())
		} else if err != nil {
			return fmt.Errorf("%s: map %s, entry %d: the kernel refuses it: %w", f.file, f.name, i+1, err)
		}
	}
	return nil
}
