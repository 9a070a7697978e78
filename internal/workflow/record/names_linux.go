package record

import (
	"cmp"
	"slices"

	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/harvest"
)

// names finds the symbols that a window's samples need. It belongs to the sink.
type names struct {
	*harvest.Harvester
	// former is the kernel before the last change of modules, for the samples that waited meanwhile.
	kernel, former *kallsyms.Table
	departed       []procfs.Module
	arrivedAt      map[string]uint64
	code           codeReader
	cacheErr       error
}

func newNames(events []perfdata.Event, kernel *kallsyms.Table, now func() uint64) *names {
	n := &names{kernel: kernel, arrivedAt: map[string]uint64{}}
	n.Harvester = harvest.New(perfdata.NewDecoder(events), n.lookup, now)
	return n
}

func (n *names) lookup(addr uint64) (annex.Symbol, bool) {
	table := n.kernel
	if slices.ContainsFunc(n.departed, func(m procfs.Module) bool { return addr-m.Start < m.Size }) {
		table = n.former
	}
	if table == nil {
		return annex.Symbol{}, false
	}
	symbol, found := table.Lookup(addr)
	symbol.Since = n.arrivedAt[symbol.Module]
	return symbol, found
}

// modulesChanged reads the kernel's symbols anew.
func (n *names) modulesChanged(change moduleChange) {
	table, err := procfs.KernelSymbols()
	if err != nil {
		return
	}
	if change.compact {
		table.Compact()
	}
	n.former = n.kernel
	n.kernel = table
	n.departed = change.departed
	for _, module := range change.arrived {
		n.arrivedAt[module.Name] = change.since
	}
	n.ForgetKernel()
}

func (n *names) fillCache() {
	if n.Cache != nil {
		n.cacheErr = cmp.Or(n.cacheErr, n.Cache.Fill())
	}
}

func (n *names) close() {
	if n.Cache != nil {
		n.Cache.Close()
	}
	n.Close()
	n.code.close()
}

// flush encodes the symbols that the window does not have yet.
func (n *names) flush(final bool) (records []byte) {
	for _, symbols := range n.Flush(final) {
		records = annex.Append(records, symbols)
	}
	n.former, n.departed = nil, nil
	return records
}
