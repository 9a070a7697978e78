package perfdata

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func checkTraceRecord[T any](t *testing.T, want T, encoded []byte, decode func(Record) (T, error)) {
	t.Helper()
	if len(encoded)%8 != 0 {
		t.Errorf("%T takes %d bytes", want, len(encoded))
	}
	for _, record := range Records(encoded) {
		got, err := decode(record)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%T: %v\n%s", want, err, diff)
		}
		record.Body = record.Body[:7]
		if _, err := decode(record); err == nil {
			t.Errorf("%T: a record of 7 bytes was accepted", want)
		}
		return
	}
	t.Errorf("%T is no record", want)
}

func TestTraceRecordsRoundTrip(t *testing.T) {
	attr := &Attr{SampleType: SampleTID | SampleTime | SampleCPU, Flags: FlagSampleIDAll}
	d := NewDecoder([]Event{{Attr: *attr}})
	origin := Origin{Pid: 3, Tid: 4, Time: 5, CPU: 6}

	piece := Auxtrace{Size: 8, Offset: 16, Reference: 99, Ring: 1, Tid: -1, CPU: 2}
	checkTraceRecord(t, piece, piece.Append(nil, []byte{1, 2}, []byte{3}), d.Auxtrace)
	aux := Aux{origin, 1, 2, AuxTruncated}
	checkTraceRecord(t, aux, aux.Append(nil, attr), d.Aux)
	start := ItraceStart{origin, 7, 8}
	checkTraceRecord(t, start, start.Append(nil, attr), d.ItraceStart)
	id := AuxHardwareID{origin, 0x12}
	checkTraceRecord(t, id, id.Append(nil, attr), d.AuxHardwareID)
	poke := TextPoke{origin, 0xffff0000, []byte{1, 2, 3, 4, 5}, []byte{6}}
	checkTraceRecord(t, poke, poke.Append(nil, attr), d.TextPoke)
	clock := TimeConv{1, 2, 3, 4, 5, true, true}
	checkTraceRecord(t, clock, clock.Append(nil), d.TimeConv)

	for _, filter := range []string{"", "filter 0x1/0x2", "8 bytes!"} {
		clock := TimeConv{Shift: 1, Mult: 2, Zero: 3, HasZero: true}
		pt := &IntelPTInfo{8, clock, 4, 5, 3, true, false, 6, 7, 8, 9, 10, 11, filter, true}
		checkTraceRecord(t, AuxtraceInfo{Kind: TraceIntelPT, IntelPT: pt}, pt.Append(nil), d.AuxtraceInfo)
	}
	units := []TraceUnit{{UnitETMv4, 0, 1, 2, 3, 4, 5, 6, 7, 0, 1}, {UnitETE, 1, 1, 2, 3, 4, 5, 6, 7, 8, 1}}
	cs := &CoreSightInfo{Version: 1, PMUType: 9, Snapshot: true, Units: units}
	checkTraceRecord(t, AuxtraceInfo{Kind: TraceCoreSight, CoreSight: cs}, cs.Append(nil), d.AuxtraceInfo)
}

func TestCounterReversesTime(t *testing.T) {
	clock := TimeConv{Shift: 31, Mult: 1 << 30, Zero: 5e9, HasZero: true}
	if got := clock.Time(0x9503a29a6); got != 25_000_347_347 {
		t.Errorf("got %d, and perf has 25.000347347", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		time := rapid.Uint64Range(5e9, 1<<60).Draw(t, "time")
		if got := clock.Time(clock.Counter(time)); got != time {
			t.Fatalf("got %d", got)
		}
	})
}
