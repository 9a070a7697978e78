package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
)

// history knows what exists now, so that a new window can start with it, and so that what has ended can be forgotten.
//
// Rings are read one after another, so a record may arrive after a later one, and a sample after
// the end of what it hit. Changes therefore wait in recent, and a new window repeats those as they are.
type history struct {
	decoder *perfdata.Decoder
	forget  func(programID uint32)

	recent          []change
	newest, horizon uint64
	settledAt       time.Time

	processes map[int32]*process
	symbols   map[uint64]perfdata.Ksymbol
	programs  map[uint32]perfdata.BPFEvent
}

type change struct {
	time   uint64
	record perfdata.Record
}

type process struct {
	threads  map[int32]string
	mappings []*perfdata.Mmap // shared with its parent and children, so never changed in place
}

const settleTime = 50 * time.Millisecond

func newHistory(decoder *perfdata.Decoder, forget func(uint32)) *history {
	return &history{
		decoder:   decoder,
		forget:    forget,
		processes: map[int32]*process{},
		symbols:   map[uint64]perfdata.Ksymbol{},
		programs:  map[uint32]perfdata.BPFEvent{},
	}
}

func (h *history) add(record perfdata.Record) {
	if origin, err := h.decoder.Origin(record); err == nil {
		record.Body = slices.Clone(record.Body)
		h.recent = append(h.recent, change{origin.Time, record})
		h.newest = max(h.newest, origin.Time)
	}
}

// settle applies the changes that nothing can precede any more. Call it after reading every ring.
func (h *history) settle(now time.Time) {
	if now.Sub(h.settledAt) < settleTime {
		return
	}
	slices.SortStableFunc(h.recent, func(a, b change) int { return cmp.Compare(a.time, b.time) })
	settled := 0
	for ; settled < len(h.recent) && h.recent[settled].time <= h.horizon; settled++ {
		h.apply(h.recent[settled].record)
	}
	h.recent = slices.Delete(h.recent, 0, settled)
	h.horizon = h.newest
	h.settledAt = now
}

// apply ignores errors: add has decoded the origin, and the rest comes from the kernel or from this package.
func (h *history) apply(record perfdata.Record) {
	switch record.Type {
	case perfdata.RecordKsymbol:
		if symbol, _ := h.decoder.Ksymbol(record); symbol.Unregister {
			delete(h.symbols, symbol.Addr)
		} else {
			h.symbols[symbol.Addr] = symbol
		}
	case perfdata.RecordBPFEvent:
		if event, _ := h.decoder.BPFEvent(record); event.Kind == perfdata.BPFUnload {
			delete(h.programs, event.ID)
			h.forget(event.ID)
		} else {
			h.programs[event.ID] = event
		}
	case perfdata.RecordComm:
		comm, _ := h.decoder.Comm(record)
		if comm.Exec {
			delete(h.processes, comm.Pid)
		}
		h.process(comm.Pid).threads[comm.Tid] = comm.Name
	case perfdata.RecordMmap, perfdata.RecordMmap2:
		m, _ := h.decoder.Mmap(record)
		p := h.process(m.Pid)
		isReplaced := func(old *perfdata.Mmap) bool {
			return m.Start <= old.Start && old.Start+old.Length <= m.Start+m.Length
		}
		remaining := slices.DeleteFunc(slices.Clone(p.mappings), isReplaced)
		p.mappings = append(remaining, &m)
	default:
		task, _ := h.decoder.Task(record)
		h.applyTask(&task)
	}
}

func (h *history) applyTask(task *perfdata.Task) {
	if task.Exit {
		p := h.process(task.Pid)
		delete(p.threads, task.Tid)
		if len(p.threads) == 0 {
			delete(h.processes, task.Pid)
		}
		return
	}
	parent := cmp.Or(h.processes[task.ParentPid], &process{})
	if task.Pid != task.ParentPid {
		h.processes[task.Pid] = &process{threads: map[int32]string{}, mappings: parent.mappings}
	}
	h.process(task.Pid).threads[task.Tid] = parent.threads[task.ParentTid]
}

func (h *history) process(pid int32) *process {
	if h.processes[pid] == nil {
		h.processes[pid] = &process{threads: map[int32]string{}}
	}
	return h.processes[pid]
}

// dropEnded forgets the processes whose EXIT records were lost.
func (h *history) dropEnded() {
	maps.DeleteFunc(h.processes, func(pid int32, _ *process) bool { return pid > 0 && procfs.IsGone(int(pid)) })
}

// symbolNames gives the name that was last reported at each address. It may have been withdrawn just now.
func (h *history) symbolNames() map[uint64]string {
	names := map[uint64]string{}
	for addr, symbol := range h.symbols {
		names[addr] = symbol.Name
	}
	for _, c := range h.recent {
		if c.record.Type == perfdata.RecordKsymbol {
			symbol, _ := h.decoder.Ksymbol(c.record)
			names[symbol.Addr] = symbol.Name
		}
	}
	return names
}

// appendTo encodes all that exists, as having been there from the time 0, and then the recent changes.
func (h *history) appendTo(dst []byte) []byte {
	attr := &h.decoder.Events[0].Attr
	for _, pid := range slices.Sorted(maps.Keys(h.processes)) {
		p := h.processes[pid]
		for _, tid := range slices.Sorted(maps.Keys(p.threads)) {
			if name := p.threads[tid]; name != "" {
				comm := perfdata.Comm{Origin: perfdata.Origin{Pid: pid, Tid: tid}, Pid: pid, Tid: tid, Name: name}
				dst = comm.Append(dst, attr)
			}
		}
		for _, shared := range p.mappings {
			m := *shared
			m.Origin = perfdata.Origin{Pid: pid, Tid: pid}
			m.Pid, m.Tid = pid, pid
			dst = m.Append(dst, attr)
		}
	}
	// The oldest goes first, so that one whose end was lost gives way to its successor.
	byAge := func(a, b perfdata.Ksymbol) int {
		return cmp.Or(cmp.Compare(a.Origin.Time, b.Origin.Time), cmp.Compare(a.Addr, b.Addr))
	}
	for _, symbol := range slices.SortedFunc(maps.Values(h.symbols), byAge) {
		symbol.Origin.Time = 0
		dst = symbol.Append(dst, attr)
	}
	for _, id := range slices.Sorted(maps.Keys(h.programs)) {
		event := h.programs[id]
		event.Origin.Time = 0
		dst = event.Append(dst, attr)
	}
	for _, c := range h.recent {
		dst = c.record.Append(dst)
	}
	return dst
}
