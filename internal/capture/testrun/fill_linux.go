package testrun

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"hotbee/internal/format/btfvalue"
)

// Fill is what goes in one map before the first run.
type Fill struct {
	Map     string
	Entries []btfvalue.Entry
	// TailCalls name the programs that go in a program array, one for each entry.
	TailCalls []string
}

// IsPerCPU reports whether the entries of a Fill for this type of map have a value for each possible CPU.
func IsPerCPU(kind ebpf.MapType) bool {
	return kind == ebpf.PerCPUArray || kind == ebpf.PerCPUHash || kind == ebpf.LRUCPUHash
}

// Fill passes over a map that the program cannot reach.
func (p *Program) Fill(fill Fill) error {
	m := p.collection.Maps[fill.Map]
	if m == nil {
		return nil
	}
	for i, entry := range fill.Entries {
		var err error
		switch {
		case fill.TailCalls != nil:
			err = m.Put(entry.Key, p.collection.Programs[fill.TailCalls[i]])
		case IsPerCPU(m.Type()):
			err = m.Put(entry.Key, entry.Values)
		case m.KeySize() == 0:
			err = m.Put(nil, entry.Values[0])
		default:
			err = m.Put(entry.Key, entry.Values[0])
		}
		if errors.Is(err, unix.E2BIG) || errors.Is(err, unix.ENOSPC) {
			const text = "map %s, entry %d: it is beyond the map's max_entries of %d"
			return fmt.Errorf(text, fill.Map, i+1, m.MaxEntries())
		}
		if err != nil {
			return fmt.Errorf("map %s, entry %d: the kernel refuses it: %w", fill.Map, i+1, err)
		}
	}
	return nil
}
