package perfdata

import (
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/klauspost/compress/zstd"

	"hotbee/internal/format/wire"
)

// Expanding takes no memory, so these limits only spare the time for data that no recorder writes.
const (
	// recordWeight is the most that a record of a known type counts for. A copy of a stack, a path or
	// a program can be 64 kB that never change.
	recordWeight      = 64
	maxInflation      = 1000
	inflationHeadroom = 64 << 20
	maxWindow         = 128 << 20 // what zstd's highest level uses
)

// inflater expands a part's compressed records. Together they are one zstd stream
// that is never closed, and the records inside it cross their borders.
type inflater struct {
	part      *part
	bigEndian bool
	emit      func(*Block) bool

	out      *Block // whole records that have not been emitted
	partial  []byte // output that is not yet a whole record
	offset   int64  // of the compressed record being read
	produced int64

	input []byte
	next  func() ([]byte, error, bool)
	stop  func()
}

// expand emits a block's records, with the compressed ones replaced by what they hold.
func (z *inflater) expand(b *Block) error {
	var err error
	for at, record := range b.Records() {
		z.offset = b.FileOffset(at)
		if isCompressed(record.Type) {
			err = z.inflate(record)
		} else {
			err = z.add(b.data[at : at+HeaderSize+len(record.Body)])
		}
		if err != nil {
			break
		}
	}
	if err == nil && z.out != nil {
		z.out.Payload = b.Payload
	}
	b.Release()
	if flushErr := z.flush(); flushErr != nil {
		return flushErr
	}
	return err
}

func (z *inflater) add(wholeRecords []byte) error {
	if len(wholeRecords) == 0 {
		return nil // no block is empty
	}
	if z.out != nil && len(z.out.data)+len(wholeRecords) > BlockSize {
		if err := z.flush(); err != nil {
			return err
		}
	}
	if z.out == nil {
		z.out = &Block{buffer: newBuffer(), offset: z.offset, inflated: true}
		z.out.data = z.out.buffer[:0]
	}
	z.out.data = append(z.out.data, wholeRecords...)
	return nil
}

func (z *inflater) flush() error {
	out := z.out
	z.out = nil
	if out != nil && !z.emit(out) {
		return errStopped
	}
	return nil
}

func (z *inflater) damage(cause string) error { return &DamageError{z.part.name, z.offset, cause} }

func (z *inflater) inflate(record Record) error {
	r := wire.NewReader(record.Body, z.bigEndian)
	z.input = record.Body
	if record.Type == RecordCompressed2 {
		z.input = r.Bytes(r.U64())
		if r.Err() != nil {
			return z.damage("a compressed record claims more data than it has")
		}
	}
	if z.next == nil {
		z.next, z.stop = iter.Pull2(z.decode)
	}
	for {
		output, err, _ := z.next()
		if err != nil {
			return z.damage("its compressed data cannot be expanded (" + err.Error() + ")")
		}
		if output == nil {
			return nil
		}
		if err := z.split(output); err != nil {
			return err
		}
		if z.produced > maxInflation*z.offset+inflationHeadroom {
			const message = "at offset %d, its compressed data expands to more than %d times its size, as no real recording does"
			return fmt.Errorf(message, z.offset, maxInflation)
		}
	}
}

// split passes on the whole records that output completes.
func (z *inflater) split(output []byte) error {
	z.partial = append(z.partial, output...)
	nested := false
	size, last, cause := wholeRecords(z.partial, z.bigEndian, &nested)
	if nested || hasPayload(last.Type) {
		return z.damage("its compressed data holds a record that is never compressed")
	}
	z.produced += weigh(z.partial[:size], z.bigEndian)
	if err := z.add(z.partial[:size]); err != nil {
		return err
	}
	z.partial = append(z.partial[:0], z.partial[size:]...)
	if cause != "" {
		return z.damage("in its compressed data, " + cause)
	}
	return nil
}

// weigh says how much whole records count towards the limit.
func weigh(data []byte, bigEndian bool) (weight int64) {
	for _, record := range records(data, bigEndian) {
		size := HeaderSize + len(record.Body)
		if record.Type.Known() {
			size = min(size, recordWeight)
		}
		weight += int64(size)
	}
	return weight
}

// decoders are used again, since clearing a new one's megabytes takes longer than reading a small recording.
// They run no goroutine, and so need not be closed.
var decoders sync.Pool

func newDecoder(input io.Reader) (*zstd.Decoder, error) {
	if decoder, ok := decoders.Get().(*zstd.Decoder); ok {
		return decoder, decoder.Reset(input)
	}
	return zstd.NewReader(input,
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderLowmem(false))
}

func releaseDecoder(decoder *zstd.Decoder) {
	if decoder.Reset(nil) == nil {
		decoders.Put(decoder)
	}
}

// outputStep is how much is expanded at a time.
const outputStep = 64 << 10

// decode turns zstd's pulling decoder around: it yields output, and nil whenever it needs more input.
func (z *inflater) decode(yield func([]byte, error) bool) {
	stopped := false
	decoder, err := newDecoder(readerFunc(func(p []byte) (int, error) {
		for len(z.input) == 0 {
			stopped = stopped || !yield(nil, nil)
			if stopped {
				return 0, io.EOF
			}
		}
		n := copy(p, z.input)
		z.input = z.input[n:]
		return n, nil
	}))
	if err == nil {
		defer releaseDecoder(decoder)
	}
	for output := make([]byte, outputStep); err == nil && !stopped; {
		var n int
		n, err = decoder.Read(output)
		if n > 0 && !stopped {
			stopped = !yield(output[:n], nil)
		}
	}
	if !stopped {
		yield(nil, err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// finish reports a record that the stream left half done.
func (z *inflater) finish() error {
	if len(z.partial) > 0 {
		return z.damage("its compressed data ends in the middle of a record")
	}
	return nil
}

func (z *inflater) close() {
	if z.stop != nil {
		z.stop()
	}
}
