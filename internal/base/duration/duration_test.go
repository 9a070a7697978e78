package duration

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond,
		"1m30s": 90 * time.Second,
		"2d":    48 * time.Hour,
		"10":    10 * time.Second,
		".3":    300 * time.Millisecond,
		"1e1":   10 * time.Second,
		"0":     0,
		"-1s":   -time.Second,
	} {
		if got, err := Parse(text, time.Second); err != nil || got != want {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	if got, err := Parse("1000", time.Millisecond); err != nil || got != time.Second {
		t.Errorf("1000 milliseconds are %v, %v", got, err)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "soon", "d", "1.5d", "-1d", "99999d", "NaN", "Inf", "1e10", "10 s", "100M"} {
		if got, err := Parse(text, time.Second); err == nil {
			t.Errorf("Parse(%q) = %v", text, got)
		}
	}
}
