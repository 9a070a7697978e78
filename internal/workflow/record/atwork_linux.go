package record

import (
	"cmp"
	"slices"
	"time"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
	"hotbee/internal/format/perfdata"
)

// atWork serves Options.OnlyAtWork. It holds back all records of programs, and writes those of a program, with its
// code, once a window has a sample in it. So it remembers only names and addresses.
type atWork struct {
	session *Session
	// live is sorted by address. ended waits for the samples that are still in their rings.
	live, ended []*heldSymbol
	// All that ever ended lies from lowest to highest, and the kernel's own code does not.
	lowest, highest uint64
	programs        map[uint32]*heldProgram
	// programAt knows the functions of the programs that could be opened when their load was reported.
	programAt map[uint64]uint32
	// btfs and maps are those in the window.
	btfs, maps map[uint32]bool
	// unseen are the samples of this pass.
	unseen []byte
	sample perfdata.Sample
}

type heldSymbol struct {
	perfdata.Ksymbol
	end      *perfdata.Ksymbol
	inWindow bool
}

type heldProgram struct {
	load      perfdata.BPFEvent
	functions []uint64
	inWindow  bool
}

// endedFor is far longer than a sample waits in its ring.
const endedFor = 4 * tickInterval

func newAtWork(s *Session) *atWork {
	return &atWork{
		session: s, programs: map[uint32]*heldProgram{}, programAt: map[uint64]uint32{},
		btfs: map[uint32]bool{}, maps: map[uint32]bool{},
	}
}

// filter appends the records that are not about programs. If they are news, it takes note of the others,
// and appends those that end something which the window has.
func (w *atWork) filter(dst, records []byte, areNews bool) []byte {
	decoder := w.session.decoder
	for _, record := range perfdata.Records(records) {
		passes := true
		switch record.Type {
		case perfdata.RecordKsymbol:
			symbol, _ := decoder.Ksymbol(record)
			_, _, isProgram := bpfprog.SplitSymbol(symbol.Name)
			passes = !isProgram || areNews && w.noteSymbol(symbol)
		case perfdata.RecordBPFEvent:
			event, _ := decoder.BPFEvent(record)
			passes = areNews && w.noteEvent(event)
		default:
		}
		if passes {
			dst = record.Append(dst)
		}
	}
	return dst
}

func (w *atWork) find(addr uint64) (at int, found bool) {
	return slices.BinarySearchFunc(w.live, addr, func(s *heldSymbol, addr uint64) int { return cmp.Compare(s.Addr, addr) })
}

func (w *atWork) noteSymbol(symbol perfdata.Ksymbol) (passes bool) {
	at, found := w.find(symbol.Addr)
	switch {
	case !symbol.Unregister && found: // its end was lost, or is in a ring that is read later
		w.live[at] = &heldSymbol{Ksymbol: symbol}
	case !symbol.Unregister:
		w.live = slices.Insert(w.live, at, &heldSymbol{Ksymbol: symbol})
	case found && w.live[at].Origin.Time <= symbol.Origin.Time:
		held := w.live[at]
		held.end = &symbol
		w.live = slices.Delete(w.live, at, at+1)
		w.ended = append(w.ended, held)
		w.lowest = min(cmp.Or(w.lowest, held.Addr), held.Addr)
		w.highest = max(w.highest, held.Addr+uint64(held.Length))
		return held.inWindow
	}
	return false
}

func (w *atWork) noteEvent(event perfdata.BPFEvent) (passes bool) {
	if event.Kind == perfdata.BPFLoad {
		w.program(event.ID).load = event
		return false
	}
	held := w.programs[event.ID]
	return held != nil && held.inWindow
}

func (w *atWork) program(id uint32) *heldProgram {
	if w.programs[id] == nil {
		w.programs[id] = &heldProgram{load: perfdata.BPFEvent{Kind: perfdata.BPFLoad, ID: id}}
	}
	return w.programs[id]
}

func (w *atWork) opened(program *annex.Program) {
	w.program(program.ID).functions = slices.Clone(program.FuncAddrs)
	for _, addr := range program.FuncAddrs {
		w.programAt[addr] = program.ID
	}
}

// forget also ends the symbols whose own end was lost, or was read before their start.
func (w *atWork) forget(id uint32) {
	held := w.programs[id]
	if held == nil {
		return
	}
	delete(w.programs, id)
	for _, addr := range held.functions {
		if w.programAt[addr] != id {
			continue
		}
		delete(w.programAt, addr)
		if at, found := w.find(addr); found && w.live[at].Origin.Time <= held.load.Origin.Time {
			w.live = slices.Delete(w.live, at, at+1)
		}
	}
}

