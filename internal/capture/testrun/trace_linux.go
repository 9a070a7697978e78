package testrun

import (
	"encoding/binary"
	"errors"

	"github.com/cilium/ebpf"

	"hotbee/internal/compile/instrument"
)

// Step runs the program once on one of its Inputs, and names what it returned.
func (d *Driver) Step(input int) (verdict string, err error) {
	d.next = input
	if _, err := d.call(&d.inputs[input], 1); err != nil {
		return "", d.refused(err)
	}
	return d.kind.verdictName(int32(d.attr.returned)), nil
}

// Trace is what an instrumented copy has written about its runs.
type Trace struct {
	memory *ebpf.Memory
	buffer []byte
}

// Trace is for a program that came from instrument.Collection.
func (p *Program) Trace() (*Trace, error) {
	memory, err := p.collection.Maps[instrument.MapName].Memory()
	if err != nil {
		return nil, err
	}
	return &Trace{memory: memory, buffer: make([]byte, instrument.LogSize)}, nil
}

// TakeLog empties the ring, and returns it oldest entry first in a buffer that is reused.
// length also counts the entries that were overwritten.
func (t *Trace) TakeLog() (log []byte, length uint64, err error) {
	var header [instrument.LogOffset]byte
	if _, err := t.memory.ReadAt(header[:], 0); err != nil {
		return nil, 0, err
	}
	written := binary.NativeEndian.Uint64(header[:])
	kept := min(written, instrument.LogSize)
	oldest := (written - kept) % instrument.LogSize
	log = t.buffer[:kept]
	_, olderErr := t.memory.ReadAt(log[:kept-oldest], int64(instrument.LogOffset+oldest))
	_, newerErr := t.memory.ReadAt(log[kept-oldest:], instrument.LogOffset)
	_, emptyErr := t.memory.WriteAt(make([]byte, len(header)), 0)
	return log, written / instrument.LogEntrySize, errors.Join(olderErr, newerErr, emptyErr)
}

// Counts returns how often each of the program's blocks has run.
func (t *Trace) Counts(blocks int) ([]uint64, error) {
	counters := make([]byte, blocks*instrument.CounterSize)
	if _, err := t.memory.ReadAt(counters, instrument.CountersOffset); err != nil {
		return nil, err
	}
	counts := make([]uint64, blocks)
	_, err := binary.Decode(counters, binary.NativeEndian, counts)
	return counts, err
}
