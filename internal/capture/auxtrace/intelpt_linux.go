package auxtrace

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"hotbee/internal/base/cpulist"
	"hotbee/internal/capture/event"
	"hotbee/internal/format/perfdata"
)

// optionalTerms are those that not every CPU has: the file in caps/ that says so, and the one that lists valid values.
var optionalTerms = []struct{ term, supported, values string }{
	{"mtc", "mtc", ""}, {"mtc_period", "mtc", "mtc_periods"},
	{"cyc", "psb_cyc", ""}, {"cyc_thresh", "psb_cyc", "cycle_thresholds"}, {"psb_period", "psb_cyc", "psb_periods"},
	{"ptw", "ptwrite", ""}, {"fup_on_ptw", "ptwrite", ""}, {"pwr_evt", "power_event_trace", ""},
	{"event", "event_trace", ""}, {"notnt", "tnt_disable", ""},
}

func capability(pmu *event.PMU, name string) uint64 { return number(pmu, "caps/"+name, 16) }

// usualPeriod is 3, or the nearest valid value below.
func usualPeriod(valid uint64) uint64 { return uint64(bits.Len64(valid&0xf|1) - 1) }

func configureIntelPT(e *event.Event, mode Mode) error {
	if e.Sink != "" {
		return fmt.Errorf("%s: only CoreSight has sinks", e.Name)
	}
	// pt lets branch=0 take effect.
	err := errors.Join(
		setDefault(e, "tsc", 1),
		setDefault(e, "pt", 1),
		setDefault(e, "branch", 1),
		setDefault(e, "mtc", capability(e.PMU, "mtc")),
	)
	if valueOf(e, "mtc") != 0 {
		err = errors.Join(err, setDefault(e, "mtc_period", usualPeriod(capability(e.PMU, "mtc_periods"))))
		if capability(e.PMU, "psb_cyc") != 0 {
			err = errors.Join(err, setDefault(e, "psb_period", usualPeriod(capability(e.PMU, "psb_periods"))))
		}
	}
	if err != nil {
		return err
	}
	for _, optional := range optionalTerms {
		value := valueOf(e, optional.term)
		if value == 0 {
			continue
		} else if capability(e.PMU, optional.supported) == 0 {
			return fmt.Errorf("%s: this CPU's Intel PT does not have %s", e.Name, optional.term)
		}
		if valid := capability(e.PMU, optional.values) | 1; optional.values != "" && valid&(1<<value) == 0 {
			return fmt.Errorf("%s: on this CPU %s can be %s, not %d", e.Name, optional.term, listBits(valid), value)
		}
	}
	const psbSize = 256 // at most, with the packets that follow it
	if period := 2048 << valueOf(e, "psb_period"); mode.SnapshotBytes > 0 && mode.SnapshotBytes < period+psbSize {
		return fmt.Errorf("%s: a snapshot of %d bytes may have no point to decode from, as those come every %d; "+
			"enlarge it, or lower psb_period", e.Name, mode.SnapshotBytes, period)
	}
	return nil
}

func listBits(set uint64) string {
	var numbers []int
	for ; set != 0; set &= set - 1 {
		numbers = append(numbers, bits.TrailingZeros64(set))
	}
	return cpulist.Format(numbers)
}

func appendIntelPTInfo(dst []byte, e *event.Event, mode Mode) []byte {
	pmu := e.PMU
	info := perfdata.IntelPTInfo{
		PMUType: pmu.Type, Clock: mode.Clock, Snapshot: mode.SnapshotBytes > 0, PerCPU: mode.PerCPU, Filter: mode.Filter,
		TSCBit: mask(pmu, "tsc"), NoRetCompBit: mask(pmu, "noretcomp"), CYCBit: mask(pmu, "cyc"),
		MTCBit: mask(pmu, "mtc"), MTCPeriodBits: mask(pmu, "mtc_period"),
		MaxNonTurboRatio: number(pmu, "max_nonturbo_ratio", 10), EventTrace: capability(pmu, "event_trace") != 0,
	}
	ratio, _ := pmu.Read("tsc_art_ratio")
	numerator, denominator, _ := strings.Cut(ratio, ":")
	info.TSCRatioN, _ = strconv.ParseUint(numerator, 10, 32)
	info.TSCRatioD, _ = strconv.ParseUint(denominator, 10, 32)
	const bySwitchRecords, byCPUWideSwitchRecords = 2, 3
	if mode.SystemWide {
		info.Switches = byCPUWideSwitchRecords
	} else if mode.PerCPU {
		info.Switches = bySwitchRecords
	}
	return info.Append(dst)
}
