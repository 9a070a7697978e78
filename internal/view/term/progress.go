package term

import (
	"fmt"
	"io"
	"time"
)

// NewProgress returns a function that shows how far a long job is, on one line that it
// erases when done reaches total. It is nil unless w is a terminal. Quick jobs show nothing.
func NewProgress(w io.Writer, label string) func(done, total int64) {
	if !IsTerminal(w) {
		return nil
	}
	const patience, interval = 500 * time.Millisecond, 100 * time.Millisecond
	next := time.Now().Add(patience)
	shown := false
	return func(done, total int64) {
		switch now := time.Now(); {
		case done >= total && shown:
			fmt.Fprint(w, "\r\x1b[K")
			shown = false
		case done < total && now.After(next):
			fmt.Fprintf(w, "\r%3d%% %s\x1b[K", 100*done/total, StyleOf(w).Fit(6, Clean(label)))
			next = now.Add(interval)
			shown = true
		}
	}
}
