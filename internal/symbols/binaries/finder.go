// Package binaries finds the files behind a recording's mappings, and names what lies at their offsets.
// It never uses a file whose build ID differs from the recorded one.
package binaries

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/buildcache"
	"hotbee/internal/symbols/debuginfod"
)

// Options say where to look. The zero value searches this machine.
type Options struct {
	// SymFS is a directory that stands for the root of the recorded machine.
	SymFS string
	// Kallsyms and Vmlinux name files with the recorded kernel's symbols.
	Kallsyms, Vmlinux string
	// BuildIDDir is perf's build-ID cache, in place of buildcache.Folders.
	BuildIDDir string
	// Download, if not nil, returns the path of a file that a server has for a build ID, or "". It is the last resort.
	Download func(buildID []byte, kind debuginfod.Kind) string
	// Mangled leaves the names of C++ and Rust as the symbol table has them.
	Mangled bool
	// Live says that the recording is being made on this machine now.
	Live bool
}

// Spell is how a user function's symbol is shown.
func (o *Options) Spell(symbol string) string {
	if o.Mangled {
		return symbol
	}
	return Demangle(symbol)
}

// Finder opens binaries. Goroutines may share it. It keeps none open: callers cache and close them.
type Finder struct {
	options Options
	caches  func() []string
}

// NewFinder touches no file.
func NewFinder(options Options) *Finder {
	if options.BuildIDDir == "" && options.SymFS != "" {
		options.BuildIDDir = filepath.Join(options.SymFS, ".debug")
	}
	f := &Finder{options, sync.OnceValue(buildcache.Folders)}
	if options.BuildIDDir != "" {
		f.caches = func() []string { return []string{options.BuildIDDir} }
	}
	return f
}

// Ref is what a recording says of a mapped file.
type Ref struct {
	Path    string
	BuildID []byte // nil if it was not recorded
	// Pid is a process that mapped the file, or 0. While it lives, the file is found in its mount namespace too.
	Pid int32
	// Arch is the recorded machine as uname or Go spells it, or "".
	Arch string
	// Release is the recorded kernel's and Addr the start of the mapping, if known. They keep this
	// machine's vDSO from standing in for another whose build ID was not recorded.
	Release string
	Addr    uint64
}

// Reasons for which a binary is not used. Test for them with errors.Is.
var (
	ErrNotFound = errors.New("not found")
	ErrMismatch = errors.New("not the file that was recorded")
	// ErrNoFile is the answer for anonymous memory and the like. It deserves no warning.
	ErrNoFile = errors.New("no file backs this mapping")
)

// MismatchError is an ErrMismatch that gives both build IDs.
type MismatchError struct {
	Path            string
	Recorded, Found []byte
}

func (e *MismatchError) Error() string {
	found := "no build ID"
	if e.Found != nil {
		found = "build ID " + hex.EncodeToString(e.Found)
	}
	return fmt.Sprintf("%s has %s, but %x was recorded", e.Path, found, e.Recorded)
}

// Unwrap returns ErrMismatch.
func (e *MismatchError) Unwrap() error { return ErrMismatch }

// sameBuild allows for perf's cutting long IDs, and for its older versions' padding short ones with zeros.
func sameBuild(recorded, found []byte) bool {
	if len(recorded) == perfdata.MaxBuildID && len(found) > perfdata.MaxBuildID {
		found = found[:perfdata.MaxBuildID]
	}
	padding, ok := bytes.CutPrefix(recorded, found)
	return ok && len(found) > 0 && isZero(padding)
}

func isZero(id []byte) bool { return len(bytes.Trim(id, "\x00")) == 0 }

// IsAnonymous says whether a mapping's path names memory without a file, where JIT compilers put their code.
func IsAnonymous(mapping string) bool {
	for _, prefix := range []string{"//anon", "/dev/zero", "/anon_hugepage", "[heap]", "[stack", "[anon", "/SYSV"} {
		if strings.HasPrefix(mapping, prefix) {
			return true
		}
	}
	return mapping == ""
}

// Open finds the file that was mapped. docs/symbols.md gives the order of the search.
func (f *Finder) Open(ref Ref) (*Binary, error) {
	if isZero(ref.BuildID) {
		ref.BuildID = nil
	}
	if ref.Path == vdsoPath {
		return f.openVDSO(ref)
	}
	if IsAnonymous(ref.Path) || !path.IsAbs(ref.Path) && ref.BuildID == nil {
		return nil, fmt.Errorf("%s: %w", ref.Path, ErrNoFile)
	}
	var refusal error
	for candidate := range f.orDownloaded(f.candidates(ref), ref.BuildID, debuginfod.Executable) {
		file, err := openMatching(candidate, ref)
		if err == nil {
			return f.newBinary(file, candidate, ref), nil
		}
		// What the user is told concerns the path that they know, and not a guess that failed.
		if !errors.Is(err, fs.ErrNotExist) && candidate == under(f.options.SymFS, ref.Path) {
			refusal = err
		}
	}
	return nil, cmp.Or(refusal, fmt.Errorf("%s: %w", ref.Path, ErrNotFound))
}

