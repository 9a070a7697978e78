package record

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/release"
)

// describe gathers the features that are known from the start.
func (s *Session) describe(events []perfdata.Event) (perfdata.Features, error) {
	header := hostHeader()
	header.CommandLine, header.PMUs = s.options.CommandLine, map[uint32]string{}
	for _, pmu := range s.plan.Catalog.PMUs() {
		header.PMUs[pmu.Type] = pmu.Name
	}
	var parsed []event.Event
	for _, e := range s.plan.Events {
		parsed, s.summary.Events = append(parsed, e.Event), append(s.summary.Events, e.Name)
	}
	leader := 0
	for _, group := range event.Groups(parsed) {
		if len(group) > 1 {
			name := cmp.Or(group[0].GroupName, "{anon_group}")
			header.Groups = append(header.Groups, perfdata.Group{Name: name, Leader: uint32(leader), Length: uint32(len(group))})
		}
		leader += len(group)
	}
	if events[0].Attr.Has(perfdata.FlagUseClockID) {
		header.Clock = &perfdata.ClockReference{ClockID: unix.CLOCK_MONOTONIC, WallTime: uint64(time.Now().UnixNano()), RawTime: clock.Now()}
	}
	features := header.Features(events)
	if header.Clock != nil {
		const resolution = 1 // nanosecond
		features[perfdata.FeatureClockID] = binary.LittleEndian.AppendUint64(nil, resolution)
	}
	tracing, err := s.plan.Catalog.TracingData(parsed)
	if tracing != nil {
		features[perfdata.FeatureTracingData] = tracing
	}
	if s.options.Compression > 0 {
		features[perfdata.FeatureCompressed] = perfdata.CompressionFeature(s.options.Compression)
	}
	maps.Copy(features, s.plan.Features)
	return features, err
}

func hostHeader() perfdata.Header {
	var name unix.Utsname
	_ = unix.Uname(&name)
	header := perfdata.Header{
		Hostname: unix.ByteSliceToString(name.Nodename[:]), OSRelease: unix.ByteSliceToString(name.Release[:]),
		Arch: unix.ByteSliceToString(name.Machine[:]), Version: release.Current().String(),
	}
	cpu := procfs.Fields("/proc/cpuinfo")
	header.CPUDesc = cpu["model name"]
	if cpu["vendor_id"] != "" {
		header.CPUID = strings.Join([]string{cpu["vendor_id"], cpu["cpu family"], cpu["model"], cpu["stepping"]}, ",")
	}
	header.MemoryKB, _ = strconv.ParseUint(strings.TrimSuffix(procfs.Fields("/proc/meminfo")["MemTotal"], " kB"), 10, 64)
	if online, err := host.OnlineCPUs(); err == nil && len(online) > 0 {
		header.CPUs, header.CPUsOnline = uint32(slices.Max(slices.Concat(online, offlineCPUs(online)))+1), uint32(len(online))
	}
	return header
}
