package inspect

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
)

// DumpProgram is Dump for all maps that a program can reach, also through maps of maps and tail calls.
// It only reads. notify hears of the maps whose entries cannot be listed.
func DumpProgram(name string, untyped bool, show func(*inventory.Contents) error, notify func(profile.Notice)) error {
	program, err := oneProgram(name)
	if err != nil {
		return err
	}
	s := state{programs: map[uint32]string{}}
	s.addProgram(program)
	// The list grows as it is walked.
	for i := 0; i < len(s.maps); i++ {
		if err := s.follow(s.maps[i]); err != nil {
			return explain(inventory.Map{Map: s.maps[i]}, err)
		}
	}
	for _, m := range s.maps {
		kind := ebpf.MapType(m.Type)
		if kind == ebpf.RingBuf || kind == ebpf.PerfEventArray {
			continue // events are no state
		}
		err := dump(inventory.Map{Map: m}, untyped, func(contents *inventory.Contents) error {
			if kind == ebpf.ProgramArray {
				contents.TailCalls = s.programs
			}
			return show(contents)
		})
		if errors.Is(err, bpfinfo.ErrUnreadable) {
			notify(profile.Notice{Kind: profile.MapUnlisted, Names: []string{m.Name, bpfprog.MapTypeName(m.Type)}})
		} else if err != nil {
			return explain(inventory.Map{Map: m}, err)
		}
	}
	return nil
}

func oneProgram(name string) (inventory.Program, error) {
	if name == "" {
		return inventory.Program{}, errors.New("the name of a program cannot be empty")
	}
	name, err := resolvePin(bpfinfo.Programs, name)
	if err != nil {
		return inventory.Program{}, err
	}
	found, err := readPrograms(name)
	if err != nil {
		return inventory.Program{}, err
	}
	if len(found.List) > 1 {
		var ids []string
		for _, program := range found.List {
			ids = append(ids, strconv.Itoa(int(program.ID)))
		}
		return inventory.Program{}, fmt.Errorf("%d programs are named %s; give one of the IDs %s",
			len(ids), name, strings.Join(ids, ", "))
	}
	return found.List[0], nil
}

// state is what a program reaches.
type state struct {
	maps     []annex.Map
	programs map[uint32]string // names by ID
}

func (s *state) has(id uint32) bool {
	return slices.ContainsFunc(s.maps, func(m annex.Map) bool { return m.ID == id })
}

func (s *state) addProgram(program inventory.Program) {
	s.programs[program.ID] = program.Name
	for _, m := range program.Maps {
		if !s.has(m.ID) {
			s.maps = append(s.maps, m)
		}
	}
}

// follow adds the maps or programs that a map holds.
func (s *state) follow(m annex.Map) error {
	add := s.addInnerMap
	switch ebpf.MapType(m.Type) {
	case ebpf.ArrayOfMaps, ebpf.HashOfMaps:
	case ebpf.ProgramArray:
		add = s.addTailCall
	default:
		return nil
	}
	reader, err := bpfinfo.OpenEntries(m.ID)
	if err != nil {
		return err
	}
	defer reader.Close()
	return reader.Read(func(_ []byte, values [][]byte) error { return add(binary.LittleEndian.Uint32(values[0])) })
}

func (s *state) addTailCall(id uint32) error {
	if _, known := s.programs[id]; known {
		return nil
	}
	program, err := oneProgram(strconv.Itoa(int(id)))
	if err == nil {
		s.addProgram(program)
	}
	return err
}

func (s *state) addInnerMap(id uint32) error {
	if s.has(id) {
		return nil
	}
	inner, err := bpfinfo.MapByID(id)
	if err != nil {
		return err
	}
	// A loader may name inner maps after a declared one, whose entries they must not be taken for.
	if slices.ContainsFunc(s.maps, func(m annex.Map) bool { return m.Name == inner.Name }) {
		inner.Name = ""
	}
	s.maps = append(s.maps, *inner)
	return nil
}
