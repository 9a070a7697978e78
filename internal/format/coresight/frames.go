// Package coresight decodes Arm's ETMv4 and ETE instruction traces of A64 code in four layers: the
// formatter's frames, packets, the elements that speculation leaves of them, and the flow of instructions.
package coresight

import (
	"bytes"
	"io"
)

// FrameSize is the size of a formatter frame, which interleaves the bytes of several trace units.
const FrameSize = 16

// NoID marks padding, and bytes whose source is not known yet.
const NoID = 0

// barrier is the frame that Linux writes where a sink's buffer has lost data.
var barrier = bytes.Repeat([]byte{0xff, 0xff, 0xff, 0x7f}, 4)

// IsBarrier reports whether a frame says that data was lost before it.
func IsBarrier(frame []byte) bool { return bytes.Equal(frame, barrier) }

// IsSource reports whether a trace ID can be a trace unit's. The others are reserved for the formatter.
func IsSource(id uint8) bool { return id > NoID && id < 0x70 }

// Unpack shows visit each byte of data in a frame, with its place in the frame and its source.
// id is the source at the start of the frame, and Unpack returns the one at its end.
func Unpack(frame []byte, id uint8, visit func(at int, id uint8, data byte)) uint8 {
	if IsBarrier(frame) {
		return NoID
	}
	// An even byte is data or a new ID. Its flag is the data's low bit, or says that the ID starts a byte later.
	flags := frame[FrameSize-1]
	for at := 0; at < FrameSize-1; at, flags = at+2, flags>>1 {
		next := id
		if frame[at]&1 == 0 {
			visit(at, id, frame[at]|flags&1)
		} else {
			next = frame[at] >> 1
			if flags&1 == 0 {
				id = next
			}
		}
		if at+1 < FrameSize-1 {
			visit(at+1, id, frame[at+1])
		}
		id = next
	}
	return id
}

// Deformatter reads one source's bytes out of frames.
type Deformatter struct {
	frames       io.Reader
	id, wanted   uint8
	buffer, rest []byte
	err          error
}

// NewDeformatter takes the source that is current at the first frame, and the one to read.
func NewDeformatter(frames io.Reader, current, wanted uint8) *Deformatter {
	return &Deformatter{frames: frames, id: current, wanted: wanted, buffer: make([]byte, 256*FrameSize)}
}

// Read implements io.Reader. A frame that is cut short is dropped, as its flags are missing.
func (d *Deformatter) Read(out []byte) (int, error) {
	for len(d.rest) == 0 {
		if d.err != nil {
			return 0, d.err
		}
		var n int
		n, d.err = io.ReadFull(d.frames, d.buffer)
		// The data is written over the frames, and never catches up with them.
		d.rest = d.buffer[:0]
		for at := 0; at+FrameSize <= n; at += FrameSize {
			d.id = Unpack(d.buffer[at:at+FrameSize], d.id, func(_ int, id uint8, data byte) {
				if id == d.wanted {
					d.rest = append(d.rest, data)
				}
			})
		}
	}
	n := copy(out, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

// Formatter packs the bytes of several sources into frames. Its zero value is ready.
type Formatter struct {
	ids, data []byte
}

// Write adds bytes from a source.
func (f *Formatter) Write(id uint8, data []byte) {
	f.ids, f.data = append(f.ids, bytes.Repeat([]byte{id}, len(data))...), append(f.data, data...)
}

// Flush returns what was written as frames, with the last one padded.
func (f *Formatter) Flush() []byte {
	var out []byte
	idAt := func(i int) uint8 {
		if i < len(f.ids) {
			return f.ids[i]
		}
		return NoID
	}
	next, current := 0, uint8(0x7f)
	take := func() (data byte) {
		next++
		if next <= len(f.data) {
			data = f.data[next-1]
		}
		return data
	}
	for next < len(f.data) {
		var flags byte
		for slot := range FrameSize / 2 {
			isLast := slot == FrameSize/2-1
			switch {
			case idAt(next) != current:
				current = idAt(next)
				out = append(out, current<<1|1)
			case !isLast && idAt(next+1) != current:
				current, flags = idAt(next+1), flags|1<<slot
				out = append(out, current<<1|1)
			default:
				data := take()
				out, flags = append(out, data&^1), flags|data&1<<slot
			}
			if !isLast {
				out = append(out, take())
			}
		}
		out = append(out, flags)
	}
	*f = Formatter{}
	return out
}
