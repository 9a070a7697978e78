package record

import (
	"sync/atomic"

	"hotbee/internal/profile"
)

// sizeLimit ends the recording at Options.MaxBytes. What is in the rings by then, and the names, are still written.
func (s *Session) sizeLimit() *Extension {
	var asking, reached atomic.Bool
	limit := s.options.MaxBytes
	// Only the sink knows how much is left after compression.
	ask := func() error {
		asking.Store(false)
		if s.sink.bytes+s.sink.window.writer.Size() >= limit && !s.stopping.Load() {
			reached.Store(true)
			s.Interrupt()
		}
		return nil
	}
	return &Extension{
		Tick: func(stream *Stream) error {
			stream.send()
			if !asking.Swap(true) {
				s.sink.jobs <- ask
			}
			return nil
		},
		End: func(stream *Stream, last bool) error {
			if last && reached.Load() {
				stream.Note(profile.Notice{Kind: profile.SizeReached, Count: uint64(limit)})
			}
			return nil
		},
	}
}
