package script

import (
	"hotbee/internal/profile"
	"hotbee/internal/replay"
)

// lastStack is what was printed last of a thread. Its next mostly ends in the same frames, whose text it can take.
type lastStack struct {
	fields Fields
	// buffer ends in the text, so that the outer frames stay in place.
	buffer []byte
	frames []printedFrame // outermost first
}

type printedFrame struct {
	exact    uint64
	id       profile.LocationID
	isCaller bool
	// size is that of the text from this frame to the end.
	size int
}

// keepShared forgets the frames that a chain does not end in.
func (l *lastStack) keepShared(chain []replay.Frame, fields Fields) {
	shared := 0
	for fields == l.fields && shared < min(len(chain), len(l.frames)) {
		known, frame := &l.frames[shared], &chain[len(chain)-1-shared]
		if known.exact != frame.Exact || known.id != frame.ID || known.isCaller != frame.IsCaller {
			break
		}
		shared++
	}
	l.fields = fields
	l.frames = l.frames[:shared]
}

// text is that of all its frames. It stays valid when frames are added.
func (l *lastStack) text() []byte {
	if len(l.frames) == 0 {
		return nil
	}
	return l.buffer[len(l.buffer)-l.frames[len(l.frames)-1].size:]
}

// add takes the frames that were not shared, with their text and where each starts in it.
func (l *lastStack) add(text []byte, fresh []replay.Frame, starts []int) {
	shared := l.text()
	size := len(text) + len(shared)
	if size > len(l.buffer) {
		l.buffer = make([]byte, 2*size)
		copy(l.buffer[len(l.buffer)-len(shared):], shared)
	}
	copy(l.buffer[len(l.buffer)-size:], text)
	for i := len(fresh) - 1; i >= 0; i-- {
		frame := &fresh[i]
		l.frames = append(l.frames, printedFrame{frame.Exact, frame.ID, frame.IsCaller, size - starts[i]})
	}
}
