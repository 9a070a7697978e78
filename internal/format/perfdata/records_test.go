package perfdata

import (
	"math/bits"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	_ "hotbee/internal/testkit" // seeds rapid
)

func only(t *rapid.T, encoded []byte) Record {
	for _, record := range Records(encoded) {
		if HeaderSize+len(record.Body) == len(encoded) && len(encoded)%8 == 0 {
			return record
		}
	}
	t.Fatalf("%x is not one aligned record", encoded)
	return Record{}
}

func same[T any](t *rapid.T, want, got T, err error) {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || err != nil {
		t.Fatalf("%v\n%s", err, diff)
	}
}

func TestAttrRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[Attr]().Draw(t, "attr")
		got, hasNewer := parseAttr(want.Append(nil, want.Size()), false)
		same(t, want, got, nil)
		if hasNewer {
			t.Fatal("found newer fields")
		}
	})
	if size := (&Attr{RegsUser: 1}).Size(); size != 96 {
		t.Errorf("an attr that ends with its user registers takes %d bytes", size)
	}
}

// Any choice of fields must leave each of the others where the decoder looks for it.
func TestSampleRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		attr := Attr{
			SampleType: SampleType(rapid.Uint64Max(1<<24-1).Draw(t, "fields")) | SampleCodePageSize,
			ReadFormat: ReadFormat(rapid.Uint64Max(31).Draw(t, "format")), RegsUser: 0b1011, RegsIntr: 1 << 40,
			BranchSampleType: rapid.SampledFrom([]uint64{0, BranchHWIndex, BranchHWIndex | BranchCounters}).Draw(t, "branches"),
		}
		full := Sample{
			Origin: Origin{Pid: 1, Tid: 2, Time: 3, ID: 4, StreamID: 5, CPU: 6}, IP: 7, Addr: 8, Period: 9,
			Counters: []Counter{{10, 11, 12}}, Callchain: []uint64{13, 14}, Raw: []byte{1, 2, 3, 4},
			Branches: []Branch{{15, 16, 17}}, UserRegs: Regs{2, make([]uint64, bits.OnesCount64(attr.RegsUser))},
			UserStack: []byte{1, 2, 3}, IntrRegs: Regs{2, []uint64{18}}, Weight: 19, DataSrc: 20, Transaction: 21,
			PhysAddr: 22, Cgroup: 23, DataPageSize: 24, CodePageSize: 25, Aux: make([]byte, 8),
		}
		encoded, decoder := full.Append(nil, &attr), NewDecoder([]Event{{Attr: attr}})
		var got Sample
		err := decoder.Sample(only(t, encoded), &got)
		same(t, full.CodePageSize, got.CodePageSize, err)
		same(t, encoded, got.Append(nil, &attr), nil)

		record := only(t, encoded)
		record.Body = record.Body[:rapid.IntRange(0, len(record.Body)-1).Draw(t, "cut")]
		if decoder.Sample(record, &got) == nil {
			t.Fatal("a sample that was cut short decoded")
		}
	})
}

func TestSideBandRecordsFindTheirEvent(t *testing.T) {
	events := []Event{
		{Attr: Attr{Flags: FlagSampleIDAll, SampleType: SampleIdentifier | SampleTID}, IDs: []uint64{5}},
		{Attr: Attr{Flags: FlagSampleIDAll, SampleType: originFields}, IDs: []uint64{6}},
	}
	d, attr := NewDecoder(events), &events[1].Attr
	origin := Origin{Event: 1, Pid: 1, Tid: 2, Time: 3, ID: 6, StreamID: 4, CPU: 5}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching("[ -~]{0,40}").Draw(t, "name")
		mmap := Mmap{
			Origin: origin, Misc: ModeUser | MiscMmapBuildID, Pid: 1,
			Start: 2, Length: 3, BuildID: []byte{1, 2}, Prot: 5, Path: name,
		}
		gotMmap, err := d.Mmap(only(t, mmap.Append(nil, attr)))
		same(t, mmap, gotMmap, err)
		comm := Comm{origin, 1, 2, name, true}
		gotComm, err := d.Comm(only(t, comm.Append(nil, attr)))
		same(t, comm, gotComm, err)
		ksymbol := Ksymbol{origin, 1, 2, KsymbolBPF, true, name}
		gotKsymbol, err := d.Ksymbol(only(t, ksymbol.Append(nil, attr)))
		same(t, ksymbol, gotKsymbol, err)
		task := Task{origin, 0, true, 1, 2, 3, 4, 5}
		gotTask, err := d.Task(only(t, task.Append(nil, attr)))
		same(t, task, gotTask, err)
	})
}

