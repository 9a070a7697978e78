package tracefs

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
	"hotbee/internal/testkit"
)

// madeUpRecord fills a tracepoint's fields with small numbers and short words.
func madeUpRecord(format *tracefmt.Format, random *rand.Rand) []byte {
	size := 0
	for _, field := range format.Fields {
		size = max(size, field.Offset+field.Size)
	}
	record := make([]byte, size)
	for _, field := range format.OwnFields() {
		switch field.Layout {
		case tracefmt.Scalar:
			record[field.Offset] = byte(1 + random.IntN(4))
		case tracefmt.Array:
			copy(record[field.Offset:][:max(field.Size-1, 0)], "text")
		case tracefmt.Dynamic, tracefmt.Relative:
			at := len(record)
			if field.Layout == tracefmt.Relative {
				at -= field.Offset + field.Size
			}
			binary.LittleEndian.PutUint32(record[field.Offset:], uint32(32<<16|at))
			record = append(append(record, "dynamic"...), make([]byte, 25)...)
		}
	}
	binary.LittleEndian.PutUint16(record, uint16(format.ID))
	return append(record, make([]byte, (4-len(record))&7)...)
}

// printedByPerf writes a recording with one sample of each tracepoint, and returns perf's text by event.
func printedByPerf(t *testing.T, data *tracefmt.TracingData, records [][]byte) map[string]string {
	perf := testkit.NeedTool(t, "perf")
	var events []perfdata.Event
	var samples []byte
	for i, format := range data.Formats {
		attr := perfdata.Attr{Type: perfdata.PMUTracepoint, Config: format.ID, SamplePeriod: 1,
			SampleType: perfdata.SampleIdentifier | perfdata.SampleTID | perfdata.SampleRaw}
		events = append(events, perfdata.Event{Attr: attr, IDs: []uint64{uint64(i + 1)}})
		sample := perfdata.Sample{Origin: perfdata.Origin{ID: uint64(i + 1)}, Raw: records[i]}
		samples = sample.Append(samples, &attr)
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "perf.data"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	writer, err := perfdata.NewFileWriter(file, events)
	if err != nil {
		t.Fatal(err)
	}
	writer.Write(samples)
	if err := writer.Finish(perfdata.Features{perfdata.FeatureTracingData: data.Append(nil)}, nil); err != nil {
		t.Fatal(err)
	}
	output, err := exec.Command(perf, "script", "-F", "event,trace", "-i", file.Name()).Output()
	if err != nil {
		t.Fatalf("perf script: %v", err)
	}
	printed := map[string]string{}
	for line := range bytes.Lines(output) {
		name, text, _ := strings.Cut(strings.TrimLeft(strings.TrimSuffix(string(line), "\n"), " "), ": ")
		printed[name] = text
	}
	return printed
}

func TestEveryTracepointPrintsAsInPerf(t *testing.T) {
	testkit.NeedRoot(t)
	tracing, err := Open()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tracing.Close() }()
	names, err := tracing.Match("*", "*")
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var formats []*tracefmt.Format
	var records [][]byte
	for _, full := range names {
		system, name, _ := strings.Cut(full, ":")
		format, err := tracing.Format(system, name)
		if err != nil {
			t.Fatal(err)
		}
		formats = append(formats, format)
		records = append(records, madeUpRecord(format, random))
	}
	printed := printedByPerf(t, tracing.TracingData(formats), records)
	// perf has faults of its own (it ignores C's precedence, and the width of a %s that is a number),
	// so a few differ. A fault in one of our conversions or macros shows in dozens.
	var same, different, unreadable int
	for i, format := range formats {
		got, want := string(format.AppendText(nil, records[i], nil)), printed[format.FullName()]
		switch {
		case format.PrintError() != nil:
			unreadable++
			t.Logf("%s: %v", format.FullName(), format.PrintError())
		case got == want:
			same++
		case !strings.HasPrefix(want, "[FAILED TO PARSE]"):
			different++
			t.Logf("%s:\n got %q\nperf %q", format.FullName(), got, want)
		}
	}
	t.Logf("of %d tracepoints, %d print as in perf, %d differently, and %d as name=value",
		len(formats), same, different, unreadable)
	if len(formats) < 100 || same < len(formats)*9/10 || different > len(formats)/40 || unreadable > len(formats)/40 {
		t.Error("too many differ")
	}
}
