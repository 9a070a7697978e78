package record

import (
	"cmp"
	"encoding/binary"
	"maps"
	"time"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/release"
)

// describe gathers the features that are known from the start.
func (s *Session) describe(events []perfdata.Event) (perfdata.Features, error) {
	var parsed []event.Event
	for _, e := range s.plan.Events {
		parsed = append(parsed, e.Event)
	}
	header := procfs.HostHeader()
	header.Version = release.Current().String()
	header.CommandLine = s.options.CommandLine
	header.Groups = groupsOf(parsed)
	header.PMUs = map[uint32]string{}
	for _, pmu := range s.plan.Catalog.PMUs() {
		header.PMUs[pmu.Type] = pmu.Name
	}
	if attr := &events[0].Attr; attr.Has(perfdata.FlagUseClockID) {
		header.Clock = readClocks(s.plan.Clock)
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

func groupsOf(events []event.Event) (groups []perfdata.Group) {
	leader := 0
	for _, group := range event.Groups(events) {
		if len(group) > 1 {
			name := cmp.Or(group[0].GroupName, "{anon_group}")
			groups = append(groups, perfdata.Group{Name: name, Leader: uint32(leader), Length: uint32(len(group))})
		}
		leader += len(group)
	}
	return groups
}

// ReadClocks returns the present moment on the events' usual clock and on the wall clock.
func ReadClocks() *perfdata.ClockReference { return readClocks(clock.Monotonic) }

func readClocks(source clock.Source) *perfdata.ClockReference {
	return &perfdata.ClockReference{ClockID: int32(source), WallTime: uint64(time.Now().UnixNano()), RawTime: source.Now()}
}
