package perfdata_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/format/perfdata"
	_ "hotbee/internal/testkit" // seeds rapid
)

var writtenEvents = []perfdata.Event{
	{
		Name: "cpu-clock", IDs: []uint64{7, 8},
		Attr: perfdata.Attr{Type: perfdata.PMUSoftware, SampleType: perfdata.SampleIdentifier},
	},
	{Name: "cycles", IDs: []uint64{9}, Attr: perfdata.Attr{SampleType: perfdata.SampleIdentifier, ClockID: 1}},
}

// noiseRecord does not compress, so that it spans several COMPRESSED records.
func noiseRecord(seed byte, words int) []byte {
	body := make([]byte, 8*words)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(body)
	return perfdata.Record{Type: perfdata.RecordThreadMap, Body: body}.Append(nil)
}

func readNoise(t rapid.TB, data []byte) (*perfdata.File, []byte) {
	t.Helper()
	file, err := perfdata.OpenBytes(data)
	if err != nil {
		t.Fatal(err)
	}
	var records []byte
	err = file.Scan(func(_ *perfdata.Block, _ int, record perfdata.Record) error {
		if record.Type == perfdata.RecordThreadMap {
			records = record.Append(records)
		}
		return nil
	})
	if err != nil || len(file.Damage) > 0 {
		t.Fatalf("scan: %v, damage: %v", err, file.Damage)
	}
	return file, records
}

func TestWriterKeepsEveryRecordAndFeature(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file perfdata.Memory
		var pipe bytes.Buffer
		features := (&perfdata.Header{Hostname: "hive"}).Features(writtenEvents)
		toPipe, compressed := rapid.Bool().Draw(t, "pipe"), rapid.Bool().Draw(t, "compressed")
		if compressed {
			features[perfdata.FeatureCompressed] = perfdata.CompressionFeature(1)
		}
		w, err := perfdata.NewFileWriter(&file, writtenEvents)
		if toPipe {
			w, err = perfdata.NewPipeWriter(&pipe, writtenEvents, features)
		}
		if err == nil && compressed {
			err = w.Compress(1)
		}
		var want []byte
		for i, words := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 9), rapid.Just(8190)), 1, 40).Draw(t, "sizes") {
			record := noiseRecord(byte(i), words)
			want = append(want, record...)
			switch rapid.IntRange(0, 19).Draw(t, "way") {
			case 0:
				w.WritePlain(record)
			case 1:
				w.Write(record)
				err = errors.Join(err, w.Flush())
			default:
				w.Write(record)
			}
		}
		streamed := map[perfdata.Feature]io.Reader{perfdata.FeatureBPFBTF: strings.NewReader("\x00\x00\x00\x00")}
		if err := errors.Join(err, w.Finish(features, streamed)); err != nil {
			t.Fatal(err)
		}
		data := file.Data
		if toPipe {
			data = pipe.Bytes()
		}
		read, got := readNoise(t, data)
		if !bytes.Equal(got, want) || w.Size() != int64(len(data)) {
			t.Fatalf("read %d bytes of records, wrote %d; size %d of %d", len(got), len(want), w.Size(), len(data))
		}
		sameEvents := read.Events[1].Name == "cycles" && read.Events[1].Attr == writtenEvents[1].Attr
		sameIDs := slices.Equal(read.Events[0].IDs, writtenEvents[0].IDs)
		if read.Header.Hostname != "hive" || !sameEvents || !sameIDs {
			t.Fatalf("header %+v, events %+v", read.Header, read.Events)
		}
	})
}

// smallDisk writes what fits, as a disk that fills up does.
type smallDisk struct {
	perfdata.Memory
	capacity int
}

var errDiskFull = errors.New("disk full")

func (d *smallDisk) WriteAt(data []byte, offset int64) (int, error) {
	fits := min(len(data), max(d.capacity-int(offset), 0))
	n, _ := d.Memory.WriteAt(data[:fits], offset)
	if fits < len(data) {
		return n, errDiskFull
	}
	return n, nil
}

func TestWriterLeavesAllFlushedRecordsOnAFullDisk(t *testing.T) {
	// The records end near 3,500 bytes and the features near 4,000.
	for capacity := 500; capacity < 3900; capacity += 37 {
		disk := &smallDisk{capacity: capacity}
		w, err := perfdata.NewFileWriter(disk, writtenEvents)
		if err != nil {
			t.Fatal(err)
		}
		var flushed []byte
		for i := range 30 {
			record := noiseRecord(byte(i), 12)
			w.Write(record)
			if w.Flush() == nil {
				flushed = append(flushed, record...)
			}
		}
		if err := w.Finish((&perfdata.Header{Hostname: "hive"}).Features(writtenEvents), nil); !errors.Is(err, errDiskFull) {
			t.Fatalf("capacity %d: Finish returned %v", capacity, err)
		}
		if _, got := readNoise(t, disk.Data); !bytes.Equal(got, flushed) {
			t.Fatalf("capacity %d: read %d bytes of records, want %d", capacity, len(got), len(flushed))
		}
	}
}
