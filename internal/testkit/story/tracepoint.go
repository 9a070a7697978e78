package story

import (
	"encoding/binary"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
)

// Tracepoint is the name of the event that AsTracepoint makes.
const Tracepoint = "door:knock"

const knockFormat = `name: knock
ID: 7
format:
	field:int common_pid;	offset:4;	size:4;	signed:1;

	field:char who[16];	offset:8;	size:16;	signed:0;
	field:int state;	offset:24;	size:4;	signed:1;
	field:unsigned int total;	offset:28;	size:4;	signed:0;

print fmt: "who=%s state=%s, after %u", REC->who, REC->state ? "open" : "shut", REC->total
`

// AsTracepoint makes a story one of Knock's samples. Call it first.
func (s *Story) AsTracepoint(t testing.TB) {
	t.Helper()
	format, err := tracefmt.ParseFormat("door", knockFormat)
	if err != nil {
		t.Fatal(err)
	}
	s.tracepoint = format
	s.Attr.Type, s.Attr.Config = perfdata.PMUTracepoint, format.ID
	s.Attr.SampleType |= perfdata.SampleRaw
}

// Knock appends a sample whose output is like "who=WHO state=open, after TOTAL". State 0 is "shut".
func (s *Story) Knock(pid int32, time uint64, who string, state, total uint32) {
	raw := make([]byte, 36)
	binary.LittleEndian.PutUint32(raw[4:], uint32(pid))
	copy(raw[8:24], who)
	binary.LittleEndian.PutUint32(raw[24:], state)
	binary.LittleEndian.PutUint32(raw[28:], total)
	s.Add(&perfdata.Sample{Origin: At(pid, time), Misc: perfdata.ModeKernel, IP: s.Kernel("knock"), Period: 1, Raw: raw})
}

// describe returns the story's event, and the features of its file.
func (s *Story) describe() ([]perfdata.Event, perfdata.Features) {
	events := []perfdata.Event{{Attr: s.Attr, Name: "cpu-clock", IDs: []uint64{1}}}
	if s.tracepoint == nil {
		return events, s.Header.Features(events)
	}
	events[0].Name = Tracepoint
	features := s.Header.Features(events)
	data := tracefmt.TracingData{LongSize: tracefmt.HostLongSize, Formats: []*tracefmt.Format{s.tracepoint}}
	features[perfdata.FeatureTracingData] = data.Append(nil)
	return events, features
}
