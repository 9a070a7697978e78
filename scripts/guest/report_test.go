package main

import (
	"errors"
	"strings"
	"testing"
)

func TestReportShowsOnlyWhatFailed(t *testing.T) {
	const good = "### good\n--- PASS: TestGuestA (0.10s)\n--- SKIP: TestGuestB (0.00s)\nPASS\n"
	for name, c := range map[string]struct {
		console, shown string
		err            error
		want           tally
	}{
		"pass": {good, "SKIP TestGuestB", nil, tally{1, 0, 1}},
		"failure": {
			good + "### bad\nwhy\n    --- FAIL: TestGuestC/x (1.00s)\nFAIL\n",
			"why", errors.New("exit status 1"), tally{1, 1, 1},
		},
		"crash": {good + "### bad\nKernel panic", "Kernel panic", errors.New("the guest stopped"), tally{1, 1, 1}},
	} {
		var out strings.Builder
		if got := report(&out, "machine", c.console, 0, c.err); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
		if !strings.Contains(out.String(), c.shown) || strings.Contains(out.String(), "TestGuestA") {
			t.Errorf("%s: want %q and nothing of the test that passed in:\n%s", name, c.shown, out.String())
		}
	}
}
