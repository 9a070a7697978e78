package callcount

import "testing"

func TestSinceUndoesAdd(t *testing.T) {
	earlier := Totals{1, 2, 3, 4, 5, 6, 7}
	added := Totals{10, 20, 30, 40, 50, 60, 70}
	later := earlier
	later.Add(added)
	if got := later.Since(earlier); got != added {
		t.Errorf("got %+v", got)
	}
}

func TestUnwatchedCallsMayBecomeFewer(t *testing.T) {
	later := Totals{Unwatched: 1}
	if got := later.Since(Totals{Unwatched: 3}); got.Unwatched != 0 {
		t.Errorf("got %+v", got)
	}
}
