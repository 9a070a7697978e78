package hwtrace

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"hotbee/internal/base/wording"
	"hotbee/internal/format/coresight"
	"hotbee/internal/format/intelpt"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay/records"
)

// Packet is a packet of a hardware trace, or a run of bytes that are none.
type Packet struct {
	// Offset is where it starts in its AUXTRACE record's payload. One that began in the payload before has 0.
	Offset int64
	// TraceID is its CoreSight source, or 0.
	TraceID uint8
	Bytes   []byte
	Text    string
}

// PacketLister lists the packets of a recording's trace.
type PacketLister struct {
	index *Index
	// pieces has those of each payload, by its part and its offset.
	pieces map[perfdata.Section][]piece
	// sources has what is known of each ring and trace ID, and current the ID that each ring's frames are at.
	sources map[[2]uint32]*packetSource
	current map[uint32]uint8
}

// packetSource splits one trace unit's bytes into packets.
type packetSource struct {
	id    uint8
	sync  []byte
	parse func([]byte) (text string, size int, err error)
	// pending is the bytes that make no whole packet yet, and offsets says where each came from.
	pending []byte
	offsets []int64
	synced  bool
}

// NewPacketLister is for one pass over the recording's AUXTRACE records.
func NewPacketLister(x *Index) *PacketLister {
	l := &PacketLister{
		index:   x,
		pieces:  map[perfdata.Section][]piece{},
		sources: map[[2]uint32]*packetSource{},
		current: map[uint32]uint8{},
	}
	if x.isSnapshot() {
		for i := range x.saved {
			l.pieces[x.saved[i].payload] = []piece{x.wholePiece(&x.saved[i])}
		}
		return l
	}
	for _, ring := range x.rings() {
		for _, p := range ring {
			l.pieces[p.payload] = append(l.pieces[p.payload], p)
		}
	}
	return l
}

// Kind is the hardware that the trace is from.
func (l *PacketLister) Kind() perfdata.TraceKind { return l.index.info.Kind }

// List shows visit the packets in an AUXTRACE record's payload, if hotbee knows their kind.
func (l *PacketLister) List(ring uint32, payload perfdata.Section, visit func(Packet)) error {
	if l.index.info.IntelPT == nil && l.index.info.CoreSight == nil {
		return nil
	}
	chunk := make([]byte, min(payload.Size+coresight.FrameSize, 64<<10)&^(coresight.FrameSize-1))
	for _, p := range l.pieces[payload] {
		for key, s := range l.sources {
			if key[0] != ring {
				continue
			}
			if !p.continues {
				s.pending, s.offsets = nil, nil
				s.synced = false
				l.current[ring] = coresight.NoID
			}
			if p.section.Offset == payload.Offset {
				clear(s.offsets)
			}
		}
		reader := l.index.file.Reader(p.section)
		for offset := p.section.Offset - payload.Offset; ; offset += int64(len(chunk)) {
			n, err := io.ReadFull(reader, chunk)
			l.feed(ring, &p, chunk[:n], offset, visit)
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				break
			} else if err != nil {
				return records.CannotRead(l.index.file.Name, err)
			}
		}
	}
	return nil
}

func (l *PacketLister) feed(ring uint32, p *piece, data []byte, offset int64, visit func(Packet)) {
	var touched []*packetSource
	add := func(id uint8, b byte, at int) {
		if len(touched) == 0 || touched[len(touched)-1].id != id {
			touched = append(touched, l.source(ring, p.cpu, id))
		}
		s := touched[len(touched)-1]
		s.pending, s.offsets = append(s.pending, b), append(s.offsets, offset+int64(at))
	}
	if l.index.info.IntelPT != nil || l.index.isUnformatted(p) {
		for at, b := range data {
			add(coresight.NoID, b, at)
		}
	} else {
		for frame := 0; frame+coresight.FrameSize <= len(data); frame += coresight.FrameSize {
			whole := data[frame:][:coresight.FrameSize]
			l.current[ring] = coresight.Unpack(whole, l.current[ring], func(at int, id uint8, b byte) {
				if coresight.IsSource(id) {
					add(id, b, frame+at)
				}
			})
		}
	}
	for _, s := range touched {
		s.drain(visit)
	}
}

func (l *PacketLister) source(ring uint32, cpu int32, id uint8) *packetSource {
	key := [2]uint32{ring, uint32(id)}
	if s := l.sources[key]; s != nil {
		return s
	}
	s := &packetSource{id: id}
	l.sources[key] = s
	if l.index.info.IntelPT != nil {
		var parser intelpt.Parser
		s.sync, s.parse = intelpt.SyncPattern, func(data []byte) (string, int, error) {
			p, size, err := parser.Parse(data)
			if err == nil && p.Kind == intelpt.PAD {
				run := data[:min(len(data), 16)]
				size = len(run) - len(bytes.TrimLeft(run, "\x00"))
			}
			return p.String(), size, err
		}
		return s
	}
	parser := coresight.Parser{Config: &coresight.Config{}}
	if unit := l.index.unitOf(cpu, id); unit != nil {
		*parser.Config = unitConfig(unit)
	}
	s.sync, s.parse = coresight.SyncPattern, func(data []byte) (string, int, error) {
		var p coresight.Packet
		size, err := parser.Parse(data, &p)
		return p.String(), size, err
	}
	return s
}

func (s *packetSource) drain(visit func(Packet)) {
	emit := func(size int, text string) {
		visit(Packet{s.offsets[0], s.id, s.pending[:min(size, 16)], text})
		s.pending, s.offsets = s.pending[size:], s.offsets[size:]
	}
	for len(s.pending) > 0 {
		if !s.synced {
			skip := bytes.Index(s.pending, s.sync)
			s.synced = skip >= 0
			if !s.synced {
				skip = len(s.pending) - len(s.sync) + 1
			}
			if skip > 0 {
				emit(skip, fmt.Sprintf("not synchronized: %s passed over", wording.Counted(skip, "byte", "bytes")))
			}
			if !s.synced {
				return
			}
		}
		switch text, size, err := s.parse(s.pending); {
		case errors.Is(err, intelpt.ErrTruncated) || errors.Is(err, coresight.ErrTruncated):
			return
		case err != nil:
			emit(1, "bad packet")
			s.synced = false
		default:
			emit(size, text)
		}
	}
}