// With several listeners, some kernels leave what the ring held before after a record's origin.
func TestSurplusAfterTheOriginIsIgnored(t *testing.T) {
	narrow := Event{Attr: Attr{Flags: FlagSampleIDAll, SampleType: SampleIdentifier | SampleTime}, IDs: []uint64{5}}
	wide := Event{Attr: Attr{Flags: FlagSampleIDAll, SampleType: originFields}, IDs: []uint64{6}}
	withoutID := Event{Attr: Attr{Flags: FlagSampleIDAll, SampleType: SampleTID | SampleTime}}
	rapid.Check(t, func(t *rapid.T) {
		for _, c := range []struct {
			events []Event
			origin Origin
		}{
			{[]Event{withoutID}, Origin{Pid: 1, Tid: 2, Time: 3, CPU: -1}},
			{[]Event{wide, narrow}, Origin{Event: 1, Pid: -1, Tid: -1, Time: 3, ID: 5, CPU: -1}},
			{[]Event{narrow, wide}, Origin{Event: 1, Pid: 1, Tid: 2, Time: 3, ID: 6, StreamID: 4, CPU: 7}},
		} {
			d, attr := NewDecoder(c.events), &c.events[c.origin.Event].Attr
			stale := rapid.SliceOfN(rapid.Uint64Range(0, 7), 0, 12).Draw(t, "stale") // some look like IDs
			withSurplus := func(encoded []byte) Record {
				record := only(t, encoded)
				record.Body = appendU64s(record.Body, stale...)
				return record
			}

			ksymbol := Ksymbol{c.origin, 1, 2, KsymbolBPF, false, rapid.StringMatching(`\w{0,40}`).Draw(t, "name")}
			gotKsymbol, err := d.Ksymbol(withSurplus(ksymbol.Append(nil, attr)))
			same(t, ksymbol, gotKsymbol, err)

			load := BPFEvent{Origin: c.origin, Kind: BPFLoad, ID: 9, Tag: [8]byte{1}}
			gotLoad, err := d.BPFEvent(withSurplus(load.Append(nil, attr)))
			same(t, load, gotLoad, err)
			same(t, c.origin.Time, d.Time(withSurplus(load.Append(nil, attr))), nil)

			code := rapid.SliceOfN(rapid.Byte(), 0, 9)
			poke := TextPoke{c.origin, 1, code.Draw(t, "old"), code.Draw(t, "new")}
			gotPoke, err := d.TextPoke(withSurplus(poke.Append(nil, attr)))
			same(t, poke, gotPoke, err)
		}
	})
}

func TestHeaderRoundTrip(t *testing.T) {
	want := Header{
		Hostname: "h", OSRelease: "6.1", Arch: "x86_64", CPUs: 4, CPUsOnline: 3, MemoryKB: 5, CommandLine: []string{"a", ""},
		PMUs: map[uint32]string{4: "cpu"}, Groups: []Group{{"g", 0, 2}}, Clock: &ClockReference{1, 2, 3},
		BuildIDs: []BuildID{{ModeUser, "/bin/a", []byte{1, 0, 0, 0, 0}}, {ModeKernel, "[kernel.kallsyms]", make([]byte, 20)}},
	}
	var got Header
	for feature, data := range want.Features(nil) {
		if err := got.parse(feature, data, false); err != nil {
			t.Error(err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
