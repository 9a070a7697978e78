package script_test

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/format/intelpt"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
	"hotbee/internal/testkit/tracetest"
	"hotbee/internal/view/script"
	"hotbee/internal/view/srctrace"
)

func TestSourceTraceCutsRuns(t *testing.T) {
	const outer, tail, probe = story.JITStart, story.JITStart + 0x1000, story.JITStart + 0x2000
	line := func(number int, text, native string) bpftest.Line {
		return bpftest.Line{File: "p.c", Number: number, Text: text, Native: native}
	}
	r := tracetest.NewIntelPT(false, false)
	helper := r.Kernel("bpf_ktime_get_ns")
	r.LoadBPF(1, outer, 1, bpftest.Func{Name: "outer", Lines: []bpftest.Line{
		line(1, "now = bpf_ktime_get_ns();", "\x90\xff\xd0"),
		line(2, "while (busy());", "\x90\x75\xfd"),
		line(3, "bpf_tail_call();", "\xff\xe0"),
	}})
	r.LoadBPF(2, tail, 1, bpftest.Func{Name: "tail", Lines: []bpftest.Line{
		line(7, "int tail()", "\x90"),
		line(8, "return \x1b[2J;", "\xc3"),
	}})
	r.LoadBPF(3, probe, 1, bpftest.Func{Name: "probe", Lines: []bpftest.Line{line(9, "return 0;", "\xc3")}})
	r.Add(&perfdata.Comm{Origin: story.At(5, 1), Pid: 5, Tid: 5, Name: "app"})

	var e intelpt.Encoder
	e.Put(intelpt.Packet{Kind: intelpt.PSB}, intelpt.Packet{Kind: intelpt.PSBEnd})
	e.Address(intelpt.PGE, outer)
	e.Address(intelpt.PGD, helper)
	// Another program runs inside the helper.
	e.Address(intelpt.PGE, probe)
	e.Address(intelpt.PGD, helper)
	e.Address(intelpt.PGE, outer+3)
	e.Put(intelpt.Packet{Kind: intelpt.TNT, Value: 0b11110, Extra: 5})
	e.Address(intelpt.TIP, tail+1)
	e.Address(intelpt.PGD, helper)
	// The second run loses its middle.
	e.Address(intelpt.PGE, outer)
	e.Address(intelpt.PGD, helper)
	e.Put(intelpt.Packet{Kind: intelpt.OVF})
	e.Address(intelpt.FUP, tail+1)
	e.Address(intelpt.PGD, helper)
	r.Save(tracetest.Ring{CPU: -1, Tid: 5}, 2e9, 0, e.Data)

	recording, err := replay.OpenBytes("test", r.Bytes(t), replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer recording.Close()
	var out bytes.Buffer
	files := annotate.Disk{Open: recording.Binary}
	warnings, err := script.WriteSourceTrace(&out, recording, script.Options{}, srctrace.Options{Fold: true}, files)
	if err != nil || len(warnings) != 1 {
		t.Error(err, warnings)
	}
	const want = `probe, run 1: app 5 2.000000000
  probe    p.c:9              return 0;

outer, run 1: app 5 2.000000000
  outer                 p.c:1              now = bpf_ktime_get_ns();
    bpf_ktime_get_ns
  ┌ 5 times
  │ outer               p.c:2              while (busy());
  └
  outer                 p.c:3              bpf_tail_call();
  tail                  p.c:8              return \x1b[2J;

outer, run 2: app 5 2.000000000
  outer                 p.c:1              now = bpf_ktime_get_ns();
    bpf_ktime_get_ns
  [the CPU's trace buffer overflowed]

tail (continued): app 5 2.000000000
  tail    p.c:8              return \x1b[2J;

`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}
