package perfdata

import (
	"fmt"
	"strings"
)

var (
	hardwareNames = []string{
		"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
		"bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
	}
	softwareNames = []string{
		"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults",
		"major-faults", "alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches",
	}
	cacheNames      = []string{"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"}
	cacheOperations = [][2]string{{"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}}
)

// Name spells an event from its attr alone, for the files that carry no names.
func (a *Attr) Name() string {
	name := fmt.Sprintf("pmu%d/config=%#x/", a.Type, a.Config)
	// On a hybrid CPU, the high half of a generic event's config names the PMU.
	config := int(a.Config & 0xffffff)
	cache, operation, missed := config&0xff, config>>8&0xff, config>>16
	switch {
	case a.Type == PMUHardware && config < len(hardwareNames):
		name = hardwareNames[config]
	case a.Type == PMUSoftware && config < len(softwareNames):
		name = softwareNames[config]
	case a.Type == PMUCache && cache < len(cacheNames) && operation < len(cacheOperations) && missed < 2:
		name = cacheNames[cache] + "-" + cacheOperations[operation][missed]
	case a.Type == PMURaw:
		name = fmt.Sprintf("r%x", a.Config)
	}
	modifiers := strings.Repeat("p", a.Precise())
	if a.Has(FlagExcludeKernel) {
		modifiers = "u" + modifiers
	} else if a.Has(FlagExcludeUser) {
		modifiers = "k" + modifiers
	}
	return strings.TrimSuffix(name+":"+modifiers, ":")
}
