package binaries

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/debuginfo"
	"hotbee/internal/format/elffile"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/debuginfod"
)

// KernelFiles are the files of one build of the kernel's image, or of a module. The zero value has none.
type KernelFiles struct {
	// code has the instructions, and debug the DWARF. They may be the same, and either may be nil.
	code, debug *kernelFile
	// Refusal says why a file that was found, or named, is not used.
	Refusal error
}

type kernelFile struct {
	*Binary
	// shift turns a runtime address into the file's. In a module that holds only for .text.
	shift uint64
}

// Binaries returns the files, which the caller closes.
func (k *KernelFiles) Binaries() (binaries []*Binary) {
	for _, file := range slices.Compact([]*kernelFile{k.code, k.debug}) {
		if file != nil {
			binaries = append(binaries, file.Binary)
		}
	}
	return binaries
}

// ImageFiles finds the recorded kernel's vmlinux.
func (f *Finder) ImageFiles(ref KernelRef) *KernelFiles {
	if isZero(ref.BuildID) {
		ref.BuildID = nil
	}
	candidates := slices.Concat(f.vmlinuxCandidates(ref), f.cached(ref.BuildID, "debug"))
	if f.options.Vmlinux != "" {
		candidates = []string{f.options.Vmlinux}
	}
	return f.kernelFiles(candidates, ref.BuildID, func(name string) (*kernelFile, error) {
		file, err := openMatching(name, Ref{BuildID: ref.BuildID})
		if err != nil {
			return nil, err
		}
		found := &kernelFile{Binary: f.newBinary(file, name, Ref{})}
		for s := range found.symbols().All() {
			if s.Name == ref.RefSymbol && ref.RefAddr != 0 {
				found.shift = s.Addr - ref.RefAddr
			}
		}
		return found, nil
	})
}

// ModuleFiles finds the .ko file of a module that was loaded at ref.Addr, and its debug file.
// The name is without brackets. The build ID must be known.
func (f *Finder) ModuleFiles(name string, ref Ref) *KernelFiles {
	if isZero(ref.BuildID) {
		return &KernelFiles{}
	}
	candidates := slices.Concat(f.moduleCandidates(ref), f.cached(ref.BuildID, "debug"), f.installedModules(name, ref))
	return f.kernelFiles(candidates, ref.BuildID, func(name string) (*kernelFile, error) {
		file, err := openModule(name, ref)
		if err != nil {
			return nil, err
		}
		found := &kernelFile{Binary: f.newBinary(file, name, Ref{})}
		sections, _ := file.Sections() // without them it has no symbols either
		if i := slices.IndexFunc(sections, func(s elffile.Section) bool { return s.Name == ".text" }); i >= 0 {
			found.shift = sections[i].Addr - ref.Addr
		}
		return found, nil
	})
}

// installedModules searches a release's folders for the files of a module, in whose names - stands for _ too.
func (f *Finder) installedModules(name string, ref Ref) (paths []string) {
	if ref.Release == "" {
		return nil
	}
	visit := func(found string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // a folder that cannot be read has no module for us
		}
		stem, _, isModule := strings.Cut(entry.Name(), ".ko")
		if isModule && strings.ReplaceAll(stem, "-", "_") == name {
			paths = append(paths, found)
		}
		return nil
	}
	for _, folder := range []string{debugRoot + "/lib/modules", debugRoot + "/usr/lib/modules", "/lib/modules"} {
		// The slash at the end follows a link.
		_ = filepath.WalkDir(under(f.options.SymFS, path.Join(folder, ref.Release))+string(os.PathSeparator), visit)
	}
	return paths
}

// kernelFiles takes the first candidate that has code, and the first that has DWARF.
func (f *Finder) kernelFiles(
	candidates []string, buildID []byte, open func(name string) (*kernelFile, error),
) *KernelFiles {
	files := &KernelFiles{}
	for candidate := range f.orDownloaded(slices.Values(candidates), buildID, debuginfod.DebugInfo) {
		file, err := open(candidate)
		if err != nil {
			if errors.Is(err, ErrMismatch) || candidate == f.options.Vmlinux {
				files.Refusal = cmp.Or(files.Refusal, err)
			}
			continue
		}
		text := file.file.Section(".text")
		if files.code == nil && text != nil && text.Type == elf.SHT_PROGBITS {
			files.code = file
		}
		if files.debug == nil && debuginfo.Has(file.file) {
			files.debug = file
		}
		if files.code != file && files.debug != file {
			_ = file.Close() // it was only read
		}
		if files.code != nil && files.debug != nil {
			return &KernelFiles{code: files.code, debug: files.debug}
		}
	}
	return files
}

// Source returns the line at a runtime address in a function, and the inlined calls around it.
func (k *KernelFiles) Source(function annex.Symbol, addr uint64) (profile.SourceLine, []profile.InlinedCall) {
	if k.debug == nil {
		return profile.SourceLine{}, nil
	}
	symbol, err := k.debug.find(function.Name, function.Start)
	if err != nil {
		return profile.SourceLine{}, nil
	}
	return k.debug.sourceAt(symbol.Addr + addr - function.Start)
}

// find returns the file's symbol for a function of the running kernel.
func (k *kernelFile) find(name string, start uint64) (elffile.Symbol, error) {
	if s, ok := k.symbols().Lookup(start + k.shift); ok && s.Addr == start+k.shift && s.Name == name {
		return s, nil
	}
	// It has an alias, or lies in a section of a module whose place is not recorded.
	var namesakes []elffile.Symbol
	for s := range k.symbols().All() {
		if s.Name == name && s.Addr == start+k.shift {
			return s, nil
		} else if s.Name == name {
			namesakes = append(namesakes, s)
		}
	}
	if len(namesakes) != 1 || k.file.Type != elf.ET_REL {
		return elffile.Symbol{}, fmt.Errorf("%s does not say where %s is", k.path, name)
	}
	return namesakes[0], nil
}