func (f *Finder) candidates(ref Ref) iter.Seq[string] {
	recorded := func() []string { return nil }
	mapped := recorded
	if path.IsAbs(ref.Path) {
		recorded = func() []string { return []string{under(f.options.SymFS, ref.Path)} }
		if ref.Pid > 0 && f.options.SymFS == "" {
			mapped = func() []string { return mappedFiles(ref) }
		}
	}
	// Without a build ID nothing can be checked, so the live process is the best witness.
	sources := []func() []string{mapped, recorded}
	if ref.BuildID != nil {
		sources = []func() []string{recorded, func() []string { return f.elsewhere(ref) }, mapped}
	}
	return func(yield func(string) bool) {
		for _, source := range sources {
			for _, candidate := range source() {
				if !yield(candidate) {
					return
				}
			}
		}
	}
}

// elsewhere returns the guesses that only a build ID makes safe.
func (f *Finder) elsewhere(ref Ref) []string {
	name := strings.TrimSuffix(ref.Path, perfdata.DeletedSuffix)
	paths := f.underRoots(ref.Pid, name)
	if f.options.SymFS != "" {
		paths = append(paths, under(f.options.SymFS, path.Base(name)))
	}
	return append(paths, f.cached(ref.BuildID, "elf")...)
}

// underRoots places recorded paths below each directory that may be the root of the process.
func (f *Finder) underRoots(pid int32, recorded ...string) []string {
	roots := []string{f.options.SymFS}
	if pid > 0 && f.options.SymFS == "" {
		roots = append(roots, procPath(pid, "root"))
	}
	var paths []string
	for _, root := range roots {
		for _, name := range recorded {
			paths = append(paths, under(root, name))
		}
	}
	return paths
}

// under places a recorded path below root, which no ".." can leave.
func under(root, recorded string) string {
	return filepath.Join(root, filepath.FromSlash(path.Clean("/"+recorded)))
}

// cached returns the places in perf's cache for one kind of file: elf, debug, vdso or kallsyms.
func (f *Finder) cached(buildID []byte, kind string) []string {
	if len(buildID) < 2 {
		return nil
	}
	var paths []string
	for _, folder := range f.caches() {
		entry := filepath.Join(folder, buildcache.Entry(buildID))
		// Before perf 4.8 the entry was the file itself.
		paths = append(paths, filepath.Join(entry, kind), entry)
	}
	return paths
}

// orDownloaded yields some paths, and then a server's file, which is fetched only if the caller is still looking.
func (f *Finder) orDownloaded(paths iter.Seq[string], buildID []byte, kind debuginfod.Kind) iter.Seq[string] {
	return func(yield func(string) bool) {
		for candidate := range paths {
			if !yield(candidate) {
				return
			}
		}
		if f.options.Download == nil || len(buildID) < 2 {
			return
		}
		if downloaded := f.options.Download(buildID, kind); downloaded != "" {
			yield(downloaded)
		}
	}
}

func openMatching(candidate string, ref Ref) (*elffile.File, error) {
	file, err := elffile.Open(candidate)
	if err != nil {
		return nil, err
	}
	if err := checkIdentity(file, candidate, ref); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// checkIdentity goes by build ID. Lacking that, it can at least refuse another architecture's file.
func checkIdentity(file *elffile.File, name string, ref Ref) error {
	if ref.BuildID != nil {
		if found := file.BuildID(); !sameBuild(ref.BuildID, found) {
			return &MismatchError{name, ref.BuildID, found}
		}
		return nil
	}
	for prefix, machines := range machinesOf {
		if strings.HasPrefix(ref.Arch, prefix) && !slices.Contains(machines, file.Machine) {
			return fmt.Errorf("%s is not for %s, so it is %w", name, ref.Arch, ErrMismatch)
		}
	}
	return nil
}

// machinesOf lists the code that a machine runs, by the start of its name.
var machinesOf = map[string][]elf.Machine{
	"x86": {elf.EM_X86_64, elf.EM_386}, "amd64": {elf.EM_X86_64, elf.EM_386}, "i386": {elf.EM_386}, "i686": {elf.EM_386},
	"aarch64": {elf.EM_AARCH64, elf.EM_ARM}, "arm": {elf.EM_AARCH64, elf.EM_ARM},
	"ppc": {elf.EM_PPC64, elf.EM_PPC}, "s390": {elf.EM_S390}, "riscv": {elf.EM_RISCV},
	"mips": {elf.EM_MIPS}, "loong": {elf.EM_LOONGARCH},
}

// maxWholeSize bounds a kallsyms file, a perf map or a module.
const maxWholeSize = 256 << 20

func readWhole(name string) ([]byte, error) {
	file, _, err := regularfile.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readOpen(file)
}

// readOpen reads a regular file up to the size that it states, which keeps it from waiting on the likes of /proc/kmsg.
func readOpen(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxWholeSize {
		return nil, fmt.Errorf("%s is over the limit of %d MB", file.Name(), maxWholeSize>>20)
	}
	contents := make([]byte, info.Size())
	n, err := file.ReadAt(contents, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return contents[:n], err
}
