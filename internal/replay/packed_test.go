package replay_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
)

var packers = map[string]func(io.Writer) (io.WriteCloser, error){
	"gzip": func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	"zstd": func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) },
	"xz":   func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) },
}

func pack(t *testing.T, packer string, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w, err := packers[packer](&packed)
	if err == nil {
		_, err = w.Write(data)
		err = errors.Join(err, w.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func openFileOf(t *testing.T, data []byte) (*replay.Recording, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	recording, err := replay.Open(path, replay.Options{})
	if err == nil {
		t.Cleanup(func() { recording.Close() })
		if !perfdata.IsRecording(path) {
			t.Error("it opens, yet is not taken for a recording")
		}
	}
	return recording, err
}

func TestPackedRecordingsOpen(t *testing.T) {
	s, _ := smallStory()
	for packer := range packers {
		packed := pack(t, packer, s.Bytes(t))
		recording, err := openFileOf(t, packed)
		if err != nil {
			t.Fatalf("%s: %v", packer, err)
		}
		if p := profileOf(t, recording, replay.Query{}); p.Events[0].Samples != 10 || len(p.Warnings) > 0 {
			t.Errorf("%s: %d samples, warnings %v", packer, p.Events[0].Samples, p.Warnings)
		}
		// What is cut short or altered is refused, or read with a warning.
		altered := bytes.Clone(packed)
		altered[len(altered)/2] ^= 0x55
		for _, damaged := range [][]byte{packed[:8], packed[:len(packed)/2], packed[:len(packed)-2], altered} {
			recording, err := openFileOf(t, damaged)
			if err == nil && len(profileOf(t, recording, replay.Query{}).Warnings) == 0 {
				t.Errorf("%s: %d damaged bytes of %d were read in silence", packer, len(damaged), len(packed))
			}
		}
		_, err = openFileOf(t, pack(t, packer, []byte("some other file")))
		if err == nil || !strings.Contains(err.Error(), "unpacked with "+packer+", it is not a perf.data") {
			t.Errorf("%s: %v", packer, err)
		}
	}
}

// manyMappings is what a process leaves that maps one file over and over.
func manyMappings(t *testing.T, s *story.Story) []byte {
	var pipe bytes.Buffer
	events := []perfdata.Event{{Attr: s.Attr, IDs: []uint64{1}}}
	w, err := perfdata.NewPipeWriter(&pipe, events, s.Header.Features(events))
	if err != nil {
		t.Fatal(err)
	}
	err = w.Compress(1)
	mapping := perfdata.Mmap{Pid: 7, Tid: 7, Start: 0x1000, Length: 0x1000, Path: strings.Repeat("/long", 800)}
	var record []byte
	for time := range uint64(60000) {
		mapping.Origin = story.At(7, time*1000003)
		record = mapping.Append(record[:0], &s.Attr)
		w.Write(record)
	}
	if err := errors.Join(err, w.Flush()); err != nil {
		t.Fatal(err)
	}
	return pipe.Bytes()
}

func TestRecordingsThatCompressVeryWellOpen(t *testing.T) {
	s, _ := smallStory()
	deep := story.New()
	deep.Sample(7, 1, make([]uint64, 8000)...)
	for name, data := range map[string][]byte{
		"deep stacks":   compressed(t, s, perfdata.RecordCompressed, deep.Records, 2000),
		"many mappings": manyMappings(t, s),
	} {
		if _, err := openFileOf(t, data); err != nil {
			t.Errorf("%s, in %d bytes: %v", name, len(data), err)
		}
	}
}
