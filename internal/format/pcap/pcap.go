// Package pcap reads packet captures in the pcap and pcapng formats, and gives their packets as Ethernet frames.
//
// gopacket's pcapgo (v1.8.0) reads both formats too, and bounds its allocations. It is not used, because:
//   - A pcap file that ends just after a packet's header gives io.EOF, as a whole file does, so the cut goes unseen.
//   - Its errors for a cut file give neither the packet nor the offset.
//   - It drops the length of the frame check sequence from a pcap file's header, so a program would be fed those
//     bytes as payload. It also refuses the extended pcap format.
//   - It imports gopacket's decoders of all protocols, which add about 4.5 MB to a small stripped amd64 program.
//
// It could replace only the reading of the containers, since it does not turn other links into Ethernet.
package pcap

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"hotbee/internal/format/wire"
)

// MaxSize bounds a capture, and its packets once they have their original length.
const MaxSize = 1 << 30

// Capture is the packets of a file that can pass for Ethernet frames.
type Capture struct {
	Frames [][]byte
	// Padded counts the frames that the snapshot length had cut, and that got their length back in zeros.
	Padded int
	// Skipped counts the packets that have no Ethernet form, and SkippedWhy is the reason for the first.
	Skipped    int
	SkippedWhy error

	size int
}

// ErrTruncated marks a file that ends in the middle of something.
var ErrTruncated = errors.New("it is truncated")

const (
	magicMicroseconds = 0xa1b2c3d4
	magicNanoseconds  = 0xa1b23c4d
	// magicExtended files have eight more bytes in each packet's header.
	magicExtended = 0xa1b2cd34

	// maxCaptured is the largest snapshot length of libpcap, for any link type.
	maxCaptured = 128 << 20
)

// Parse reads a whole capture, which may be compressed with gzip.
// It has at least one frame, and its frames may alias data.
func Parse(data []byte) (*Capture, error) {
	data, err := gunzip(data)
	if err != nil {
		return nil, err
	}
	c := &Capture{}
	switch bigEndian, ok := classicOrder(data); {
	case ok:
		err = c.readClassic(wire.NewReader(data, bigEndian))
	case bytes.HasPrefix(data, sectionMagic):
		err = c.readBlocks(data)
	default:
		err = notACapture(data)
	}
	switch {
	case err != nil:
		return nil, err
	case len(c.Frames) > 0:
		return c, nil
	case c.Skipped > 0:
		return nil, c.SkippedWhy
	}
	return nil, errors.New("it holds no packets")
}

// Is reports whether data starts as a capture does.
func Is(data []byte) bool {
	_, classic := classicOrder(data)
	return classic || bytes.HasPrefix(data, sectionMagic)
}

func gunzip(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, MaxSize+1))
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("%w in the middle of its gzip stream", ErrTruncated)
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case len(data) > MaxSize:
		return nil, ErrTooLarge
	}
	return data, nil
}

// ErrTooLarge marks a capture beyond MaxSize.
var ErrTooLarge = errors.New("it holds more than 1 GiB of packets; " +
	"take a part with 'tcpdump -r FILE -c 100000 -w part.pcap'")

func classicOrder(data []byte) (bigEndian, ok bool) {
	if len(data) < 4 {
		return false, false
	}
	known := func(magic uint32) bool {
		return magic == magicMicroseconds || magic == magicNanoseconds || magic == magicExtended
	}
	bigEndian = known(binary.BigEndian.Uint32(data))
	return bigEndian, bigEndian || known(binary.LittleEndian.Uint32(data))
}

var otherFormats = []struct{ magic, what string }{
	{"\x7fELF", "an ELF file"},
	{"PERFILE2", "a perf.data recording"},
	{"snoop\x00", "a Solaris snoop capture; convert it with 'editcap -F pcap'"},
	{"GMBU", "a Network Monitor capture; convert it with 'editcap -F pcap'"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
	{"\x04\x22\x4d\x18", "compressed with lz4; unpack it first"},
	{"\xfd7zXZ", "compressed with xz; unpack it first"},
	{"PK\x03\x04", "a zip archive; unpack it first"},
}

func notACapture(data []byte) error {
	if len(data) == 0 {
		return errors.New("it is empty")
	}
	for _, format := range otherFormats {
		if bytes.HasPrefix(data, []byte(format.magic)) {
			return errors.New("it is not a pcap or pcapng file, but " + format.what)
		}
	}
	start := data[:min(len(data), 8)]
	return fmt.Errorf("it is not a pcap or pcapng file: it starts with %q; 'tcpdump -w FILE' writes one", start)
}

func (c *Capture) readClassic(r wire.Reader) error {
	size, magic := r.Len(), r.U32()
	major, minor := r.U16(), r.U16()
	r.Bytes(12)
	field := r.U32()
	if r.Err() != nil {
		return fmt.Errorf("%w in its header, after %d bytes", ErrTruncated, size)
	}
	if major != 2 {
		return fmt.Errorf("it is of pcap version %d.%d, and only version 2 is known", major, minor)
	}
	// The top four bits may give the length of the frame check sequence, in words of 16 bits.
	const hasChecksum = 1 << 26
	from := link{kind: linkType(field)}
	if field&hasChecksum != 0 {
		from.checksumSize = 2 * int(field>>28)
	}
	for r.Len() > 0 {
		offset := size - r.Len()
		r.Bytes(8)
		captured, original := r.U32(), r.U32()
		if magic == magicExtended {
			r.Bytes(8)
		}
		if captured > maxCaptured {
			return fmt.Errorf("it is damaged: packet %d, at offset %d, claims %d bytes", c.next(), offset, captured)
		}
		packet := r.Bytes(uint64(captured))
		if r.Err() != nil {
			return c.truncatedAt(offset)
		}
		if err := c.add(from, packet, original); err != nil {
			return err
		}
	}
	return nil
}

// next is the number of the packet being read, counted from 1 as Wireshark does.
func (c *Capture) next() int { return len(c.Frames) + c.Skipped + 1 }

func (c *Capture) truncatedAt(offset int) error {
	return fmt.Errorf("%w in packet %d, at offset %d; 'tcpdump -r FILE -w whole.pcap' keeps the packets before it",
		ErrTruncated, c.next(), offset)
}

func (c *Capture) add(from link, packet []byte, originalSize uint32) error {
	// Offloads merge packets up to this size, and nothing larger can be fed to a program.
	const maxPadded = 64 << 10
	size := max(len(packet), int(min(originalSize, maxPadded))) - from.checksumSize
	packet = packet[:max(min(len(packet), size), 0)]
	frame, err := from.kind.frame(packet)
	if err != nil {
		c.Skipped++
		if c.SkippedWhy == nil {
			c.SkippedWhy = err
		}
		return nil
	}
	if size > len(packet) {
		frame = append(frame[:len(frame):len(frame)], make([]byte, size-len(packet))...)
		c.Padded++
	}
	c.size += len(frame)
	if c.size > MaxSize {
		return ErrTooLarge
	}
	c.Frames = append(c.Frames, frame)
	return nil
}
