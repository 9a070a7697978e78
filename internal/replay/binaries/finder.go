// Package binaries finds the files behind a recording's mappings, and names what lies at their offsets.
// It never uses a file whose build ID differs from the recorded one.
package binaries

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"hotbee/internal/format/elffile"
)

// Options say where to look. The zero value searches this machine.
type Options struct {
	// SymFS is a directory that stands for the root of the recorded machine.
	SymFS string
	// Kallsyms and Vmlinux name files with the recorded kernel's symbols.
	Kallsyms, Vmlinux string
	// BuildIDDir is perf's build-ID cache. The default is $PERF_BUILDID_DIR, then ~/.debug.
	BuildIDDir string
}

// Finder opens binaries. Goroutines may share it. It keeps none open: callers cache and close them.
type Finder struct {
	options Options
}

// NewFinder touches no file.
func NewFinder(options Options) *Finder {
	if options.BuildIDDir == "" && options.SymFS != "" {
		options.BuildIDDir = filepath.Join(options.SymFS, ".debug")
	}
	options.BuildIDDir = cmp.Or(options.BuildIDDir, os.Getenv("PERF_BUILDID_DIR"))
	if home, err := os.UserHomeDir(); err == nil && options.BuildIDDir == "" {
		options.BuildIDDir = filepath.Join(home, ".debug")
	}
	return &Finder{options}
}

// Ref is what a recording says of a mapped file.
type Ref struct {
	Path    string
	BuildID []byte // nil if it was not recorded
	// Pid is a process that mapped the file, or 0. While it lives, its own root is searched first.
	Pid int32
	// Arch is the recorded machine as uname or Go spells it, or "".
	Arch string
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

// perfBuildIDSize is the room that perf.data has for a build ID.
const perfBuildIDSize = 20

// sameBuild allows for perf's cutting long IDs, and for its older versions' padding short ones with zeros.
func sameBuild(recorded, found []byte) bool {
	if len(recorded) == perfBuildIDSize && len(found) > perfBuildIDSize {
		found = found[:perfBuildIDSize]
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
	if IsAnonymous(ref.Path) || !path.IsAbs(ref.Path) && ref.BuildID == nil {
		return nil, fmt.Errorf("%s: %w", ref.Path, ErrNoFile)
	}
	var firstRefusal error
	for _, candidate := range f.candidates(ref) {
		file, err := openMatching(candidate, ref)
		if err == nil {
			return f.newBinary(file, candidate, ref), nil
		}
		if firstRefusal == nil && !errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(candidate, "/proc/") {
			firstRefusal = err
		}
	}
	return nil, cmp.Or(firstRefusal, fmt.Errorf("%s: %w", ref.Path, ErrNotFound))
}

func (f *Finder) candidates(ref Ref) []string {
	var paths []string
	if path.IsAbs(ref.Path) {
		for _, root := range f.roots(ref.Pid) {
			paths = append(paths, under(root, ref.Path))
		}
	}
	return append(paths, f.cached(ref.BuildID, "elf")...)
}

// roots returns the directories that may be the recorded process's root.
func (f *Finder) roots(pid int32) []string {
	switch {
	case f.options.SymFS != "":
		return []string{f.options.SymFS}
	case pid > 0:
		return []string{procPath(pid, "root"), ""}
	default:
		return []string{""}
	}
}

func procPath(pid int32, name string) string { return "/proc/" + strconv.Itoa(int(pid)) + "/" + name }

// under places a recorded path below root, which no ".." can leave.
func under(root, recorded string) string {
	return filepath.Join(root, filepath.FromSlash(path.Clean("/"+recorded)))
}

// cached returns the places in perf's cache for one kind of file: elf, debug, vdso or kallsyms.
func (f *Finder) cached(buildID []byte, kind string) []string {
	if len(buildID) < 2 || f.options.BuildIDDir == "" {
		return nil
	}
	entry := filepath.Join(f.options.BuildIDDir, buildIDPath(buildID))
	// Before perf 4.8 the entry was the file itself.
	return []string{filepath.Join(entry, kind), entry}
}

func buildIDPath(buildID []byte) string {
	return fmt.Sprintf(".build-id/%x/%x", buildID[:1], buildID[1:])
}

func openMatching(candidate string, ref Ref) (*elffile.File, error) {
	file, err := elffile.Open(candidate)
	if err != nil {
		return nil, err
	}
	if found := file.BuildID(); ref.BuildID != nil && !sameBuild(ref.BuildID, found) {
		return nil, errors.Join(&MismatchError{candidate, ref.BuildID, found}, file.Close())
	}
	return file, nil
}

// maxTextSize bounds a kallsyms file or a perf map.
const maxTextSize = 256 << 20

// readText reads a regular file up to the size that it states, which keeps it from waiting on the likes of /proc/kmsg.
func readText(name string) ([]byte, error) {
	file, size, err := elffile.OpenRegular(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > maxTextSize {
		return nil, fmt.Errorf("%s is over the limit of %d MB", name, maxTextSize>>20)
	}
	text := make([]byte, size)
	n, err := io.ReadFull(file, text)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return text[:n], err
}

// Demangle spells a C++ or Rust symbol as perf does, and returns any other name as it is.
func Demangle(name string) string { return elffile.Demangle(name) }
