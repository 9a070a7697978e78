package names

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
)

// kernelLoader returns a function that loads a kernel's symbols, once.
func (s *Sources) kernelLoader(ref binaries.KernelRef) func() (*kallsyms.Table, error) {
	if s.loadKernel == nil || !reflect.DeepEqual(ref, s.kernelRef) {
		finder := binaries.NewFinder(s.options)
		s.kernelRef = ref
		s.loadKernel = sync.OnceValues(func() (*kallsyms.Table, error) { return finder.Kernel(ref) })
	}
	return s.loadKernel
}

// PreloadKernel starts to read a kernel's symbols on another core. Only the first call has an effect.
func (s *Sources) PreloadKernel(ref binaries.KernelRef) {
	if s.loadKernel != nil {
		return
	}
	load := s.kernelLoader(ref)
	go func() { _, _ = load() }() // whoever needs the symbols reports a failure
}

func (s *Sources) prepareKernel(ref binaries.KernelRef, byHotbee bool) {
	load := s.kernelLoader(ref)
	s.foreignKernel = sync.OnceValues(func() (*kallsyms.Table, error) {
		// A recording of hotbee's has all the names that its kernel would give, and reads alike everywhere.
		if byHotbee && s.options.Kallsyms == "" && s.options.Vmlinux == "" {
			return nil, binaries.ErrNotFound
		}
		table, err := load()
		if err != nil {
			s.note(fmt.Errorf("kernel addresses are shown without names: %w", err))
		}
		return table, err
	})
}

// Lookup names a kernel address. It implements profile.KernelSymbols.
func (s *Sources) Lookup(addr uint64) (annex.Symbol, bool) {
	if symbol, ok := s.kernel.lookup(addr); ok {
		return symbol, true
	}
	if table, err := s.foreignKernel(); err == nil {
		return table.Lookup(addr)
	}
	return annex.Symbol{}, false
}

// Address finds a kernel symbol. It implements profile.KernelSymbols.
func (s *Sources) Address(name string) (uint64, bool) {
	if i := slices.IndexFunc(s.kernel, func(symbol annex.Symbol) bool { return symbol.Name == name }); i >= 0 {
		return s.kernel[i].Start, true
	}
	if table, err := s.foreignKernel(); err == nil {
		return table.Address(name)
	}
	return 0, false
}

// InModule names an address in a module, whose name is in brackets. A module's file comes before
// the kernel's list, which may be of a boot that placed modules otherwise.
func (s *Sources) InModule(name string, mapping *perfdata.Mmap, addr uint64) (annex.Symbol, bool) {
	if symbol, ok := s.kernel.lookup(addr); ok {
		return symbol, true
	}
	if table := s.module(name, mapping); table != nil {
		if symbol, ok := table.Lookup(addr); ok {
			return symbol, true
		}
	}
	symbol, ok := s.Lookup(addr)
	return symbol, ok && "["+symbol.Module+"]" == name
}

// module returns the names in a module's .ko file, or nil.
func (s *Sources) module(name string, mapping *perfdata.Mmap) *kallsyms.Table {
	s.mutex.Lock()
	load := s.modules[mapping]
	if load == nil {
		load = sync.OnceValue(func() *kallsyms.Table { return s.loadModule(name, mapping) })
		s.modules[mapping] = load
	}
	s.mutex.Unlock()
	return load()
}

func (s *Sources) moduleRef(mapping *perfdata.Mmap) binaries.Ref {
	ref := binaries.Ref{Path: mapping.Path, BuildID: mapping.BuildID, Addr: mapping.Start, Release: s.header.OSRelease}
	for _, id := range s.header.BuildIDs {
		if id.Path == mapping.Path && len(ref.BuildID) == 0 {
			ref.BuildID = id.ID
		}
	}
	return ref
}

func (s *Sources) loadModule(name string, mapping *perfdata.Mmap) *kallsyms.Table {
	table, err := s.finder.Module(s.moduleRef(mapping))
	if errors.Is(err, binaries.ErrMismatch) {
		s.note(fmt.Errorf("addresses in %s may be shown without names: %w", name, err))
	}
	return table
}
