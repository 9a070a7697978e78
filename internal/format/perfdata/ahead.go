package perfdata

import "iter"

// readAhead reads and expands blocks on another core, a few before they are needed.
func readAhead(blocks iter.Seq2[*Block, error]) iter.Seq2[*Block, error] {
	type reading struct {
		block *Block
		err   error
	}
	return func(yield func(*Block, error) bool) {
		const ahead = 4
		ready := make(chan reading, ahead)
		stop := make(chan struct{})
		go func() {
			defer close(ready)
			for block, err := range blocks {
				select {
				case ready <- reading{block, err}:
				case <-stop:
					return
				}
			}
		}()
		isWanted := true
		// The caller may close the file, so this waits for the reading to end.
		for next := range ready {
			if isWanted && !yield(next.block, next.err) {
				isWanted = false
				close(stop)
			}
		}
	}
}
