// Package inspect reads the programs and maps that are loaded in the running kernel. It changes nothing.
package inspect

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/holders"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

// Programs returns the loaded programs of a name, an ID, a tag or the path of a pin, or for "" all of them.
// forCode reads the kernel's symbols, which listings of code need, instead of the programs' owners and attachments.
func Programs(name string, forCode bool) (*inventory.Programs, error) {
	name, err := resolvePin(name, "prog")
	if err != nil {
		return nil, err
	}
	programs := &inventory.Programs{Arch: isa.Host(), Source: "loaded"}
	types := btfCache{}
	err = visitOpen(bpfinfo.Programs, name, func(fd int) error {
		program, err := readProgram(fd, types)
		if err == nil {
			programs.List = append(programs.List, program)
		}
		return err
	})
	if err == nil && name != "" {
		err = programs.Keep(name)
	}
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

func addHolders(programs []inventory.Program) {
	var ids []uint32
	for _, program := range programs {
		ids = append(ids, program.ID)
	}
	found, _ := holders.Find(ids...) // what cannot be found stays unknown
	for _, program := range programs {
		if held := found[program.ID]; held != nil {
			program.Owners, program.Attachments = held.Owners, held.Attachments
		}
	}
}

// visitOpen opens each object of a kind, or only one if the name is an ID. It passes over those that have just gone.
func visitOpen(kind bpfinfo.Kind, name string, visit func(fd int) error) error {
	ids := kind.IDs(0)
	if id, err := strconv.ParseUint(name, 10, 32); err == nil {
		ids = iter.Seq2[uint32, error](func(yield func(uint32, error) bool) { yield(uint32(id), nil) })
	}
	for id, err := range ids {
		fd := -1
		if err == nil {
			fd, err = kind.Open(id)
		}
		if err == nil {
			err = visit(fd)
			unix.Close(fd)
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return host.Explain(err, host.ReadBPF)
		}
	}
	return nil
}

// resolvePin turns the path of a pin into an ID, and leaves any other name alone. kind is "prog" or "map".
func resolvePin(name, kind string) (string, error) {
	if !strings.Contains(name, "/") {
		return name, nil
	}
	var where unix.Statfs_t
	if err := unix.Statfs(name, &where); err != nil {
		return "", &os.PathError{Op: "open the pin", Path: name, Err: err}
	} else if uint32(where.Type) != unix.BPF_FS_MAGIC {
		return "", fmt.Errorf("%s is no pin: it is not on a BPF file system, such as /sys/fs/bpf", name)
	}
	fd, err := bpfinfo.OpenPinned(name)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	// A link gives its program's ID.
	if id := fdInfo(fd)[kind+"_id"]; id != "" {
		return id, nil
	}
	return "", fmt.Errorf("%s is not the pin of a %s", name, strings.Replace(kind, "prog", "program", 1))
}

func fdInfo(fd int) map[string]string { return procfs.Fields("/proc/self/fdinfo/" + strconv.Itoa(fd)) }

// btfCache reads each BTF object once. One that cannot be had is nil, and costs only names and lines.
type btfCache map[uint32]*bpfprog.BTF

func (c btfCache) get(id uint32) *bpfprog.BTF {
	types, ok := c[id]
	if !ok && id != 0 {
		if object, err := bpfinfo.BTFByID(id); err == nil {
			types, _ = bpfprog.ParseBTF(id, object.Data)
		}
		c[id] = types
	}
	return types
}

func readProgram(fd int, types btfCache) (inventory.Program, error) {
	raw, err := bpfinfo.Program(fd)
	if err != nil {
		return inventory.Program{}, err
	}
	info, err := bpfinfo.Info(fd)
	if err != nil {
		return inventory.Program{}, err
	}
	code, err := bpfprog.Parse(raw, types.get(raw.BTFID), false)
	if err != nil {
		return inventory.Program{}, err
	}
	program := &profile.Program{ID: raw.ID, Name: code.Funcs[0].Label(), Type: bpfprog.TypeName(raw.Type), Tag: code.Tag(), Code: code}
	for _, id := range raw.MapIDs {
		m, err := bpfinfo.MapByID(id)
		if err != nil {
			return inventory.Program{}, err
		}
		m.Name = code.BTF.MapName(m.Name)
		program.Maps = append(program.Maps, *m)
	}
	return inventory.Program{Program: program, LoadedAt: sinceBoot(raw.LoadTime), Runs: info.RunCount, RunTime: info.RunTime}, nil
}

func sinceBoot(nanoseconds uint64) time.Time {
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(int64(nanoseconds) - uptime.Nano()))
}
