package stat

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/percall"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/isa"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/workflow/stat/probeplan"
)

// probedFile is a binary that has, or may get, probes.
type probedFile struct {
	*binaries.Binary
	name   string
	held   *os.File // so that probes go into the file that was read, even if it is rebuilt meanwhile
	plan   *probeplan.Plan
	judged bool // whether the plan may seal functions has been decided
	probes *percall.File
	// escaping are the measured functions whose callers need probes.
	escaping probeplan.Callees
}

// fileSet opens each binary once, under whatever path.
type fileSet []*probedFile

func (set *fileSet) open(path string) (*probedFile, error) {
	held, _, err := elffile.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	stable := fmt.Sprint("/proc/self/fd/", held.Fd())
	name, _ := os.Readlink(stable) // the descriptor is open
	file := &probedFile{name: name, held: held, probes: percall.NewFile(stable)}
	for _, known := range *set {
		if isSameFile(known.held, held) {
			return known, held.Close()
		}
	}
	// By its own name, its separate debug file can be found. In a container, it has no name here.
	if there, _, err := elffile.OpenRegular(name); err == nil {
		if isSameFile(there, held) {
			stable = name
		}
		there.Close()
	}
	if stable == name {
		file.Binary, err = binaries.OpenFile(name)
	} else {
		file.Binary, err = binaries.NewFinder(binaries.Options{}).Open(binaries.Ref{Path: stable})
	}
	if err == nil {
		if file.plan, err = probeplan.New(file.Binary); err == nil && file.plan.Arch() != isa.Host() {
			err = fmt.Errorf("it is built for %s", file.plan.Arch())
		}
		if err != nil {
			file.Close()
			err = fmt.Errorf("%s: %w", name, err)
		}
	}
	if err != nil {
		held.Close()
		return nil, err
	}
	*set = append(*set, file)
	return file, nil
}

func isSameFile(a, b *os.File) bool {
	first, errFirst := a.Stat()
	second, errSecond := b.Stat()
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// openAt finds the binary that a process runs at an address, and the offset in it.
func (set *fileSet) openAt(pid int, addr uint64) (*probedFile, uint64, error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, 0, err
	}
	for line := range strings.Lines(string(maps)) {
		var start, end, offset uint64
		var access string
		_, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &access, &offset)
		if at := strings.IndexByte(line, '/'); err == nil && at > 0 && start <= addr && addr < end && access == "r-xp" {
			path, err := binaries.Locate(strings.TrimSuffix(strings.TrimSuffix(line[at:], "\n"), " (deleted)"), binaries.Scope{Pid: pid})
			if err != nil {
				return nil, 0, err
			}
			file, err := set.open(path)
			return file, addr - start + offset, err
		}
	}
	return nil, 0, unix.EFAULT
}

func (set *fileSet) close() {
	for _, file := range *set {
		file.Close()
		file.held.Close()
	}
}
