package tui

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/testkit"
)

// pane is a command in a real terminal of 80x24. The terminal's settings before and after it go to files.
type pane struct {
	*testkit.Terminal
	t *testing.T
}

func startPane(t *testing.T, environment string, command ...string) *pane {
	p := &pane{testkit.NewTerminal(t), t}
	if err := os.WriteFile(filepath.Join(p.Dir, "perf.data"), hostStory().Bytes(t), 0o600); err != nil {
		t.Fatal(err)
	}
	const script = `echo EARLIER; stty -g >before; sh -c 'echo $$ >pid; exec env PAGER=cat "$@"' sh "$@"; ` +
		`status=$?; stty -g >after; echo STATUS=$status; read line`
	p.Start("80", "24", append([]string{"sh", "-c", script, "sh", environment}, command...)...)
	return p
}

func (p *pane) await(lines ...string) {
	p.t.Helper()
	for _, line := range lines {
		p.Await(line, shows)
	}
}

func TestLongTextIsPagedAndWarningsOutlastThePager(t *testing.T) {
	testkit.NeedTool(t, "less")
	p := startPane(t, "PAGER=less", testkit.Hotbee(t), "script")
	p.await("bpf_trace_run2", ":")
	if screen := p.Tmux("capture-pane", "-p"); strings.Contains(screen, "STATUS") || strings.Contains(screen, "lost") {
		t.Fatalf("the text did not wait:\n%s", screen)
	}
	p.Tmux("send-keys", "q")
	p.await("5 samples were lost", "STATUS=0")

	startPane(t, "PAGER=false", testkit.Hotbee(t), "prog", "list", "-i", "perf.data").await("locker", "STATUS=0")
	startPane(t, "PAGER=no-such-pager", testkit.Hotbee(t), "script").await("the pager could not be run", "STATUS=1")
}

func (p *pane) read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.Dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	return strings.TrimSpace(string(data))
}

// end presses a key or sends a signal, and checks that the terminal is left as it was found.
func (p *pane) end(how string) {
	p.t.Helper()
	signals := map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP}
	if signal, isSignal := signals[how]; !isSignal {
		p.Tmux("send-keys", how)
	} else if pid, err := strconv.Atoi(p.read("pid")); err != nil || syscall.Kill(pid, signal) != nil {
		p.t.Fatalf("cannot signal process %q", p.read("pid"))
	}
	p.await("STATUS=0", "EARLIER")
	before, after := p.read("before"), p.read("after")
	if before != after {
		p.t.Errorf("the terminal's settings went from %s to %s", before, after)
	}
	state := p.Tmux("display-message", "-p", "alternate #{alternate_on}, cursor #{cursor_flag}")
	if state != "alternate 0, cursor 1\n" {
		p.t.Errorf("the terminal is left with %s", state)
	}
}

func (p *pane) hasColour() bool {
	return regexp.MustCompile(`\x1b\[([0-9]+;)*(3[0-8]|4[0-8]|9[0-7])[;m]`).MatchString(p.Tmux("capture-pane", "-p", "-e"))
}

func TestReportInTmux(t *testing.T) {
	p := startPane(t, "NO_COLOR=", testkit.Hotbee(t), "report")
	p.await("> 50.00% filter", `hash(); /* 哈希 \x1b]0;owned`, "Warning: 5 samples", "? help q quit")
	if !p.hasColour() {
		t.Error("there is no colour")
	}
	p.Tmux("send-keys", "Enter", "Enter", "Enter")
	p.await("> 60.00% hash();", "60.00% +0x0")
	p.Tmux("resize-window", "-x", "30", "-y", "6")
	p.await("> 60.00% …")
	p.Tmux("resize-window", "-x", "140", "-y", "40")
	p.await(`> 60.00% hash(); \x0a */`, "? help q quit")
	if title := p.Tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "owned") {
		t.Errorf("a line of source set the terminal's title to %q", title)
	}
	p.end("q")
	p.await("warning: 5 samples were lost")
}

func TestReportRestoresTheTerminal(t *testing.T) {
	for _, how := range []string{"C-c", "SIGTERM", "SIGHUP"} {
		t.Run(how, func(t *testing.T) {
			p := startPane(t, "NO_COLOR=1", testkit.Hotbee(t), "report")
			p.await("> 50.00% filter", "q quit")
			if p.hasColour() {
				t.Error("there is colour under NO_COLOR")
			}
			p.end(how)
		})
	}
}

func TestReportPrintsTextOnRequestAndOnADumbTerminal(t *testing.T) {
	startPane(t, "NO_COLOR=", testkit.Hotbee(t), "report", "--stdio").await("STATUS=0", "Hottest lines of locker")
	startPane(t, "TERM=dumb", testkit.Hotbee(t), "report").await("STATUS=0", "Hottest lines of locker")
}

// The real top traces the whole host, so here this test runs itself in the terminal, as a top of made-up intervals.
func TestTopInTmux(t *testing.T) {
	const variable = "HOTBEE_TEST_TOP"
	if os.Getenv(variable) != "" {
		var history activity.History
		next := func(context.Context) (*activity.Interval, error) {
			time.Sleep(100 * time.Millisecond)
			return intervalOf(t, &history, 40), nil
		}
		if err := Top(t.Context(), os.Stdin, os.Stdout, TopOptions{Order: activity.ByCPU, Next: next}); err != nil {
			t.Fatal(err)
		}
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := startPane(t, variable+"=1", self, "-test.run=^TestTopInTmux$")
	p.await("> 50.00% 1,000,000 500 ▇▇▇ filter", "? brief (gone)")
	// QEMU's serial console adds a carriage return to each line feed, whatever the guest's terminal is set to.
	tty := strings.TrimSpace(p.Tmux("display-message", "-p", "#{pane_tty}"))
	testkit.Succeed(t, exec.Command("stty", "-F", tty, "opost", "onlcr"))
	p.Tmux("resize-window", "-x", "300", "-y", "30")
	trend := strings.Repeat("▇", activity.TrendLength)
	p.await("Program Type Owner", "> filter agent(7)", "10.00% 10.00% 2,000,000 50 "+trend+" locker")
	p.Tmux("send-keys", "Enter")
	p.await("top › filter", "> 15.00% hash();")
	p.end("SIGTERM")
}
