// Package inventory describes BPF programs and maps for listing, whether they are loaded now or in a recording.
package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"

	"hotbee/internal/base/spelling"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
)

// Program is a load of a program, with what only the running kernel can add.
type Program struct {
	*profile.Load
	LoadedAt time.Time // zero if unknown
	// Runs and RunTime, in nanoseconds, are 0 unless the kernel has been counting.
	Runs, RunTime uint64
}

// JITHash is the SHA-256 of the native code of all functions, in hex, or "" without native code.
func (p Program) JITHash() string {
	if p.Code == nil || len(p.Code.Raw.JIT) == 0 {
		return ""
	}
	sum := sha256.Sum256(p.Code.Raw.JIT)
	return hex.EncodeToString(sum[:])
}

// JITSize is the bytes of native code, or 0 if unknown.
func (p Program) JITSize() int {
	if p.Code == nil {
		return 0
	}
	size := 0
	for _, f := range p.Code.Funcs {
		size += int(f.Size)
	}
	return size
}

// Programs are those of one kernel.
type Programs struct {
	List []Program
	Arch isa.Arch
	// Kernel names what the programs call. It may be nil.
	Kernel bpfasm.Symbols
	// Source says where they are, as in "in perf.data" or "loaded".
	Source string
}

// Recorded lists a recording's programs, without reading its samples.
func Recorded(r *replay.Recording) *Programs {
	programs := &Programs{Arch: isa.ParseArch(r.File.Header.Arch), Kernel: r.Kernel(), Source: "in " + r.Name}
	for _, load := range r.Loads() {
		programs.List = append(programs.List, Program{Load: load})
	}
	return programs
}

// Keep narrows the list to the loads that a selector matches in any way.
func (p *Programs) Keep(selector profile.Selector) error {
	var all []*profile.Load
	for _, program := range p.List {
		all = append(all, program.Load)
	}
	unmatched := func(program Program) bool { return selector.Match(program.Load) == profile.NoMatch }
	p.List = slices.DeleteFunc(p.List, unmatched)
	if len(p.List) == 0 {
		return notFound("program", p.Source, string(selector), profile.NamesIn(all))
	}
	return nil
}

func notFound(kind, source, name string, names []string) error {
	if _, err := strconv.ParseUint(name, 10, 32); err == nil {
		return fmt.Errorf("no BPF %s with ID %s is %s", kind, name, source)
	}
	return fmt.Errorf("no BPF %s named %q is %s%s", kind, name, source, spelling.Hint(name, names))
}
