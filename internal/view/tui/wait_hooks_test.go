package tui

import (
	"bytes"
	"strings"
	"testing"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

func TestNoViewOpensOnTheHooksThatTimeWaits(t *testing.T) {
	s := story.New()
	hook := &story.Program{ID: 1, Name: "hotbee_waits_x", Addr: 0xffffffffc0000000, Lines: []string{"hook();"}}
	s.Load(hook, 7, 1)
	s.Sample(7, 2, hook.Line(1))
	s.Sample(7, 3, hook.Line(1))
	s.Sample(7, 4, s.Kernel("schedule"))
	p := s.Profile(t, replay.Query{Stacks: true})
	browse(t, p, profile.Filter{}).sees("33.33% 33.33%", "schedule")
	// Without stacks, any other program would earn a note.
	p.Events[0].HasStacks = false
	if advice := report.Advice(cost.Main(p)); len(advice) > 0 {
		t.Errorf("the hook earns the advice %+v", advice)
	}

	mine := &story.Program{ID: 2, Name: "mine", Addr: 0xffffffffc0001000, Lines: []string{"work();"}}
	s.Load(mine, 7, 5)
	s.Sample(7, 6, mine.Line(1))
	account := cost.Main(s.Profile(t, replay.Query{Stacks: true}))
	if result, err := annotate.New(account, annotate.Options{}).Name(""); err != nil || result.Name != "mine" {
		t.Errorf("annotate takes %+v, %v", result, err)
	}
	var out bytes.Buffer
	if err := text.Overview(&out, term.Style{}, account, nil); err != nil {
		t.Fatal(err)
	}
	overview := out.String()
	if !strings.Contains(overview, hook.Name) || !strings.Contains(overview, "work();") ||
		strings.Contains(overview, "hook();") {
		t.Errorf("want the hook's cost, and only the other's lines:\n%s", overview)
	}
}
