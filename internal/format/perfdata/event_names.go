package perfdata

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// These are the events that have the same name on every machine.
// The index is the kernel's number, and the first spelling is the usual one.
var (
	hardwareNames = [][]string{
		{"cycles", "cpu-cycles"},
		{"instructions"},
		{"cache-references"},
		{"cache-misses"},
		{"branches", "branch-instructions"},
		{"branch-misses"},
		{"bus-cycles"},
		{"stalled-cycles-frontend", "idle-cycles-frontend"},
		{"stalled-cycles-backend", "idle-cycles-backend"},
		{"ref-cycles"},
	}
	softwareNames = [][]string{
		{"cpu-clock"},
		{"task-clock"},
		{"page-faults", "faults"},
		{"context-switches", "cs"},
		{"cpu-migrations", "migrations"},
		{"minor-faults"},
		{"major-faults"},
		{"alignment-faults"},
		{"emulation-faults"},
		{"dummy"},
		{"bpf-output"},
		{"cgroup-switches"},
	}
	cacheNames = [][]string{
		{"L1-dcache", "l1-d", "l1d", "L1-data"},
		{"L1-icache", "l1-i", "l1i", "L1-instruction"},
		{"LLC", "L2"},
		{"dTLB", "d-tlb", "Data-TLB"},
		{"iTLB", "i-tlb", "Instruction-TLB"},
		{"branch", "bpu", "btb", "bpc"},
		{"node"},
	}
	// The second spelling of an operation is its plural.
	cacheOperations = [][]string{
		{"load", "loads", "read"},
		{"store", "stores", "write"},
		{"prefetch", "prefetches", "speculative-read", "speculative-load"},
	}
	cacheResults = [][]string{
		{"refs", "Reference", "ops", "access"},
		{"misses", "miss"},
	}
)

// Name spells an event from its attr alone, for the files that carry no names.
func (a *Attr) Name() string {
	name := a.GenericName()
	if a.Type == PMURaw {
		name = fmt.Sprintf("r%x", a.Config)
	} else if name == "" {
		name = fmt.Sprintf("pmu%d/config=%#x/", a.Type, a.Config)
	}
	modifiers := strings.Repeat("p", a.Precise())
	if a.Has(FlagExcludeKernel) {
		modifiers = "u" + modifiers
	} else if a.Has(FlagExcludeUser) {
		modifiers = "k" + modifiers
	}
	return strings.TrimSuffix(name+":"+modifiers, ":")
}

// GenericName is the usual name of a generic event, without modifiers, or "" for any other event.
func (a *Attr) GenericName() string {
	// On a hybrid CPU, the high half of a generic event's config names the PMU.
	config := int(a.Config & 0xffffff)
	switch {
	case a.Type == PMUHardware && config < len(hardwareNames):
		return hardwareNames[config][0]
	case a.Type == PMUSoftware && config < len(softwareNames):
		return softwareNames[config][0]
	case a.Type == PMUCache:
		return cacheName(config&0xff, config>>8&0xff, config>>16)
	}
	return ""
}

func cacheName(cache, operation, result int) string {
	if cache >= len(cacheNames) || operation >= len(cacheOperations) || result >= len(cacheResults) {
		return ""
	}
	if result == 0 {
		return cacheNames[cache][0] + "-" + cacheOperations[operation][1]
	}
	return cacheNames[cache][0] + "-" + cacheOperations[operation][0] + "-misses"
}

// GenericEventNames lists each spelling of the hardware and software events, and the usual one of each cache event.
func GenericEventNames() []string {
	names := slices.Concat(slices.Concat(hardwareNames, softwareNames)...)
	for cache := range cacheNames {
		for operation := range cacheOperations {
			if cacheHas(cache, operation) {
				names = append(names, cacheName(cache, operation, 0), cacheName(cache, operation, 1))
			}
		}
	}
	return names
}

// GenericEvent gives the type and config of a generic event in any spelling, or of rNNN.
func GenericEvent(name string) (Attr, bool) {
	has := func(spellings []string) bool { return slices.Contains(spellings, name) }
	if config := slices.IndexFunc(hardwareNames, has); config >= 0 {
		return Attr{Type: PMUHardware, Config: uint64(config)}, true
	}
	if config := slices.IndexFunc(softwareNames, has); config >= 0 {
		return Attr{Type: PMUSoftware, Config: uint64(config)}, true
	}
	if config, ok := cacheConfig(name); ok {
		return Attr{Type: PMUCache, Config: config}, true
	}
	if digits, ok := strings.CutPrefix(name, "r"); ok {
		if config, err := strconv.ParseUint(strings.TrimPrefix(digits, "0x"), 16, 64); err == nil {
			return Attr{Type: PMURaw, Config: config}, true
		}
	}
	return Attr{}, false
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
			endsAWord := len(text) == end || len(text) > end && text[end] == '-'
			if endsAWord && strings.EqualFold(text[:end], "-"+word) {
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
