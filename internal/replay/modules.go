package replay

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
)

// moduleFile returns a function that loads a module's names from its .ko file, or gives nil.
func (s *symbolSources) moduleFile(m *perfdata.Mmap, header *perfdata.Header) func() *kallsyms.Table {
	return sync.OnceValue(func() *kallsyms.Table {
		ref := binaries.Ref{Path: m.Path, BuildID: m.BuildID, Addr: m.Start}
		for _, id := range header.BuildIDs {
			if id.Path == m.Path && len(ref.BuildID) == 0 {
				ref.BuildID = id.ID
			}
		}
		table, err := s.finder.Module(ref)
		if errors.Is(err, binaries.ErrMismatch) {
			s.note(fmt.Errorf("addresses in %s may be shown without names: %w", moduleName(m.Path), err))
		}
		return table
	})
}

// inKernel names an address in the kernel's image or in a module. A module's file comes before
// the kernel's list, which may be of a boot that placed modules otherwise.
func (s *symbolSources) inKernel(in *region, addr uint64) (annex.Symbol, bool) {
	if symbol, ok := s.kernel.lookup(addr); ok {
		return symbol, true
	}
	if in.moduleFile == nil || !strings.HasPrefix(in.name, "[") {
		return s.Lookup(addr)
	}
	if table := in.moduleFile(); table != nil {
		if symbol, ok := table.Lookup(addr); ok {
			return symbol, true
		}
	}
	symbol, ok := s.Lookup(addr)
	return symbol, ok && "["+symbol.Module+"]" == in.name
}
