package event

import (
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/format/perfdata"
)

// In these tables the index is the kernel's number, and the first spelling is the usual one.
var (
	hardwareNames = [][]string{
		{"cycles", "cpu-cycles"}, {"instructions"}, {"cache-references"}, {"cache-misses"},
		{"branches", "branch-instructions"}, {"branch-misses"}, {"bus-cycles"},
		{"stalled-cycles-frontend", "idle-cycles-frontend"}, {"stalled-cycles-backend", "idle-cycles-backend"}, {"ref-cycles"},
	}
	softwareNames = [][]string{
		{"cpu-clock"}, {"task-clock"}, {"page-faults", "faults"}, {"context-switches", "cs"}, {"cpu-migrations", "migrations"},
		{"minor-faults"}, {"major-faults"}, {"alignment-faults"}, {"emulation-faults"}, {"dummy"}, {"bpf-output"}, {"cgroup-switches"},
	}
	cacheNames = [][]string{
		{"L1-dcache", "l1-d", "l1d", "L1-data"}, {"L1-icache", "l1-i", "l1i", "L1-instruction"}, {"LLC", "L2"},
		{"dTLB", "d-tlb", "Data-TLB"}, {"iTLB", "i-tlb", "Instruction-TLB"}, {"branch", "bpu", "btb", "bpc"}, {"node"},
	}
	cacheOperations = [][]string{
		{"load", "loads", "read"}, {"store", "stores", "write"}, {"prefetch", "prefetches", "speculative-read", "speculative-load"},
	}
	cacheResults = [][]string{{"refs", "Reference", "ops", "access"}, {"misses", "miss"}}
)

// generic understands the names that mean the same on every machine, and rNNN.
func generic(name string) (perfdata.Attr, bool) {
	has := func(spellings []string) bool { return slices.Contains(spellings, name) }
	if config := slices.IndexFunc(hardwareNames, has); config >= 0 {
		return perfdata.Attr{Type: perfdata.PMUHardware, Config: uint64(config)}, true
	}
	if config := slices.IndexFunc(softwareNames, has); config >= 0 {
		return perfdata.Attr{Type: perfdata.PMUSoftware, Config: uint64(config)}, true
	}
	if config, ok := cacheConfig(name); ok {
		return perfdata.Attr{Type: perfdata.PMUCache, Config: config}, true
	}
	if digits, ok := strings.CutPrefix(name, "r"); ok {
		if config, err := strconv.ParseUint(strings.TrimPrefix(digits, "0x"), 16, 64); err == nil {
			return perfdata.Attr{Type: perfdata.PMURaw, Config: config}, true
		}
	}
	return perfdata.Attr{}, false
}

// cacheConfig reads a cache, then an operation and a result, both optional and in either order.
func cacheConfig(name string) (uint64, bool) {
	cache, rest, ok := cutWord("-"+name, cacheNames)
	if !ok {
		return 0, false
	}
	operation, rest, hasOperation := cutWord(rest, cacheOperations)
	result, rest, _ := cutWord(rest, cacheResults)
	if !hasOperation {
		operation, rest, _ = cutWord(rest, cacheOperations)
	}
	return uint64(cache | operation<<8 | result<<16), rest == "" && cacheHas(cache, operation)
}

// cutWord takes a dash and one of a table's spellings from the start of text.
func cutWord(text string, table [][]string) (index int, rest string, found bool) {
	for i, spellings := range table {
		for _, word := range spellings {
			end := len(word) + 1
			if len(text) >= end && strings.EqualFold(text[:end], "-"+word) && (len(text) == end || text[end] == '-') {
				return i, text[end:], true
			}
		}
	}
	return 0, text, false
}

// cacheHas rules out stores to instruction caches, and prefetches into the iTLB and the branch predictor.
func cacheHas(cache, operation int) bool {
	switch cacheNames[cache][0] {
	case "L1-icache":
		return cacheOperations[operation][0] != "store"
	case "iTLB", "branch":
		return cacheOperations[operation][0] == "load"
	}
	return true
}

func genericNames() []string {
	names := slices.Concat(slices.Concat(hardwareNames...), slices.Concat(softwareNames...))
	for cache, spellings := range cacheNames {
		for operation, words := range cacheOperations {
			if cacheHas(cache, operation) {
				names = append(names, spellings[0]+"-"+words[1], spellings[0]+"-"+words[0]+"-misses")
			}
		}
	}
	return names
}
