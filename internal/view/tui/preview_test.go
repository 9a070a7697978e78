package tui

import (
	"errors"
	"testing"

	tea "charm.land/bubbletea/v2"

	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/term"
)

// previewOf returns a user of a story's preview, and a function that lets the whole report arrive.
func previewOf(t *testing.T, s *story.Story) (user, func()) {
	early := s.Profile(t, replay.Query{Stacks: true, Threads: true, OnlyCharges: true, WholeFunctions: true})
	all := profileOf(t, s)
	readAll := func(func(done, total int64) bool) (*profile.Profile, error) { return all, nil }
	p := newPreview(term.Style{Colour: true}, Recording{Name: "test.data", Profile: early}, readAll)
	return user{t, p}, func() { p.Update(<-p.whole) }
}

func TestPreviewHasTheProgramsCostsAndKeysWaitForTheRest(t *testing.T) {
	u, arrive := previewOf(t, hostStory())
	u.sees("reading callers", "20 samples of cpu-clock, 80.00% in BPF programs",
		"> 50.00% 10.0 µs filter 1", "20.00% locker", "5.00% [hook overhead]", "30.00% prog.c:1 hash();")
	u.press("c", "down").sees("waiting for the callers").seesNo("callers of filter")
	arrive()
	u.sees("callers of filter", "45.00% ├ main").seesNo("reading callers")
}

func TestPreviewShowsNoTotalsAndKeepsTheUsersPlace(t *testing.T) {
	s := story.New()
	s.Exec(7, 1, "agent")
	s.Map(7, 1, 0x1000, "/bin/agent", "main")
	for range 3 {
		s.Sample(7, 10, s.Kernel("memcpy"), 0x1010)
	}
	s.Sample(7, 11, 0x1010)
	u, arrive := previewOf(t, s)
	u.press("down").sees("> … 25.00% agent main").seesNo("100.00%")
	u.press("/", "main", "enter").seesNo("memcpy")
	arrive()
	u.sees("> 100.00% 25.00% agent main").seesNo("memcpy")
}

func TestPreviewEndsWithTheReadingAndTheReadingWithIt(t *testing.T) {
	errStopped := errors.New("stopped")
	endless := func(watch func(done, total int64) bool) (*profile.Profile, error) {
		for goesOn := true; goesOn; {
			goesOn = watch(1, 2)
		}
		return nil, errStopped
	}
	p := newPreview(term.Style{}, Recording{Profile: profileOf(t, hostStory())}, endless)
	p.stop()
	_, next := p.Update(<-p.whole)
	if next == nil || next() != tea.Quit() || !errors.Is(p.failure, errStopped) {
		t.Errorf("after a failure to read, the preview goes on, or reports %v", p.failure)
	}
}
