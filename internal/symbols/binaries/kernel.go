package binaries

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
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
	// End is the end of the kernel's mapping.
	End uint64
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
		refusal = checkRunningKernel(ref)
		if refusal == nil {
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
	if ref.Release == "" && !spansRunningKernel(ref) {
		return fmt.Errorf("the recording does not say which kernel it is from, so its symbols are %w; "+
			"if it is the running one, add --kallsyms /proc/kallsyms", ErrNotFound)
	}
	return nil
}

// spansRunningKernel serves the file of a killed perf, which lacks a header. The start alone
// proves nothing, since without KASLR all kernels share it.
func spansRunningKernel(ref KernelRef) bool {
	if ref.End == 0 {
		return false
	}
	table, err := readKallsyms(runningSymbols, KernelRef{})
	if err != nil {
		return false
	}
	at := func(name string, want uint64) bool {
		addr, ok := table.Address(name)
		return ok && addr == want
	}
	return at(ref.RefSymbol, ref.RefAddr) && (at("_etext", ref.End) || at("_edata", ref.End))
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

// readUnsized reads the running kernel's symbols, whose file states no size.
func readUnsized(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const usualSize = 8 << 20
	text := bytes.NewBuffer(make([]byte, 0, usualSize))
	_, err = text.ReadFrom(file)
	return text.Bytes(), err
}

func readKallsyms(name string, ref KernelRef) (*kallsyms.Table, error) {
	read := readWhole
	if name == runningSymbols {
		read = readUnsized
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
	if ref.RefSymbol != "" && ref.RefAddr != 0 {
		i := slices.IndexFunc(symbols, func(s elffile.Symbol) bool { return s.Name == ref.RefSymbol })
		if i < 0 {
			return nil, fmt.Errorf("%s has no symbol %s, so it is stripped or not a kernel", name, ref.RefSymbol)
		}
		shift = ref.RefAddr - symbols[i].Addr
	}
	return kernelTable(name, symbols, shift)
}

// kernelTable keeps one name for each function.
func kernelTable(fileName string, symbols []elffile.Symbol, shift uint64) (*kallsyms.Table, error) {
	table := elffile.NewTable(symbols)
	var functions []annex.Symbol
	for s := range table.All() {
		if best, ok := table.Lookup(s.Addr); ok && best.Name == s.Name && s.Kind != elffile.Variable {
			functions = append(functions, annex.Symbol{Start: s.Addr + shift, Size: s.Size, Name: s.Name})
		}
	}
	if len(functions) == 0 {
		return nil, fmt.Errorf("%s: %w", fileName, kallsyms.ErrEmpty)
	}
	return kallsyms.New(functions), nil
}

// Module returns the functions of a kernel module that was loaded at ref.Addr, from its file. It serves
// where Kernel knows no modules: after a reboot, or on another machine. The build ID must be known.
func (f *Finder) Module(ref Ref) (*kallsyms.Table, error) {
	refusal := fmt.Errorf("%s: %w", ref.Path, ErrNotFound)
	if isZero(ref.BuildID) {
		return nil, refusal
	}
	for _, candidate := range f.moduleCandidates(ref) {
		table, err := readModule(candidate, ref)
		if err == nil {
			return table, nil
		}
		if errors.Is(err, ErrMismatch) {
			refusal = err
		}
	}
	return nil, refusal
}

func (f *Finder) moduleCandidates(ref Ref) []string {
	return slices.Concat(f.underRoots(0, ref.Path, debugPathOf(ref.BuildID)), f.cached(ref.BuildID, "elf"))
}

// openModule reads the file into memory, since it may be compressed.
func openModule(name string, ref Ref) (*elffile.File, error) {
	contents, err := readWhole(name)
	if err != nil {
		return nil, err
	}
	file, err := elffile.ParseCompressed(contents)
	if err != nil {
		return nil, err
	}
	return file, checkIdentity(file, name, ref)
}

// readModule covers .text, which the kernel puts first. Where it puts other sections is not recorded.
func readModule(name string, ref Ref) (*kallsyms.Table, error) {
	file, err := openModule(name, ref)
	if err != nil {
		return nil, err
	}
	symbols, err := file.Symbols()
	text := file.Section(".text")
	if err != nil || text == nil {
		return nil, cmp.Or(err, kallsyms.ErrEmpty)
	}
	symbols = slices.DeleteFunc(symbols, func(s elffile.Symbol) bool { return s.Addr-text.Addr >= text.Size })
	return kernelTable(name, symbols, ref.Addr-text.Addr)
}
