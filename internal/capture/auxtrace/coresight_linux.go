package auxtrace

import (
	"fmt"
	"slices"
	"strconv"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/format/perfdata"
)

// configBits are the bits of TRCCONFIGR that the driver sets for each term.
var configBits = map[string]uint64{
	"branch_broadcast": 1 << 3,
	"cycacc":           1 << 4,
	"contextid1":       1 << 6,
	"contextid2":       1<<7 | 1<<15,
	"timestamp":        1 << 11,
	"retstack":         1 << 12,
}

// readUnit reads the registers of a CPU's ETMv4 or ETE.
func readUnit(pmu *event.PMU, cpu int) (perfdata.TraceUnit, bool) {
	dir := "cpu" + strconv.Itoa(cpu) + "/"
	register := func(name string) uint64 { return number(pmu, dir+name, 16) }
	unit := perfdata.TraceUnit{
		Kind:            perfdata.UnitETMv4,
		CPU:             int32(cpu),
		TraceID:         0x10 + 2*uint64(cpu), // before Linux 6.3 each CPU had this ID
		IDR0:            register("trcidr/trcidr0"),
		IDR1:            register("trcidr/trcidr1"),
		IDR2:            register("trcidr/trcidr2"),
		IDR8:            register("trcidr/trcidr8"),
		AuthStatus:      register("mgmt/trcauthstatus"),
		TimestampSource: ^uint64(0),
	}
	const eteArchitecture = 0x5a13
	if devArch := register("mgmt/trcdevarch"); devArch&0xffff == eteArchitecture {
		unit.Kind, unit.DevArch = perfdata.UnitETE, devArch
	}
	text, _ := pmu.Read(dir + "ts_source")
	if source, err := strconv.ParseInt(text, 10, 64); err == nil {
		unit.TimestampSource = uint64(source)
	}
	return unit, unit.IDR0 != 0
}

// usesEL2 reports whether the kernel keeps the thread's ID in CONTEXTIDR_EL2, for which contextid then stands.
func usesEL2(pmu *event.PMU) bool {
	return mask(pmu, "contextid2") != 0 && mask(pmu, "contextid2") == mask(pmu, "contextid")
}

// supports reports whether a unit can trace what a term asks for.
func supports(unit *perfdata.TraceUnit, term string, el2 bool) bool {
	const fourBytes = 4
	switch {
	case term == "timestamp":
		return unit.IDR0>>24&0x1f != 0 // TSSIZE
	case el2:
		return unit.IDR2>>29&3 != 0 && unit.IDR2>>10&0x1f >= fourBytes // VMIDOPT and VMIDSIZE
	}
	return unit.IDR2>>5&0x1f == fourBytes // CIDSIZE
}

func configureCoreSight(e *event.Event, mode Mode) error {
	online, err := host.OnlineCPUs()
	if err != nil {
		return err
	}
	var units []perfdata.TraceUnit
	e.CPUs = nil
	for _, cpu := range online {
		if unit, ok := readUnit(e.PMU, cpu); ok {
			units = append(units, unit)
			e.CPUs = append(e.CPUs, cpu)
		}
	}
	if len(units) == 0 {
		return fmt.Errorf("%s: no CPU has an ETMv4 or ETE trace unit; is the coresight-etm4x module loaded?", e.Name)
	}
	// A CPU's trace mixes threads, which only these two tell apart and put in order.
	for _, term := range []string{"contextid", "timestamp"} {
		lacksTerm := func(unit perfdata.TraceUnit) bool { return !supports(&unit, term, usesEL2(e.PMU)) }
		lacking := slices.IndexFunc(units, lacksTerm)
		if lacking >= 0 && valueOf(e, term) != 0 {
			return fmt.Errorf("%s: the trace unit of CPU %d does not have %s", e.Name, units[lacking].CPU, term)
		}
		if lacking < 0 && mode.PerCPU {
			if err := setDefault(e, term, 1); err != nil {
				return err
			}
		}
	}
	if e.Sink == "" {
		return nil
	}
	id := number(e.PMU, "sinks/"+e.Sink, 16)
	if id == 0 {
		return fmt.Errorf("%s: there is no sink %q; /sys/bus/event_source/devices/cs_etm/sinks lists them", e.Name, e.Sink)
	}
	return e.PMU.Set(&e.Attr, "sinkid", id)
}

func appendCoreSightInfo(dst []byte, e *event.Event, mode Mode) []byte {
	info := perfdata.CoreSightInfo{Version: 1, PMUType: e.PMU.Type, Snapshot: mode.SnapshotBytes > 0}
	if mode.KernelPicksTraceIDs {
		info.Version = 2
	}
	config := uint64(1) // a bit that is always set
	for term, bits := range configBits {
		if valueOf(e, term) != 0 || term == "contextid1" && !usesEL2(e.PMU) && valueOf(e, "contextid") != 0 {
			config |= bits
		}
	}
	for _, cpu := range e.CPUs {
		unit, _ := readUnit(e.PMU, cpu)
		unit.Config = config
		info.Units = append(info.Units, unit)
	}
	return info.Append(dst)
}
