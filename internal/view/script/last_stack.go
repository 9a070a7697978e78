package script

import (
	"hotbee/internal/profile"
	"hotbee/internal/replay"
)

// lastStack is the stack that was printed last. The next one mostly ends in the same frames, whose text it can take.
type lastStack struct {
	fields Fields
	text   []byte
	frames []printedFrame // outermost first
}

type printedFrame struct {
	exact    uint64
	id       profile.LocationID
	isCaller bool
	// size is that of the text from this frame to the end.
	size int
}

// keepShared forgets the frames that a chain does not end in, and returns the text of the others.
func (l *lastStack) keepShared(chain []replay.Frame, fields Fields) []byte {
	shared, size := 0, 0
	for fields == l.fields && shared < min(len(chain), len(l.frames)) {
		known, frame := &l.frames[shared], &chain[len(chain)-1-shared]
		if known.exact != frame.Exact || known.id != frame.ID || known.isCaller != frame.IsCaller {
			break
		}
		size = known.size
		shared++
	}
	l.fields = fields
	l.frames = l.frames[:shared]
	return l.text[len(l.text)-size:]
}

// add takes the whole text of a stack, and the frames that were not shared, with where each starts in it.
func (l *lastStack) add(text []byte, fresh []replay.Frame, starts []int) {
	l.text = append(l.text[:0], text...)
	for i := len(fresh) - 1; i >= 0; i-- {
		frame := &fresh[i]
		l.frames = append(l.frames, printedFrame{frame.Exact, frame.ID, frame.IsCaller, len(text) - starts[i]})
	}
}
