package perfdata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
)

// Block is a run of one or more whole records, already decompressed.
type Block struct {
	Part int
	// Position orders the blocks of a recording, and with a record's offset in its block, the records.
	Position uint64
	// Payload is the data that follows the block's last record without being part of it.
	// Only AUXTRACE and TRACING_DATA records have one.
	Payload Section

	data       []byte
	size       int // of data, also before it is loaded
	buffer     *[BlockSize]byte
	offset     int64 // in the file; if inflated, of the compressed record
	inflated   bool
	compressed bool // some of its records are
	bigEndian  bool
}

// BlockSize holds the largest record several times over, and fits a core's cache.
const BlockSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([BlockSize]byte) }}

func newBuffer() *[BlockSize]byte {
	buffer, _ := buffers.Get().(*[BlockSize]byte)
	return buffer
}

// Records walks the block's records, with the offset of each in the block.
func (b *Block) Records() iter.Seq2[int, Record] { return records(b.data, b.bigEndian) }

// FileOffset tells a user where the record at an offset in the block is.
func (b *Block) FileOffset(at int) int64 {
	if b.inflated {
		return b.offset
	}
	return b.offset + int64(at)
}

// Release lets the block's memory be used again. It is optional, and ends the life of its records.
func (b *Block) Release() {
	if b.buffer != nil {
		buffers.Put(b.buffer)
	}
	b.buffer, b.data = nil, nil
}

// DamageError says where a recording stops making sense. All before that was read.
type DamageError struct {
	Part   string
	Offset int64
	Cause  string
}

func (e *DamageError) Error() string {
	where := fmt.Sprintf("offset %d", e.Offset)
	if e.Part != "" {
		where += " of " + e.Part
	}
	return fmt.Sprintf("the recording is truncated or damaged at %s: %s; everything before that was read", where, e.Cause)
}

// Blocks reads one part from its start. The caller owns each block. An error ends
// the sequence; after a *DamageError, what came before is good.
func (f *File) Blocks(partIndex int) iter.Seq2[*Block, error] {
	return f.blocks(partIndex, func(int64) bool { return false })
}

