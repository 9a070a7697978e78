package perfdata

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"hotbee/internal/format/wire"
)

// Feature numbers an optional section that describes the recording.
type Feature uint32

// The features that hotbee reads or writes.
const (
	FeatureTracingData Feature = 1
	FeatureBuildID     Feature = 2
	FeatureHostname    Feature = 3
	FeatureOSRelease   Feature = 4
	FeatureVersion     Feature = 5
	FeatureArch        Feature = 6
	FeatureCPUCount    Feature = 7
	FeatureCPUDesc     Feature = 8
	FeatureCPUID       Feature = 9
	FeatureTotalMemory Feature = 10
	FeatureCommandLine Feature = 11
	FeatureEventDesc   Feature = 12
	FeatureBranchStack Feature = 15
	FeaturePMUMappings Feature = 16
	FeatureGroupDesc   Feature = 17
	FeatureAuxtrace    Feature = 18
	FeatureClockID     Feature = 23
	FeatureDirFormat   Feature = 24
	FeatureBPFProgInfo Feature = 25
	FeatureBPFBTF      Feature = 26
	FeatureCompressed  Feature = 27
	FeatureClockData   Feature = 29

	// firstUnknownFeature follows the last one that this version has heard of. Those from 32 on describe
	// the scheduler's domains, the ELF machine and the size of a cache line, none of which changes what samples mean.
	firstUnknownFeature Feature = 35
)

// Features holds feature sections, still encoded.
type Features map[Feature][]byte

// Header is what the plain features say. A field is zero where its feature is absent.
type Header struct {
	Hostname    string
	OSRelease   string
	Version     string // of the recorder
	Arch        string // as uname gives it
	CPUDesc     string
	CPUID       string
	CPUs        uint32
	CPUsOnline  uint32
	MemoryKB    uint64
	CommandLine []string
	PMUs        map[uint32]string
	Groups      []Group
	BuildIDs    []BuildID
	Clock       *ClockReference
}

// Group is a run of events that count together.
type Group struct {
	Name           string
	Leader, Length uint32
}

// BuildID identifies the binary that was at a path.
type BuildID struct {
	Mode Misc
	Path string
	ID   []byte
}

// ClockReference is one instant on both the events' clock and the wall clock.
type ClockReference struct {
	ClockID           int32
	WallTime, RawTime uint64
}

// Offset takes a time on the events' clock to the wall clock. The sum may wrap around.
func (c *ClockReference) Offset() uint64 { return c.WallTime - c.RawTime }

// nameAlign is what perf pads the strings of features to.
const nameAlign = 64

func (h *Header) texts() map[Feature]*string {
	return map[Feature]*string{
		FeatureHostname: &h.Hostname, FeatureOSRelease: &h.OSRelease, FeatureVersion: &h.Version,
		FeatureArch: &h.Arch, FeatureCPUDesc: &h.CPUDesc, FeatureCPUID: &h.CPUID,
	}
}

// parse takes one feature into the header, unless it is malformed.
func (h *Header) parse(feature Feature, data []byte, bigEndian bool) error {
	r, parsed := wire.NewReader(data, bigEndian), *h
	switch feature {
	case FeatureCPUCount:
		parsed.CPUs, parsed.CPUsOnline = r.U32(), r.U32()
	case FeatureTotalMemory:
		parsed.MemoryKB = r.U64()
	case FeatureCommandLine:
		parsed.CommandLine = nil
		for range r.Count(uint64(r.U32()), 4) {
			parsed.CommandLine = append(parsed.CommandLine, readName(&r))
		}
	case FeaturePMUMappings:
		parsed.PMUs = map[uint32]string{}
		for range r.Count(uint64(r.U32()), 8) {
			number := r.U32()
			parsed.PMUs[number] = readName(&r)
		}
	case FeatureGroupDesc:
		parsed.Groups = nil
		for range r.Count(uint64(r.U32()), 12) {
			parsed.Groups = append(parsed.Groups, Group{readName(&r), r.U32(), r.U32()})
		}
	case FeatureClockData:
		r.U32()
		parsed.Clock = &ClockReference{int32(r.U32()), r.U64(), r.U64()}
	case FeatureBuildID:
		for _, record := range records(r.Rest(), bigEndian) {
			parsed.addBuildID(record)
		}
	default:
		if text := parsed.texts()[feature]; text != nil && len(data) > 0 {
			*text = readName(&r)
		}
	}
	if r.Err() != nil {
		return fmt.Errorf("malformed header feature %d: %w", feature, r.Err())
	}
	*h = parsed
	return nil
}

