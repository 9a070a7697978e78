package perfdata

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// packedBatch is how much is compressed between two flushes of the stream. perf unpacks
// each record into a buffer of the size that the COMPRESSED feature gives, and drops the excess.
const packedBatch = 512 << 10

// packer turns records into COMPRESSED records, which form one zstd stream that is never closed.
type packer struct {
	packing
	encoder *zstd.Encoder
	packed  bytes.Buffer
	waiting int // bytes that the encoder has taken since its last flush
}

type packing struct {
	level int
	// isSmall is for recordings in memory, which are windows of some seconds.
	isSmall bool
}

// How far back a packer looks for repeats. It and each reader keep about twice that in memory.
const (
	longHistory  = 1 << 20
	shortHistory = 1 << 16
)

// packers are used again, since a new one costs more than packing a small recording.
var packers sync.Pool

// CompressionFeature is the COMPRESSED feature of a recording that a Writer compresses at a zstd level.
func CompressionFeature(level int) []byte {
	const (
		version      = 0
		zstdType     = 1
		unknownRatio = 0
	)
	return appendU32s(nil, version, zstdType, uint32(level), unknownRatio, 2*packedBatch)
}

// Compress makes Write compress from here on, at a zstd level from 1 to 22.
// The recording needs CompressionFeature among its features.
func (w *Writer) Compress(level int) error {
	_, isInMemory := w.file.(*Memory)
	wanted := packing{level: level, isSmall: isInMemory}
	if p, ok := packers.Get().(*packer); ok && p.packing == wanted {
		p.encoder.Reset(&p.packed)
		w.packer = p
		return nil
	}
	history := longHistory
	if wanted.isSmall {
		history = shortHistory
	}
	p := &packer{packing: wanted}
	encoder, err := zstd.NewWriter(&p.packed, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)),
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(history), zstd.WithLowerEncoderMem(wanted.isSmall))
	if err == nil {
		p.encoder, w.packer = encoder, p
	}
	return err
}

// releasePacker comes after the last flush.
func (w *Writer) releasePacker() {
	if w.packer != nil && w.err == nil {
		packers.Put(w.packer)
		w.packer = nil
	}
}

func (p *packer) add(dst, records []byte) ([]byte, error) {
	for len(records) > 0 {
		n, err := p.encoder.Write(records[:min(len(records), packedBatch-p.waiting)])
		records, p.waiting = records[n:], p.waiting+n
		if err == nil && p.waiting == packedBatch {
			dst, err = p.flush(dst)
		}
		if err != nil {
			return dst, err
		}
	}
	return dst, nil
}

func (p *packer) flush(dst []byte) ([]byte, error) {
	if p.waiting == 0 {
		return dst, nil
	}
	err := p.encoder.Flush()
	for chunk := range slices.Chunk(p.packed.Bytes(), MaxRecordSize&^7-HeaderSize) {
		dst = Record{Type: RecordCompressed, Body: chunk}.Append(dst)
	}
	p.packed.Reset()
	p.waiting = 0
	return dst, err
}
