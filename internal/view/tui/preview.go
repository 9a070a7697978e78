package tui

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// ReadAll makes the profile with whole stacks. It tells watch how far it is, and gives up when that returns false.
type ReadAll func(watch func(done, total int64) (goesOn bool)) (*profile.Profile, error)

// ReportEarly is Report for a recording whose profile has only the frames that decide each sample's charge.
// It shows the first page of that at once, and the whole report when readAll is done.
func ReportEarly(ctx context.Context, in io.Reader, out io.Writer, recording Recording, readAll ReadAll) error {
	p := newPreview(term.StyleOf(out), recording, readAll)
	err := run(ctx, in, out, p)
	p.stop()
	if err != nil {
		return err
	}
	return p.failure
}

// preview is a report that gives way to the whole one. Until then the user can move and search, and other keys wait.
type preview struct {
	*screen
	isWhole bool
	waiting []tea.KeyPressMsg
	failure error

	percent   atomic.Int64
	isStopped atomic.Bool
	// isRead is closed when the recording is no longer needed.
	isRead chan struct{}
	whole  chan wholeReport
}

type wholeReport struct {
	screen *screen
	err    error
}

type progressTick struct{}

func newPreview(style term.Style, recording Recording, readAll ReadAll) *preview {
	early := recording
	early.lacksCallers = true
	p := &preview{screen: newReport(style, early), isRead: make(chan struct{}), whole: make(chan wholeReport, 1)}
	name := p.corner()
	p.corner = func() string { return fmt.Sprintf("reading callers, %d%%  %s", p.percent.Load(), name) }
	go func() { p.whole <- p.readWhole(style, recording, readAll) }()
	return p
}

func (p *preview) readWhole(style term.Style, recording Recording, readAll ReadAll) wholeReport {
	all, err := readAll(func(done, total int64) bool {
		p.percent.Store(min(100*done/max(total, 1), 99))
		return !p.isStopped.Load()
	})
	close(p.isRead)
	if err != nil {
		return wholeReport{err: err}
	}
	recording.Profile = all
	return wholeReport{screen: newReport(style, recording)}
}

// stop returns once the recording may be closed.
func (p *preview) stop() {
	p.isStopped.Store(true)
	<-p.isRead
}

// Init implements tea.Model.
func (p *preview) Init() tea.Cmd { return p.await }

func (p *preview) await() tea.Msg {
	const interval = 200 * time.Millisecond
	select {
	case whole := <-p.whole:
		return whole
	case <-time.After(interval):
		return progressTick{}
	}
}

// Update implements tea.Model.
func (p *preview) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case progressTick:
		return p, p.await
	case wholeReport:
		return p, p.giveWay(message)
	case tea.KeyPressMsg:
		if !p.isWhole && p.mustWait(message.String()) {
			p.waiting = append(p.waiting, message)
			p.message = "waiting for the callers"
			return p, nil
		}
	}
	_, next := p.screen.Update(message)
	return p, next
}

// previewKeys need no callers, and change nothing that giveWay does not carry over.
var previewKeys = []string{
	"up", "down", "k", "j", "pgup", "pgdown", "home", "end", "<", ">", "/", "esc", "q", "ctrl+z", "ctrl+l",
}

func (p *preview) mustWait(key string) bool {
	switch {
	case key == "ctrl+c":
		return false
	case len(p.waiting) > 0:
		// Keys keep their order. After a slash that waits, q is a letter.
		isSearch := func(key tea.KeyPressMsg) bool { return key.Text == "/" }
		return key != "q" || slices.ContainsFunc(p.waiting, isSearch)
	}
	return !p.typing && !slices.Contains(previewKeys, key)
}

// giveWay keeps the user's place, and then acts on the keys that waited.
func (p *preview) giveWay(whole wholeReport) tea.Cmd {
	if whole.err != nil {
		p.failure = whole.err
		return tea.Quit
	}
	from, to := p.page(), whole.screen.page()
	to.search = from.search
	to.wanted = from.wanted
	to.cursor = from.cursor
	to.first = from.first
	to.shift = from.shift
	to.drawn = from.drawn
	whole.screen.style = p.style
	whole.screen.height = p.height
	whole.screen.typing = p.typing
	p.screen = whole.screen
	p.isWhole = true
	p.refill()

	var commands []tea.Cmd
	for _, key := range p.waiting {
		_, next := p.screen.Update(key)
		commands = append(commands, next)
	}
	p.waiting = nil
	return tea.Batch(commands...)
}
