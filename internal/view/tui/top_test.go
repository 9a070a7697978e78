package tui

import (
	"errors"
	"testing"

	tea "charm.land/bubbletea/v2"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/view/term"
)

// watcher is a user of top, to whom intervals come.
type watcher struct {
	user
	history activity.History
	saved   *activity.Interval
}

func watchHost(t *testing.T) *watcher {
	w := &watcher{}
	save := func(in *activity.Interval) (string, error) {
		w.saved = in
		return "kept.data", nil
	}
	w.user = user{t, newTop(term.Style{Colour: true}, TopOptions{Order: activity.ByCPU, Save: save})}
	return w
}

func (w *watcher) refresh(filterRuns uint64) *activity.Interval {
	in := intervalOf(w.t, &w.history, filterRuns)
	w.model.Update(arrival{interval: in})
	return in
}

func TestTopListsProgramsWithRatesAndTrends(t *testing.T) {
	w := watchHost(t)
	w.sees("Sampling…").press("s").sees("nothing to save")
	w.refresh(40)
	w.press("home").sees(
		"3 programs and 1 gone: 60.00%+ of a CPU, 40.00% sampled",
		"> 50.00% 25.00% 1,000,000 500 ▇ 1 filter",
		"10.00% 10.00% 2,000,000 50 locker",
		"? 5.00% ? ? 3 brief (gone)",
		"0.00% 0.00% 0 - · 4 idle",
		"filter: owned by agent(7)",
		"15.00% prog.c:1 hash();",
		"Warning: 5 samples were lost")
	w.refresh(80)
	w.sees("> 100.00% 25.00% 2,000,000 500 ▄▇ filter")
}

func TestTopCursorFollowsItsProgram(t *testing.T) {
	w := watchHost(t)
	w.refresh(40)
	w.press("down").sees("> locker").press("o").sees("Runs/s↓", "> locker").press("down").sees("> filter")
	w.refresh(160)
	w.sees("> 200.00% filter").press("down").sees("> locker")
}

func TestTopGroupsByOwner(t *testing.T) {
	w := watchHost(t)
	w.refresh(40)
	w.press("u").sees("> 60.00% 35.00% 3,000,000 200 2 programs agent(7)", "0.00%+ 5.00% 0+ - 2 programs x")
	w.press("enter").sees("top › agent(7)", "> filter", "locker").seesNo("idle")
}

func TestTopSavesWhatIsOnScreen(t *testing.T) {
	w := watchHost(t)
	save := func(want *activity.Interval, when string) {
		t.Helper()
		w.press("s").sees("saved kept.data")
		if w.saved != want {
			t.Errorf("%s, another interval was saved than the one on screen", when)
		}
	}
	w.refresh(40)
	w.press("enter").sees("filter: 50.00% of a CPU, 1,000,000 runs/s, 500 ns/run, 10 samples",
		"> 15.00% prog.c:1", "10.00% prog.c:2")
	second := w.refresh(80)
	w.sees("filter: 100.00% of a CPU").press("enter").sees("PAUSED", "25.00% of a CPU", "> 60.00% hash();")
	third := w.refresh(120)
	save(second, "in source code")
	w.press("esc").seesNo("PAUSED").sees("filter: 150.00% of a CPU").press("p")
	fourth := w.refresh(160)
	w.sees("PAUSED", "filter: 150.00%")
	save(third, "while paused")
	w.press("p")
	save(fourth, "after the pause")
}

func TestTopEndsWhenSamplingFails(t *testing.T) {
	live := newTop(term.Style{}, TopOptions{})
	failure := errors.New("no more")
	_, next := live.Update(arrival{err: failure})
	if next == nil || next() != tea.Quit() || !errors.Is(live.err, failure) {
		t.Errorf("top goes on, with the error %v", live.err)
	}
}
