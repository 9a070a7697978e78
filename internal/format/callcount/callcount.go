// Package callcount is how many calls of a function were seen, and what became of them.
// The probes count them in the kernel, and the views show them.
package callcount

import "time"

// Totals has the layout with which the probes' struct in capture/percall/tally.h begins.
type Totals struct {
	Calls, Finished uint64
	TooDeep         uint64        // there was no room to measure them
	Moved           uint64        // finished with wall time only, as their thread was not theirs throughout
	Gapped          uint64        // likewise, as the kernel did not tell of one of their context switches
	Unwatched       uint64        // they left by a jump, towards a caller that had no probe yet
	Overhead        time.Duration // the wall time that was subtracted for probes, those inside the calls included
}

// Add takes in the calls of another thread or CPU.
func (t *Totals) Add(other Totals) {
	t.Calls += other.Calls
	t.Finished += other.Finished
	t.TooDeep += other.TooDeep
	t.Moved += other.Moved
	t.Gapped += other.Gapped
	t.Unwatched += other.Unwatched
	t.Overhead += other.Overhead
}

// Since is what was added after an earlier reading.
func (t Totals) Since(earlier Totals) Totals {
	t.Calls -= earlier.Calls
	t.Finished -= earlier.Finished
	t.TooDeep -= earlier.TooDeep
	t.Moved -= earlier.Moved
	t.Gapped -= earlier.Gapped
	t.Unwatched -= min(t.Unwatched, earlier.Unwatched) // it falls when such a call is seen to return after all
	t.Overhead -= earlier.Overhead
	return t
}
