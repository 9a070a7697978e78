package names

import (
	"slices"
	"strings"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
)

// kernelCode is what there is of the kernel's instructions and lines.
type kernelCode struct {
	recorded map[codeKey][]byte
	// files has those of the image under nil, and else a module's.
	files map[*perfdata.Mmap]func() *binaries.KernelFiles
}

// codeKey has the name too, since one module may follow another at an address.
type codeKey struct {
	start uint64
	name  string
}

func (k *kernelCode) add(functions []annex.Code) {
	if k.recorded == nil {
		k.recorded = map[codeKey][]byte{}
	}
	for _, function := range functions {
		k.recorded[codeKey{function.Start, function.Name}] = function.Bytes
	}
}

// RecordedCode returns the code that the recording holds of a kernel function, or nil.
func (s *Sources) RecordedCode(function annex.Symbol) []byte {
	return s.kernelCode.recorded[codeKey{function.Start, function.Name}]
}

// KernelCode joins a function's code, which may be nil, with what the kernel's files have.
// module is the mapping of the function's module, or nil for the kernel's image.
func (s *Sources) KernelCode(function annex.Symbol, code []byte, module *perfdata.Mmap) (*binaries.KernelCode, error) {
	return s.kernelFiles(function.Module, module).Function(function, code, func(addr uint64) (annex.Symbol, bool) {
		isThere := func(other annex.Symbol) bool { return other.Module == function.Module && addr-other.Start < other.Size }
		if i := slices.IndexFunc(s.Transient, isThere); i >= 0 {
			return s.Transient[i], true
		}
		return s.Lookup(addr)
	})
}

// KernelSource returns the line at an address in a function, and the inlined calls around it,
// if a debug file is at hand.
func (s *Sources) KernelSource(
	function annex.Symbol, module *perfdata.Mmap, addr uint64,
) (profile.SourceLine, []profile.InlinedCall) {
	return s.kernelFiles(function.Module, module).Source(function, addr)
}

func (s *Sources) kernelFiles(name string, module *perfdata.Mmap) *binaries.KernelFiles {
	if module == nil && name != "" {
		return &binaries.KernelFiles{} // it was made at run time, or its module's mapping is unknown
	}
	s.mutex.Lock()
	if s.kernelCode.files == nil {
		s.kernelCode.files = map[*perfdata.Mmap]func() *binaries.KernelFiles{}
	}
	open := s.kernelCode.files[module]
	if open == nil {
		open = sync.OnceValue(func() *binaries.KernelFiles { return s.openKernelFiles(name, module) })
		s.kernelCode.files[module] = open
	}
	s.mutex.Unlock()
	return open()
}

func (s *Sources) openKernelFiles(name string, module *perfdata.Mmap) (files *binaries.KernelFiles) {
	if module == nil {
		files = s.finder.ImageFiles(s.kernelRef)
	} else {
		files = s.finder.ModuleFiles(name, s.moduleRef(module))
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.opened = append(s.opened, files.Binaries()...)
	return files
}

// KernelBuild tells the builds of the kernel's image apart, or those of a module.
func (s *Sources) KernelBuild(module *perfdata.Mmap) string {
	id := s.kernelRef.BuildID
	if module != nil {
		id = s.moduleRef(module).BuildID
	}
	// Older files pad a build ID with zeros.
	return s.header.OSRelease + " " + strings.TrimRight(string(id), "\x00")
}
