package tui

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/term"
)

// Whatever is pressed and whatever the size, the screen fits, and holds no escape sequence but its own.
func TestAnyKeysAtAnySize(t *testing.T) {
	p := profileOf(t, hostStory())
	var history activity.History
	intervals := []*activity.Interval{
		intervalOf(t, &history, 40), intervalOf(t, &history, 0), history.Next(profileOf(t, story.New())),
	}
	keys := strings.Fields("enter enter enter enter down down down up end home pgup pgdown esc left tab backspace " +
		"a b c C e n N o p s t u w / ? < > + -")
	anyStyle := regexp.MustCompile("\x1b\\[[0-9;]*m")
	noColour := regexp.MustCompile("\x1b\\[(0|7|1;4)m")
	isControl := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

	rapid.Check(t, func(rt *rapid.T) {
		style := term.Style{Colour: rapid.Bool().Draw(rt, "colour")}
		allowed := noColour
		if style.Colour {
			allowed = anyStyle
		}
		u := user{t, newReport(style, Recording{Name: hostile, Profile: p})}
		if rapid.Bool().Draw(rt, "top") {
			save := func(*activity.Interval) (string, error) { return hostile, nil }
			u.model = newTop(style, TopOptions{Order: activity.ByCPU, Save: save})
		}
		size := tea.WindowSizeMsg{Width: 80, Height: 24}
		for range 60 {
			switch rapid.IntRange(0, 7).Draw(rt, "step") {
			case 6:
				size.Width = rapid.IntRange(1, 200).Draw(rt, "width")
				size.Height = rapid.IntRange(1, 60).Draw(rt, "height")
				u.model.Update(size)
			case 7:
				u.model.Update(arrival{interval: rapid.SampledFrom(intervals).Draw(rt, "interval")})
			default:
				u.press(rapid.SampledFrom(keys).Draw(rt, "key"))
			}
			lines := strings.Split(allowed.ReplaceAllString(u.model.View().Content, ""), "\n")
			if len(lines) != size.Height {
				rt.Fatalf("%d lines at %v", len(lines), size)
			}
			for _, line := range lines {
				if ansi.StringWidth(line) > size.Width || strings.ContainsFunc(line, isControl) {
					rt.Fatalf("at %v, a line is %q", size, line)
				}
			}
		}
	})
}

func TestQuitKeys(t *testing.T) {
	u := browseHost(t)
	quits := func(key tea.KeyPressMsg) bool {
		_, next := u.model.Update(key)
		return next != nil && next() == tea.Quit()
	}
	q := tea.KeyPressMsg{Code: 'q', Text: "q"}
	if !quits(q) {
		t.Error("q does not quit")
	}
	u.press("/")
	if quits(q) {
		t.Error("q quits in the middle of a search")
	}
	if !quits(tea.KeyPressMsg{Code: 'c', Mod: tea.ModCtrl}) {
		t.Error("Ctrl-C does not quit a search")
	}
}
