package perfdata

import (
	"bytes"
	"io"
	"time"
)

const (
	// A delivery is what arrives within deliveryTime, up to deliverySize.
	deliveryTime = 50 * time.Millisecond
	deliverySize = 8 << 20
	chunkSize    = 64 << 10
)

// feed is the part of a stream that has arrived and is still needed. A goroutine reads ahead by one delivery.
type feed struct {
	// source is the goroutine's until chunks is closed.
	source *unpacker
	chunks chan []byte
	closed chan struct{}

	data  []byte
	start int64 // of data, in the stream
	// isDrained says that chunks is closed, and isOver that no more records will be taken.
	isDrained, isOver bool
}

// newFeed goes on from the bytes that were already read of a source.
func newFeed(source *unpacker, first []byte) *feed {
	d := &feed{
		source: source, data: first,
		chunks: make(chan []byte, deliverySize/chunkSize), closed: make(chan struct{}),
	}
	go d.readAhead()
	return d
}

func (d *feed) readAhead() {
	defer close(d.chunks)
	defer d.source.close()
	buffer := make([]byte, chunkSize)
	for {
		n, err := d.source.Read(buffer)
		select {
		case d.chunks <- bytes.Clone(buffer[:n]):
		case <-d.closed:
			return
		}
		if err != nil {
			return
		}
	}
}

func (d *feed) close() error {
	close(d.closed)
	return nil
}

// ReadAt implements io.ReaderAt.
func (d *feed) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(d.data).ReadAt(p, offset-d.start)
}

// Read implements io.Reader, for all that has not been dropped.
func (d *feed) Read(p []byte) (int, error) {
	for len(d.data) == 0 {
		chunk, isOpen := <-d.chunks
		if !isOpen && d.source.failure != nil {
			return 0, d.source.failure
		}
		if !isOpen {
			return 0, io.EOF
		}
		d.data = chunk
	}
	n := copy(p, d.data)
	d.data = d.data[n:]
	return n, nil
}

// drop forgets what lies before an offset.
func (d *feed) drop(offset int64) {
	d.data = append(d.data[:0], d.data[offset-d.start:]...)
	d.start = offset
}

// await waits for whole records from an offset on, and returns where they end.
// Once the stream is over or damaged, that is the end of all its bytes.
func (d *feed) await(offset int64, bigEndian bool) (end int64) {
	for {
		size, isDamaged := wholeWithPayloads(d.data[offset-d.start:], bigEndian)
		d.isOver = isDamaged || d.isDrained
		switch {
		case d.isOver:
			return d.start + int64(len(d.data))
		case size > 0:
			return offset + int64(size)
		}
		d.gather()
	}
}

// gather waits for one delivery.
func (d *feed) gather() {
	var deadline <-chan time.Time
	for limit := len(d.data) + deliverySize; len(d.data) < limit && !d.isDrained; {
		select {
		case chunk, isOpen := <-d.chunks:
			d.data = append(d.data, chunk...)
			d.isDrained = !isOpen
		case <-deadline:
			return
		}
		if deadline == nil {
			deadline = time.After(deliveryTime)
		}
	}
}

// wholeWithPayloads measures the records at the start of data that are there with all that belongs to them.
func wholeWithPayloads(data []byte, bigEndian bool) (size int, isDamaged bool) {
	decoder := Decoder{BigEndian: bigEndian}
	for {
		length, last, cause := wholeRecords(data[size:], bigEndian, new(bool))
		size += length
		if !hasPayload(last.Type) {
			return size, cause != ""
		}
		body := decoder.reader(last.Body)
		payload := payloadSize(last.Type, &body)
		switch {
		case body.Err() != nil || payload < 0 || payload > maxSectionSize:
			return size, true
		case payload > int64(len(data)-size):
			return size - HeaderSize - len(last.Body), false
		}
		size += int(payload)
	}
}
