package metrics

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// mostScrapes bounds the memory that answers take.
	mostScrapes = 4
	// longestWait is how long a scraper waits for a turn before the slowest of the others is cut off.
	longestWait = 500 * time.Millisecond
)

// turns lets a few scrapers in at a time, and keeps those that do not read from locking out the rest.
type turns struct {
	taken chan struct{}

	mu sync.Mutex
	// answers are those being written, oldest first.
	answers []*http.ResponseController
}

func inTurns(handler http.Handler) http.Handler {
	t := &turns{taken: make(chan struct{}, mostScrapes)}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer := http.NewResponseController(w)
		if t.begin(request.Context(), answer) {
			defer t.end(answer)
			handler.ServeHTTP(w, request)
		}
	})
}

// begin returns false if the scraper gives up first.
func (t *turns) begin(ctx context.Context, answer *http.ResponseController) bool {
	for {
		select {
		case t.taken <- struct{}{}:
			t.mu.Lock()
			t.answers = append(t.answers, answer)
			t.mu.Unlock()
			return true
		case <-ctx.Done():
			return false
		case <-time.After(longestWait):
			t.cutOffOldest()
		}
	}
}

func (t *turns) cutOffOldest() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.answers) > 0 {
		_ = t.answers[0].SetWriteDeadline(time.Now()) // it fails only for a connection that has gone
	}
}

func (t *turns) end(answer *http.ResponseController) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers = slices.DeleteFunc(t.answers, func(other *http.ResponseController) bool { return other == answer })
	<-t.taken
}
