package flow

import (
	"bytes"
	"errors"
	"io"
)

// Piece is a part of a trace that was saved in one go.
type Piece struct {
	Data io.Reader
	// Continues says that it follows the piece before without a gap. Lost says that a gap is data that was lost.
	Continues, Lost bool
	// Reference is the time stamp counter at about the piece's end, or 0.
	Reference uint64
}

// Source gives a trace's pieces in order, and false after the last.
type Source func() (Piece, bool)

// SourceOf is a trace that is in memory, cut into pieces without gaps.
func SourceOf(pieces ...[]byte) Source {
	return func() (Piece, bool) {
		if len(pieces) == 0 {
			return Piece{}, false
		}
		data := pieces[0]
		pieces = pieces[1:]
		return Piece{Data: bytes.NewReader(data), Continues: true}, true
	}
}

// Window slides over a trace, so that memory does not grow with it.
type Window struct {
	Piece
	// Rest is the bytes that are read and not yet used. A decoder cuts off what it uses.
	Rest []byte

	source Source
	buffer []byte
	read   int64
	failed bool
}

const (
	windowSize = 64 << 10
	// lookahead is what TopUp keeps in sight.
	lookahead = 16 << 10
)

// NewWindow starts before a trace's first piece.
func NewWindow(source Source) *Window {
	return &Window{source: source, buffer: make([]byte, windowSize)}
}

// Offset is the number of the trace's bytes before Rest.
func (w *Window) Offset() int64 { return w.read - int64(len(w.Rest)) }

// TopUp reads on in the current piece if Rest is getting short, and reports whether Rest grew.
func (w *Window) TopUp() bool {
	return len(w.Rest) < lookahead && w.Data != nil && w.refill()
}

func (w *Window) refill() bool {
	kept := copy(w.buffer, w.Rest)
	n, err := io.ReadFull(w.Data, w.buffer[kept:])
	w.Rest = w.buffer[:kept+n]
	w.read += int64(n)
	if err != nil {
		w.Data = nil
		w.failed = !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF)
	}
	return n > 0
}

// Advance moves on to the next piece, unless there is none. What is left of Rest stays only if that piece continues it.
func (w *Window) Advance() bool {
	piece, ok := w.source()
	if !ok {
		return false
	}
	if w.failed {
		piece.Continues = false
		piece.Lost = true
		w.failed = false
	}
	w.Piece = piece
	if !piece.Continues {
		w.Rest = nil
	}
	w.TopUp()
	return true
}

// SkipTo drops what comes before a pattern in the current piece. If there is none, it keeps what could start one.
func (w *Window) SkipTo(pattern []byte) bool {
	for {
		if at := bytes.Index(w.Rest, pattern); at >= 0 {
			w.Rest = w.Rest[at:]
			w.TopUp()
			return true
		}
		w.Rest = w.Rest[max(0, len(w.Rest)-len(pattern)+1):]
		if !w.TopUp() {
			return false
		}
	}
}
