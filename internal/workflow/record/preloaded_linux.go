package record

import (
	"maps"
	"slices"
	"sync"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/clock"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
)

// This file makes up the records of loads that the kernel did not report: those before the
// recording, those whose records were lost, and on a kernel before 5.1 all of them.

// keepPreloaded writes the code that is there already, with the time 0.
func (k *programKeeper) keepPreloaded(inKallsyms []annex.Symbol) {
	ids := k.session.options.OnlyPrograms
	if ids == nil {
		ids = loadedIDs()
	}
	k.keepUnannounced(ids, true)
	named := k.session.history.symbolNames()
	// That leaves trampolines and dispatchers, and without privileges the programs too.
	for i, symbol := range inKallsyms {
		_, _, isProgram := bpfprog.SplitSymbol(symbol.Name)
		_, done := named[symbol.Start]
		if done || isProgram && k.session.options.OnlyPrograms != nil {
			continue
		}
		// kallsyms has no sizes. A trampoline has at most a page, and few functions have more than 64 kB.
		length := uint64(4 << 10)
		if isProgram {
			length = 64 << 10
		}
		if i+1 < len(inKallsyms) {
			length = min(length, inKallsyms[i+1].Start-symbol.Start)
		}
		made := perfdata.Ksymbol{Addr: symbol.Start, Length: uint32(length), Kind: perfdata.KsymbolBPF, Name: symbol.Name}
		k.session.stream.Records(made.Append(nil, k.session.stream.Attr()))
	}
}

func loadedIDs() (ids []uint32) {
	for id, err := range bpfinfo.Programs.IDs(0) {
		if err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// reconcile makes the stream agree with the kernel's list of programs.
func (k *programKeeper) reconcile() {
	if !k.allowed || k.session.options.OnlyPrograms != nil {
		return
	}
	before := slices.Sorted(maps.Keys(k.known))
	ids := loadedIDs()
	k.keepUnannounced(ids, false)
	currentNames := sync.OnceValue(k.session.history.symbolNames)
	for _, id := range before {
		kept := k.known[id]
		_, isLoaded := slices.BinarySearch(ids, id)
		if !isLoaded && kept != nil && !kept.withdrawn {
			k.makeUpUnload(id, kept, currentNames)
		}
	}
}

func (k *programKeeper) makeUpUnload(id uint32, kept *keptProgram, currentNames func() map[uint64]string) {
	stream := k.session.stream
	unload := kept.madeUp
	unload.Kind = perfdata.BPFUnload
	unload.ID = id
	unload.Origin.Time = k.session.now()
	records := unload.Append(nil, stream.Attr())
	for _, symbol := range kept.symbols {
		if currentNames()[symbol.Addr] != symbol.Name {
			continue // the address has a new owner by now, whose symbol must stay
		}
		symbol.Unregister = true
		symbol.Origin = unload.Origin
		records = symbol.Append(records, stream.Attr())
	}
	stream.Records(records)
}

func (k *programKeeper) keepUnannounced(ids []uint32, preloaded bool) {
	// What the kernel has reported by now needs no making up. It reports a load right after the ID appears.
	k.session.drainLoads()
	stream := k.session.stream
	for _, id := range ids {
		if kept := k.known[id]; kept != nil && kept.announced {
			continue
		}
		program := k.keepByID(id, preloaded)
		if program == nil {
			continue
		}
		kept := k.known[id]
		kept.announced = true
		kept.madeUp = perfdata.BPFEvent{Kind: perfdata.BPFLoad, ID: id}
		copy(kept.madeUp.Tag[:], program.Tag)
		if !preloaded {
			kept.madeUp.Origin.Time = k.session.now() - uint64(clock.Age(program.LoadTime))
		}
		var records []byte
		for _, symbol := range symbolsOf(program) {
			symbol.Origin = kept.madeUp.Origin
			kept.symbols = append(kept.symbols, symbol)
			records = symbol.Append(records, stream.Attr())
		}
		stream.Records(kept.madeUp.Append(records, stream.Attr()))
	}
}

// symbolsOf names a program's functions as the kernel does.
func symbolsOf(raw *annex.Program) []perfdata.Ksymbol {
	program, err := parseLoaded(raw)
	if err != nil {
		return nil
	}
	var symbols []perfdata.Ksymbol
	for _, f := range program.Funcs {
		if f.Addr != 0 && f.Size != 0 {
			symbol := perfdata.Ksymbol{Addr: f.Addr, Length: f.Size, Kind: perfdata.KsymbolBPF, Name: f.Symbol()}
			symbols = append(symbols, symbol)
		}
	}
	return symbols
}

// parseLoaded reads a program with its BTF, if the kernel still has that.
func parseLoaded(raw *annex.Program) (*bpfprog.Program, error) {
	var types *bpfprog.BTF
	if object, err := bpfinfo.BTFByID(raw.BTFID); err == nil {
		types, _ = bpfprog.ParseBTF(object.ID, object.Data)
	}
	return bpfprog.Parse(raw, types, false)
}
