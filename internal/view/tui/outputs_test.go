package tui

import (
	"testing"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
)

func TestATracepointOpensWithItsOutput(t *testing.T) {
	s := story.New()
	s.AsTracepoint(t)
	for _, who := range []string{"ann", "ann", "ann", "\x1b[2J"} {
		s.Knock(7, 1, who, 0, 5)
	}
	p := s.Profile(t, replay.Query{Stacks: true, Fields: report.FieldsOf([]report.Key{report.Trace})})
	u := browse(t, p, profile.Filter{})
	u.sees("Trace output", "> 75.00% 3 who=ann state=shut, after 5", `25.00% 1 who=\x1b[2J`)
	u.press("tab").sees("> 100.00% 100.00% knock").press("tab").sees("who=ann")
}