// blocks calls more at the end of the part, which may then extend it.
func (f *File) blocks(partIndex int, more func(offset int64) bool) iter.Seq2[*Block, error] {
	return func(yield func(*Block, error) bool) {
		position := uint64(partIndex) << 48
		emit := func(b *Block) bool {
			b.Part = partIndex
			b.Position = position
			b.size = len(b.data)
			b.bigEndian = f.BigEndian
			position += uint64(len(b.data))
			return yield(b, nil)
		}
		p := &f.parts[partIndex]
		inflater := inflater{part: p, bigEndian: f.BigEndian, emit: emit}
		defer inflater.close()
		var err error
		for offset := p.start; err == nil && (offset < p.end || more(offset)); {
			var b *Block
			b, offset, err = f.readBlock(partIndex, offset)
			switch {
			case len(b.data) == 0:
			case b.compressed:
				if failure := inflater.expand(b); failure != nil {
					err = failure
				}
			case !emit(b):
				return
			}
		}
		if err == nil {
			err = inflater.finish()
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// LazyBlocks is Blocks, after Scan, for a caller that has each block loaded where it is used. Plain ones are read
// only then, and so on many cores at once and into the right one's cache.
func (f *File) LazyBlocks(partIndex int) iter.Seq2[*Block, error] {
	layout := f.parts[partIndex].layout
	if layout == nil {
		return f.Blocks(partIndex)
	}
	return func(yield func(*Block, error) bool) {
		for _, b := range layout {
			if !yield(&b, nil) {
				return
			}
		}
	}
}

// Load makes the records of one of LazyBlocks available.
func (f *File) Load(b *Block) error {
	if b.buffer != nil {
		return nil
	}
	b.buffer = newBuffer()
	data := b.buffer[:b.size]
	if n, err := f.parts[b.Part].source.ReadAt(data, b.offset); n < len(data) {
		return errors.Join(err, io.ErrUnexpectedEOF)
	}
	b.data = data
	return nil
}

// FirstRecord reads no more than the first record of a file, as it is stored, if that is a short one.
func (f *File) FirstRecord() (Record, bool) {
	const short = 512
	head := &f.parts[0]
	data, err := f.read(Section{Offset: head.start, Size: min(short, head.size-head.start)})
	if err != nil {
		return Record{}, false
	}
	for _, record := range records(data, f.BigEndian) {
		return record, true
	}
	return Record{}, false
}

// errStopped says that the consumer of blocks wants no more.
var errStopped = errors.New("stopped")

// readBlock returns the whole records from offset on that fit a block, and the offset after them.
func (f *File) readBlock(partIndex int, offset int64) (*Block, int64, error) {
	p := &f.parts[partIndex]
	b := &Block{buffer: newBuffer(), offset: offset}
	end := min(p.end, p.size)
	data := b.buffer[:max(0, min(BlockSize, end-offset))]
	if n, err := p.source.ReadAt(data, offset); n < len(data) {
		return b, offset, errors.Join(err, io.ErrUnexpectedEOF)
	}
	size, last, cause := wholeRecords(data, f.BigEndian, &b.compressed)
	b.data = data[:size]
	next := offset + int64(size)
	switch {
	case hasPayload(last.Type):
		r := f.reader(last.Body)
		b.Payload = Section{partIndex, next, payloadSize(last.Type, &r)}
		if r.Err() != nil || b.Payload.Size < 0 || b.Payload.Size > end-next {
			b.data = data[:size-HeaderSize-len(last.Body)]
			b.Payload = Section{}
			cause := "the data of a " + last.Type.String() + " record runs past the end"
			return b, next, &DamageError{Part: p.name, Offset: offset + int64(len(b.data)), Cause: cause}
		}
		return b, next + b.Payload.Size, nil
	case f.Pipe && bytes.HasPrefix(data[size:], []byte("[ perf record: ")):
		// perf's status lines follow the stream when its stderr went to the same place.
		return b, p.end, nil
	case cause == "" && offset+int64(len(data)) >= end && next < p.end:
		cause = "the file ends in the middle of its records"
	}
	if cause != "" {
		return b, next, &DamageError{p.name, next, cause}
	}
	return b, next, nil
}

// maxRecordType leaves room for future and vendors' types. Beyond it lies only noise.
const maxRecordType = 1<<16 - 1

// wholeRecords measures the whole records at the start of data, up to the first
// that has a payload. If what follows them cannot be a record, it says why.
func wholeRecords(data []byte, bigEndian bool, compressed *bool) (size int, last Record, cause string) {
	for len(data)-size >= HeaderSize {
		kind, misc, length := parseHeader(data[size:], bigEndian)
		switch {
		case length < HeaderSize:
			return size, Record{}, fmt.Sprintf("a record claims a size of %d bytes", length)
		case kind == 0 || kind > maxRecordType:
			return size, Record{}, fmt.Sprintf("%#x is no record type", uint32(kind))
		case length > len(data)-size:
			return size, Record{}, ""
		}
		size += length
		if kind < RecordAttr {
			continue
		}
		if hasPayload(kind) {
			return size, Record{kind, misc, data[size-length+HeaderSize : size]}, ""
		}
		*compressed = *compressed || isCompressed(kind)
	}
	return size, Record{}, ""
}

func hasPayload(kind RecordType) bool { return kind == RecordAuxtrace || kind == RecordTracingData }

func isCompressed(kind RecordType) bool { return kind == RecordCompressed || kind == RecordCompressed2 }

// BytesBefore says how far into the recording a block is, for showing progress.
func (f *File) BytesBefore(b *Block) int64 {
	before := b.offset
	for _, p := range f.parts[:b.Part] {
		before += p.size
	}
	return before
}
