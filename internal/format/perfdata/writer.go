package perfdata

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
)

// Storage is where a Writer in file mode puts its bytes: an *os.File or a *Memory.
type Storage interface {
	io.WriterAt
	Truncate(size int64) error
}

// Writer writes a perf.data file or pipe. After each Flush what it has written is a whole
// recording, which lacks only the features. After an error it writes nothing more.
type Writer struct {
	file   Storage // nil in a pipe
	pipe   io.Writer
	header writtenHeader
	size   int64  // of what has left pending
	out    []byte // records that wait for Flush
	packer *packer
	err    error
}

// writtenHeader is struct perf_file_header.
type writtenHeader struct {
	attrSize, attrsAt, attrsSize uint64
	dataAt, dataSize             uint64
	features                     [4]uint64
}

const (
	writtenMagic      = "PERFILE2"
	writtenHeaderSize = 104
	sectionEntrySize  = 16
	// flushSize is how much a Writer gathers before it flushes unasked.
	flushSize = 1 << 20
)

func (h *writtenHeader) encode() []byte {
	b := appendU64s([]byte(writtenMagic), writtenHeaderSize, h.attrSize)
	b = appendU64s(b, h.attrsAt, h.attrsSize, h.dataAt, h.dataSize)
	b = appendU64s(b, 0, 0) // the section of event types, which perf no longer writes
	return appendU64s(b, h.features[:]...)
}

// NewFileWriter starts a seekable recording.
func NewFileWriter(file Storage, events []Event) (*Writer, error) {
	size := AttrSize(events)
	var ids, attrs []byte
	for _, event := range events {
		attrs = appendU64s(event.Attr.Append(attrs, size), uint64(writtenHeaderSize+len(ids)), uint64(8*len(event.IDs)))
		ids = appendU64s(ids, event.IDs...)
	}
	w := &Writer{file: file}
	w.header = writtenHeader{
		attrSize:  uint64(size + sectionEntrySize),
		attrsAt:   uint64(writtenHeaderSize + len(ids)),
		attrsSize: uint64(len(attrs)),
		dataAt:    uint64(writtenHeaderSize + len(ids) + len(attrs)),
	}
	w.put(slices.Concat(w.header.encode(), ids, attrs))
	return w, w.err
}

// NewPipeWriter starts a recording that is never rewound, so its features come first.
// A feature that is too long for a record is left out.
func NewPipeWriter(pipe io.Writer, events []Event, features Features) (*Writer, error) {
	b, size := appendU64s([]byte(writtenMagic), 16), AttrSize(events)
	for _, event := range events {
		if HeaderSize+size+8*len(event.IDs) > MaxRecordSize {
			return nil, fmt.Errorf("%s is open %d times, more than a pipe can describe; record to a file",
				event.Name, len(event.IDs))
		}
		b = Record{Type: RecordAttr, Body: appendU64s(event.Attr.Append(nil, size), event.IDs...)}.Append(b)
	}
	for _, feature := range slices.Sorted(maps.Keys(features)) {
		data := features[feature]
		padding := make([]byte, -len(data)&7)
		switch {
		case feature == FeatureBuildID:
			b = append(b, data...)
		case feature == FeatureTracingData, feature == FeatureAuxtrace:
			// These two have no feature record.
		case HeaderSize+8+len(data)+len(padding) <= MaxRecordSize:
			b = Record{Type: RecordFeature, Body: slices.Concat(appendU64s(nil, uint64(feature)), data, padding)}.Append(b)
		}
	}
	if data := features[FeatureTracingData]; data != nil {
		padding := make([]byte, -len(data)&7)
		b = Record{Type: RecordTracingData, Body: appendU32s(nil, uint32(len(data)+len(padding)), 0)}.Append(b)
		b = slices.Concat(b, data, padding)
	}
	w := &Writer{pipe: pipe}
	w.put(b)
	return w, w.err
}

// Write adds whole records. Errors are kept for Flush and Finish.
func (w *Writer) Write(records []byte) {
	switch {
	case w.err != nil:
	case w.packer != nil:
		w.out, w.err = w.packer.add(w.out, records)
	default:
		w.out = append(w.out, records...)
	}
	if len(w.out) >= flushSize {
		_ = w.Flush()
	}
}

// WritePlain adds records that are never compressed: those with a payload after them, such as AUXTRACE.
func (w *Writer) WritePlain(records []byte) {
	w.pack()
	if w.err == nil {
		w.out = append(w.out, records...)
	}
}

func (w *Writer) pack() {
	if w.err == nil && w.packer != nil {
		w.out, w.err = w.packer.flush(w.out)
	}
}

// Flush hands over all records. In a file it then extends the header over them,
// which lets perf too read a recording whose writer was killed.
func (w *Writer) Flush() error {
	w.pack()
	if len(w.out) == 0 {
		return w.err
	}
	w.put(w.out)
	w.out = w.out[:0]
	if w.err == nil && w.file != nil {
		w.header.dataSize = uint64(w.size) - w.header.dataAt
		w.putAt(w.header.encode(), 0)
	}
	return w.err
}

// Size is the number of bytes so far, those that wait for Flush included.
func (w *Writer) Size() int64 { return w.size + int64(len(w.out)) }

// Finish flushes, and in a file adds the features. Those in streamed are too long to hold in memory.
func (w *Writer) Finish(features Features, streamed map[Feature]io.Reader) error {
	if err := w.Flush(); err != nil || w.file == nil {
		return err
	}
	w.releasePacker()
	sections := map[Feature]io.Reader{}
	for feature, data := range features {
		sections[feature] = bytes.NewReader(data)
	}
	maps.Copy(sections, streamed)
	tableAt := w.size
	w.put(make([]byte, sectionEntrySize*len(sections)))
	var table []byte
	for _, feature := range slices.Sorted(maps.Keys(sections)) {
		if w.err != nil {
			break
		}
		var size int64
		size, w.err = io.Copy(io.NewOffsetWriter(w.file, w.size), sections[feature])
		table = appendU64s(table, uint64(w.size), uint64(size))
		w.size += size
		w.header.features[feature/64] |= 1 << (feature % 64)
	}
	w.putAt(table, tableAt)
	w.putAt(w.header.encode(), 0)
	if w.err != nil {
		w.cut(tableAt)
	}
	return w.err
}

func (w *Writer) put(data []byte) {
	if w.err != nil {
		return
	}
	if w.file == nil {
		_, w.err = w.pipe.Write(data)
	} else {
		w.putAt(data, w.size)
		if w.err != nil {
			w.cut(w.size)
		}
	}
	if w.err == nil {
		w.size += int64(len(data))
	}
}

func (w *Writer) putAt(data []byte, offset int64) {
	if w.err == nil {
		_, w.err = w.file.WriteAt(data, offset)
	}
}

// cut removes what a failed write left. The header never covered it, so the file is sound even if this fails too.
func (w *Writer) cut(size int64) {
	w.size = size
	_ = w.file.Truncate(size)
}

// Memory is Storage in memory. Its zero value is empty.
type Memory struct{ Data []byte }

// WriteAt implements io.WriterAt.
func (m *Memory) WriteAt(data []byte, offset int64) (int, error) {
	if gap := int(offset) - len(m.Data); gap > 0 {
		m.Data = append(m.Data, make([]byte, gap)...)
	}
	m.Data = append(m.Data, data[copy(m.Data[offset:], data):]...)
	return len(data), nil
}

// Truncate drops what lies beyond size.
func (m *Memory) Truncate(size int64) error {
	m.Data = m.Data[:min(int(size), len(m.Data))]
	return nil
}