// buildIDField is the room for an ID after the pid, with its length in the first spare byte.
const buildIDField = 24

func (h *Header) addBuildID(record Record) {
	if len(record.Body) <= 4+buildIDField {
		return
	}
	id := record.Body[4 : 4+MaxBuildID]
	if record.Misc&MiscBuildIDSize != 0 {
		id = id[:min(record.Body[4+MaxBuildID], MaxBuildID)]
	} else {
		// Without a length, shorter IDs were padded with zeros.
		for len(id) > 8 && bytes.HasSuffix(id, make([]byte, 4)) {
			id = id[:len(id)-4]
		}
	}
	h.BuildIDs = append(h.BuildIDs, BuildID{record.Misc.Mode(), wire.Text(record.Body[4+buildIDField:]), slices.Clone(id)})
}

// Append encodes a BUILD_ID record, which is also an entry of the feature.
func (b *BuildID) Append(dst []byte) []byte {
	return appendRecord(dst, RecordBuildID, b.Mode|MiscBuildIDSize, func(body []byte) []byte {
		var field [buildIDField]byte
		field[MaxBuildID] = byte(copy(field[:MaxBuildID], b.ID))
		const hostPid = 1<<32 - 1
		body = append(appendU32s(body, hostPid), field[:]...)
		// Four more bytes keep the records that follow it in a pipe aligned.
		return appendU32s(appendText(body, b.Path, nameAlign), 0)
	})
}

// Features encodes the fields that are set, and the events' names.
func (h *Header) Features(events []Event) Features {
	features := Features{FeatureEventDesc: appendEventDesc(nil, events)}
	for feature, text := range h.texts() {
		if *text != "" {
			features[feature] = appendName(nil, *text)
		}
	}
	if h.CPUs != 0 {
		features[FeatureCPUCount] = appendU32s(nil, h.CPUs, h.CPUsOnline)
	}
	if h.MemoryKB != 0 {
		features[FeatureTotalMemory] = appendU64s(nil, h.MemoryKB)
	}
	if h.Clock != nil {
		const version = 1
		clock := appendU32s(nil, version, uint32(h.Clock.ClockID))
		features[FeatureClockData] = appendU64s(clock, h.Clock.WallTime, h.Clock.RawTime)
	}
	setList(features, FeatureCommandLine, h.CommandLine, appendName)
	setList(features, FeaturePMUMappings, slices.Sorted(maps.Keys(h.PMUs)), func(b []byte, number uint32) []byte {
		return appendName(appendU32s(b, number), h.PMUs[number])
	})
	setList(features, FeatureGroupDesc, h.Groups, func(b []byte, group Group) []byte {
		return appendU32s(appendName(b, group.Name), group.Leader, group.Length)
	})
	for _, id := range h.BuildIDs {
		features[FeatureBuildID] = id.Append(features[FeatureBuildID])
	}
	return features
}

func setList[T any](features Features, feature Feature, items []T, appendItem func([]byte, T) []byte) {
	if len(items) == 0 {
		return
	}
	b := appendU32s(nil, uint32(len(items)))
	for _, item := range items {
		b = appendItem(b, item)
	}
	features[feature] = b
}

// AttrSize is the one size in which a file's attrs can all be written.
func AttrSize(events []Event) int {
	size := attrSizes[0]
	for i := range events {
		size = max(size, events[i].Attr.Size())
	}
	return size
}

func appendEventDesc(b []byte, events []Event) []byte {
	size := AttrSize(events)
	b = appendU32s(b, uint32(len(events)), uint32(size))
	for _, event := range events {
		b = appendU32s(event.Attr.Append(b, size), uint32(len(event.IDs)))
		b = appendU64s(appendName(b, event.Name), event.IDs...)
	}
	return b
}

// parseEventDesc returns the events' names and IDs, without their attrs.
func parseEventDesc(data []byte, bigEndian bool) ([]Event, error) {
	r := wire.NewReader(data, bigEndian)
	count, attrSize := r.U32(), r.U32()
	var events []Event
	for range r.Count(uint64(count), attrSizes[0]) {
		r.Bytes(uint64(attrSize))
		ids := r.U32()
		events = append(events, Event{Name: readName(&r), IDs: r.U64s(nil, uint64(ids))})
	}
	return events, r.Err()
}

func readName(r *wire.Reader) string { return wire.Text(r.Bytes(uint64(r.U32()))) }

func appendName(b []byte, name string) []byte {
	padded := appendText(nil, name, nameAlign)
	return append(appendU32s(b, uint32(len(padded))), padded...)
}
