package testkit

import (
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Terminal is a tmux server of one test's own.
type Terminal struct {
	t *testing.T
	// Dir is where its command runs.
	Dir string
}

// NewTerminal returns one that has no command yet.
func NewTerminal(t *testing.T) *Terminal {
	t.Helper()
	NeedTool(t, "tmux")
	return &Terminal{t: t, Dir: t.TempDir()}
}

// Start runs a command on a screen of that size, until the test ends.
func (term *Terminal) Start(columns, rows string, command ...string) {
	term.t.Helper()
	term.Tmux(append([]string{"new-session", "-d", "-x", columns, "-y", rows, "-c", term.Dir}, command...)...)
	term.t.Cleanup(func() { term.Tmux("kill-server") })
}

// Tmux returns what a command of tmux prints.
func (term *Terminal) Tmux(args ...string) string {
	term.t.Helper()
	// A socket's path is short, so it is given from the folder.
	cmd := exec.Command("tmux", append([]string{"-u", "-S", "socket", "-f", "/dev/null"}, args...)...)
	cmd.Dir = term.Dir
	return Succeed(term.t, cmd).Stdout
}

// ScreenWith waits for a text, which should be the last thing that a page draws.
func (term *Terminal) ScreenWith(text string) string {
	term.t.Helper()
	return term.Await(text, strings.Contains)
}

// Await returns the first screen that shows a text.
func (term *Terminal) Await(text string, shows func(screen, text string) bool) string {
	term.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for {
		screen := term.Tmux("capture-pane", "-p")
		if shows(screen, text) {
			return screen
		}
		if time.Now().After(deadline) {
			term.t.Fatalf("the terminal lacks %q:\n%s", text, screen)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
