package binaries

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/kallsyms"
)

// KernelRef is what a recording says of its kernel. Any field may be missing.
type KernelRef struct {
	BuildID []byte
	Release string
	// RefSymbol, usually _text, lay at RefAddr. That tells where this boot placed the kernel.
	RefSymbol string
	RefAddr   uint64
}

// The running kernel's files.
const (
	runningSymbols = "/proc/kallsyms"
	runningNotes   = "/sys/kernel/notes"
	runningRelease = "/proc/sys/kernel/osrelease"
)

// Kernel returns the recorded kernel's symbols at their recorded addresses.
func (f *Finder) Kernel(ref KernelRef) (*kallsyms.Table, error) {
	if isZero(ref.BuildID) {
		ref.BuildID = nil
	}
	switch {
	case f.options.Kallsyms != "":
		return readKallsyms(f.options.Kallsyms, ref)
	case f.options.Vmlinux != "":
		return readVmlinux(f.options.Vmlinux, ref)
	}

	var refusal error
	if f.options.SymFS == "" {
		if refusal = checkRunningKernel(ref); refusal == nil {
			table, err := readKallsyms(runningSymbols, ref)
			if err == nil {
				return table, nil
			}
			refusal = err
		}
	}
	for _, candidate := range f.cached(ref.BuildID, "kallsyms") {
		if table, err := readKallsyms(candidate, ref); err == nil {
			return table, nil
		}
	}
	for _, candidate := range f.vmlinuxCandidates(ref) {
		table, err := readVmlinux(candidate, ref)
		if err == nil {
			return table, nil
		}
		if errors.Is(err, ErrMismatch) {
			refusal = cmp.Or(refusal, err)
		}
	}
	return nil, cmp.Or(refusal, fmt.Errorf("the symbols of kernel %s: %w", ref.Release, ErrNotFound))
}

// runningKernelRelease returns "" on systems other than Linux.
func runningKernelRelease() string {
	release, _ := os.ReadFile(runningRelease)
	return strings.TrimSpace(string(release))
}

// checkRunningKernel goes by build ID. Lacking that, the release must be the recorded one.
func checkRunningKernel(ref KernelRef) error {
	running := runningKernelRelease()
	if running == "" {
		return fmt.Errorf("the symbols of kernel %s: %w", ref.Release, ErrNotFound)
	}
	notes, _ := os.ReadFile(runningNotes) // a sandbox may hide them
	if found := elffile.BuildIDFromNotes(notes); ref.BuildID != nil && found != nil {
		if !sameBuild(ref.BuildID, found) {
			return &MismatchError{"the running kernel", ref.BuildID, found}
		}
		return nil
	}
	if ref.Release != "" && ref.Release != running {
		return fmt.Errorf("the running kernel is %s, not %s: %w", running, ref.Release, ErrMismatch)
	}
	if ref.Release == "" {
		// Nothing names the kernel, but its random placement all but identifies this boot.
		table, err := readKallsyms(runningSymbols, KernelRef{})
		if err != nil {
			return err
		}
		if addr, ok := table.Address(ref.RefSymbol); !ok || addr != ref.RefAddr {
			return fmt.Errorf("the recording does not identify its kernel, whose symbols are %w", ErrNotFound)
		}
	}
	return nil
}

func (f *Finder) vmlinuxCandidates(ref KernelRef) []string {
	paths := f.cached(ref.BuildID, "elf")
	if len(ref.BuildID) >= 2 {
		paths = append(paths, under(f.options.SymFS, debugPathOf(ref.BuildID)))
	}
	if ref.Release != "" {
		for _, pattern := range []string{
			"/boot/vmlinux-*", "/usr/lib/debug/boot/vmlinux-*", "/lib/modules/*/build/vmlinux",
			"/usr/lib/debug/lib/modules/*/vmlinux", "/usr/lib/debug/boot/vmlinux-*.debug",
		} {
			paths = append(paths, under(f.options.SymFS, strings.Replace(pattern, "*", ref.Release, 1)))
		}
	}
	return paths
}

func readKallsyms(name string, ref KernelRef) (*kallsyms.Table, error) {
	read := readText
	if name == runningSymbols {
		read = os.ReadFile // it states no size
	}
	text, err := read(name)
	if err != nil {
		return nil, err
	}
	table, err := kallsyms.Parse(text)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	if addr, ok := table.Address(ref.RefSymbol); ok && ref.RefAddr != 0 && addr != ref.RefAddr {
		return table.Relocated(ref.RefAddr - addr), nil
	}
	return table, nil
}

func readVmlinux(name string, ref KernelRef) (*kallsyms.Table, error) {
	file, err := openMatching(name, Ref{BuildID: ref.BuildID})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var shift uint64
	for _, s := range symbols {
		if s.Name == ref.RefSymbol && ref.RefAddr != 0 {
			shift = ref.RefAddr - s.Addr
		}
	}
	table := elffile.NewTable(symbols)
	var functions []annex.Symbol
	for s := range table.All() {
		if best, ok := table.Lookup(s.Addr); ok && best.Name == s.Name && s.Kind != elffile.Variable {
			functions = append(functions, annex.Symbol{Start: s.Addr + shift, Size: s.Size, Name: s.Name})
		}
	}
	if len(functions) == 0 {
		return nil, fmt.Errorf("%s: %w", name, kallsyms.ErrEmpty)
	}
	return kallsyms.New(functions), nil
}