// beginWindow drops the symbols that no living program has, and that are too old to be waiting for their end.
func (w *atWork) beginWindow() {
	const lifeOfUnopened = uint64(time.Minute)
	now := w.session.now()
	w.live = slices.DeleteFunc(w.live, func(s *heldSymbol) bool {
		tag, name, _ := bpfprog.SplitSymbol(s.Name)
		isClassic := name == "" && tag != "" // such as a seccomp filter, which has no ID
		return !isClassic && s.Origin.Time != 0 && w.programAt[s.Addr] == 0 && s.Origin.Time+lifeOfUnopened < now
	})
	for _, symbol := range slices.Concat(w.live, w.ended) {
		symbol.inWindow = false
	}
	for _, held := range w.programs {
		held.inWindow = false
	}
	clear(w.btfs)
	clear(w.maps)
}

// keepSampled comes after the pass has read the loads, since a sample may be of a program that is new.
func (w *atWork) keepSampled() {
	for _, record := range perfdata.Records(w.unseen) {
		if record.Type != perfdata.RecordSample || w.session.decoder.Sample(record, &w.sample) != nil {
			continue
		}
		w.keepAt(w.sample.IP, w.sample.Time)
		for _, addr := range w.sample.Callchain {
			w.keepAt(addr, w.sample.Time)
		}
	}
	w.unseen = w.unseen[:0]
	if len(w.ended) == 0 {
		return
	}
	now := w.session.now()
	w.ended = slices.DeleteFunc(w.ended, func(s *heldSymbol) bool { return s.end.Origin.Time+uint64(endedFor) < now })
}

func (w *atWork) keepAt(addr, time uint64) {
	has := func(s *heldSymbol) bool { return addr-s.Addr < uint64(s.Length) && s.Origin.Time <= time }
	at := 0
	// Most addresses are the kernel's own, and lie on one side of all programs.
	if count := len(w.live); count > 0 && addr >= w.live[count-1].Addr {
		at = count
	} else if count > 0 && addr >= w.live[0].Addr {
		at, _ = w.find(addr + 1)
	}
	if at > 0 && has(w.live[at-1]) {
		w.keepSymbol(w.live[at-1])
		w.keepProgram(w.programAt[w.live[at-1].Addr])
		return
	}
	if addr < w.lowest || addr >= w.highest {
		return
	}
	for _, symbol := range w.ended {
		if has(symbol) && time <= symbol.end.Origin.Time {
			w.keepSymbol(symbol)
		}
	}
}

func (w *atWork) keepSymbol(symbol *heldSymbol) {
	if symbol.inWindow {
		return
	}
	stream := w.session.stream
	symbol.inWindow = true
	stream.batch = symbol.Append(stream.batch, stream.Attr())
	if symbol.end != nil {
		stream.batch = symbol.end.Append(stream.batch, stream.Attr())
	}
}

func (w *atWork) keepProgram(id uint32) {
	held := w.programs[id]
	if held == nil || held.inWindow {
		return
	}
	s := w.session
	held.inWindow = true
	for _, addr := range held.functions {
		if at, found := w.find(addr); found {
			w.keepSymbol(w.live[at])
		}
	}
	s.stream.batch = held.load.Append(s.stream.batch, s.stream.Attr())
	// Code does not count towards a window's size, or a large program would end each as soon as it began.
	start := len(s.stream.batch)
	w.writeCode(id)
	s.stream.gained -= int64(len(s.stream.batch) - start)
	for _, extension := range s.options.Extensions {
		if extension.AtWork != nil {
			s.fail(extension.AtWork(s.stream, id))
		}
	}
	s.stream.sendIfLarge()
}

// writeCode leaves out what has just gone. A reader counts such a program as missed.
func (w *atWork) writeCode(id uint32) {
	stream := w.session.stream
	program, err := bpfinfo.ProgramByID(id)
	if err != nil {
		return
	}
	if program.BTFID != 0 {
		writeOnce(stream, w.btfs, program.BTFID, bpfinfo.BTFByID)
	}
	for _, mapID := range program.MapIDs {
		writeOnce(stream, w.maps, mapID, bpfinfo.MapByID)
	}
	stream.Annex(program)
	stream.KeepKernel(bpfasm.KernelTargets(program, isa.Host(), w.session.programs.callBase)...)
}

func writeOnce[A annex.Annex](stream *Stream, written map[uint32]bool, id uint32, fetch func(uint32) (A, error)) {
	if written[id] {
		return
	}
	written[id] = true
	if object, err := fetch(id); err == nil {
		stream.Annex(object)
	}
}
