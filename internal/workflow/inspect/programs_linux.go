// Package inspect reads the programs and maps that are loaded in the running kernel. It changes nothing.
package inspect

import (
	"strconv"
	"strings"
	"time"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/holders"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

// Programs returns the loaded programs of a name, an ID, a tag or the path of a pin, or for "" all of them.
// forCode reads the kernel's symbols, which listings of code need,
// instead of the programs' owners and attachments.
func Programs(name string, forCode bool) (*inventory.Programs, error) {
	name, err := resolvePin(bpfinfo.Programs, name)
	if err != nil {
		return nil, err
	}
	programs, err := readPrograms(name)
	if err != nil {
		return nil, err
	}
	if !forCode {
		addHolders(programs.List)
	} else if symbols, err := procfs.KernelSymbols(); err == nil { // without them, calls are shown as numbers
		programs.Kernel = symbols
	}
	return programs, nil
}

func readPrograms(name string) (*inventory.Programs, error) {
	programs := &inventory.Programs{Arch: isa.Host(), Source: "loaded"}
	types := bpfinfo.TypesCache{}
	err := visitOpen(bpfinfo.Programs, name, func(fd int) error {
		program, err := readProgram(fd, types)
		if err == nil {
			programs.List = append(programs.List, program)
		}
		return err
	})
	if err == nil && name != "" {
		err = programs.Keep(profile.Selector(name))
	}
	return programs, err
}

func addHolders(programs []inventory.Program) {
	var ids []uint32
	for _, program := range programs {
		ids = append(ids, program.ID)
	}
	found, _ := holders.Find(ids...) // what cannot be found stays unknown
	for _, program := range programs {
		if held := found[program.ID]; held != nil {
			program.Owners = held.Owners
			program.Attachments = held.Attachments
		}
	}
}

// visitOpen opens each object of a kind, or only one if the name is an ID.
func visitOpen(kind bpfinfo.Kind, name string, visit func(fd int) error) error {
	if id, err := strconv.ParseUint(name, 10, 32); err == nil {
		return kind.Visit(uint32(id), visit)
	}
	return kind.VisitAll(visit)
}

// resolvePin turns the path of a pin into an ID, and leaves any other name alone.
func resolvePin(kind bpfinfo.Kind, name string) (string, error) {
	if !strings.Contains(name, "/") {
		return name, nil
	}
	id, err := kind.PinnedID(name)
	if err != nil {
		return "", err
	}
	return strconv.FormatUint(uint64(id), 10), nil
}

func readProgram(fd int, types bpfinfo.TypesCache) (inventory.Program, error) {
	raw, err := bpfinfo.Program(fd)
	if err != nil {
		return inventory.Program{}, err
	}
	info, err := bpfinfo.Info(fd)
	if err != nil {
		return inventory.Program{}, err
	}
	code, err := bpfprog.Parse(raw, types.Get(raw.BTFID), false)
	if err != nil {
		return inventory.Program{}, err
	}
	load := profile.LoadOf(code)
	for _, id := range raw.MapIDs {
		m, err := bpfinfo.MapByID(id)
		if err != nil {
			return inventory.Program{}, err
		}
		m.Name = code.BTF.MapName(m.Name)
		load.Maps = append(load.Maps, *m)
	}
	loadedAt := time.Now().Add(-clock.Age(raw.LoadTime))
	return inventory.Program{Load: load, LoadedAt: loadedAt, Runs: info.RunCount, RunTime: info.RunTime}, nil
}
