// Package auxtrace sets up Intel PT and Arm CoreSight events from their sysfs descriptions, and reads their AUX rings.
//
// The authorities are perf-intel-pt(1), Documentation/trace/coresight and include/uapi/linux/perf_event.h.
package auxtrace

import (
	"fmt"
	"strconv"
	"strings"

	"hotbee/internal/capture/event"
	"hotbee/internal/format/perfdata"
)

// Hardware is one kind of trace hardware.
type Hardware struct {
	Kind perfdata.TraceKind
	// Configure adds the default terms to an event, and refuses what the hardware cannot do.
	Configure func(e *event.Event, mode Mode) error
	// AppendInfo encodes the AUXTRACE_INFO record of a configured event.
	AppendInfo func(dst []byte, e *event.Event, mode Mode) []byte
}

// Mode is how a trace is taken.
type Mode struct {
	PerCPU, SystemWide bool
	// SnapshotBytes is how much each snapshot has, or 0 for a full trace.
	SnapshotBytes int
	// Filter is as the kernel takes it.
	Filter string
	Clock  perfdata.TimeConv
	// KernelPicksTraceIDs says that CoreSight's trace IDs come in AUX_OUTPUT_HW_ID records.
	KernelPicksTraceIDs bool
}

var byPMU = map[string]*Hardware{
	"intel_pt": {perfdata.TraceIntelPT, configureIntelPT, appendIntelPTInfo},
	"cs_etm":   {perfdata.TraceCoreSight, configureCoreSight, appendCoreSightInfo},
}

// For returns the hardware behind a PMU's name, or nil if it is no trace PMU that hotbee knows.
func For(pmu string) *Hardware { return byPMU[pmu] }

// NamedIn returns the trace PMU that a list of events names, or "".
func NamedIn(list string) string {
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '{' }) {
		if pmu, _, isPMU := strings.Cut(strings.TrimSpace(name), "/"); isPMU && byPMU[pmu] != nil {
			return pmu
		}
	}
	return ""
}

// MaxFilters is the number of address filters that the hardware has.
func MaxFilters(pmu *event.PMU) int { return int(number(pmu, "nr_addr_filters", 10)) }

// number is 0 for a file that is absent.
func number(pmu *event.PMU, file string, base int) uint64 {
	text, _ := pmu.Read(file)
	n, _ := strconv.ParseUint(strings.TrimPrefix(text, "0x"), base, 64)
	return n
}

// mask is a term's bits, or 0 if the kernel has no such term.
func mask(pmu *event.PMU, term string) uint64 {
	_, bits, _ := pmu.Bits(term)
	return bits
}

// valueOf reads a term whose bits lie together in config.
func valueOf(e *event.Event, term string) uint64 {
	bits := mask(e.PMU, term)
	return e.Attr.Config & bits / max(bits&-bits, 1)
}

// setDefault leaves alone what the user set, and what the kernel lacks.
func setDefault(e *event.Event, term string, value uint64) error {
	if e.HasTerm(term) || e.HasTerm("config") || mask(e.PMU, term) == 0 {
		return nil
	}
	if err := e.PMU.Set(&e.Attr, term, value); err != nil {
		return fmt.Errorf("%s: %w", e.Name, err)
	}
	return nil
}
