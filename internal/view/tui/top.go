package tui

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	tea "charm.land/bubbletea/v2"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// TopOptions connect the live view to a host.
type TopOptions struct {
	// Next waits for the end of an interval.
	Next func(context.Context) (*activity.Interval, error)
	// Save writes an interval's recording, and returns its path.
	Save    func(*activity.Interval) (string, error)
	Order   activity.Order
	ByOwner bool
}

// Top shows intervals as they come.
func Top(ctx context.Context, in io.Reader, out io.Writer, options TopOptions) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := newTop(term.StyleOf(out), options)
	t.wait = func() tea.Msg {
		interval, err := options.Next(ctx)
		if ctx.Err() != nil {
			return nil
		}
		return arrival{interval, err}
	}
	return cmp.Or(run(ctx, in, out, t), t.err)
}

type arrival struct {
	interval *activity.Interval
	err      error
}

// top is the live model. Its lists follow the newest interval. Source code and call graphs
// are for reading, so while one is open, or the user has paused, the interval stays.
type top struct {
	*screen
	TopOptions
	wait tea.Cmd
	err  error

	shown, newest *activity.Interval // nil at first
	browser       *browser           // of shown
	paused        bool
	holds         int
}

var topHelp = []helpSection{
	{"In top", [][2]string{
		{"s", "save the interval on screen as a recording"},
		{"p", "pause, or go on; source code and call graphs pause by themselves"},
		{"u", "group by owner, or list programs"},
		{"o", "order by CPU, runs, time of a run or name"},
	}},
	{"Columns", [][2]string{
		{"CPU", "run time by the kernel's statistics; 100% is one busy CPU. " +
			"A tail call counts for the program that was entered"},
		{"Sampled", "the same by a timer's samples, which the hot lines come from. " +
			"It misses code that runs with interrupts off"},
		{"Trend", "the last intervals' CPU, from 0 to the row's own peak"},
		{"?  +", "unknown, or at least: counts go with a program when it is unloaded"},
	}},
}

func newTop(style term.Style, options TopOptions) *top {
	t := &top{screen: newScreen(style), TopOptions: options}
	t.help = topHelp
	t.corner = t.clock
	t.warnings = func() []string {
		if t.shown == nil {
			return nil
		}
		return sentence.All(t.shown.Account.Profile.Warnings)
	}
	t.actions = []action{{"s", "save", t.save}, {"p", "pause", func() { t.paused = !t.paused }}}
	t.show(t.hostPage(), nil)
	return t
}

// Init implements tea.Model.
func (t *top) Init() tea.Cmd { return t.wait }

// Update implements tea.Model.
func (t *top) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	if arrived, ok := message.(arrival); ok {
		t.err = arrived.err
		if t.err != nil {
			return t, tea.Quit
		}
		t.newest = arrived.interval
		next = t.wait
	} else {
		_, next = t.screen.Update(message)
	}
	if t.shown != t.newest && (t.shown == nil || !t.paused && t.holds == 0) {
		t.shown = t.newest
		t.browser = newBrowser(t.shown.Account, nil)
		t.browser.whole = uint64(t.shown.Duration)
		t.browser.wholeName = "of a CPU"
		t.refill()
	}
	return t, next
}

func (t *top) clock() string {
	if t.shown == nil {
		return ""
	}
	clock := fmt.Sprintf("%.1f s to %s", t.shown.Duration.Seconds(), t.shown.Ended.Format("15:04:05"))
	if t.paused || t.holds > 0 {
		return "PAUSED  " + clock
	}
	return clock
}

func (t *top) save() {
	if t.shown == nil {
		t.message = "there is nothing to save before the first interval has ended"
	} else if path, err := t.Save(t.shown); err != nil {
		t.message = term.Clean(err.Error())
	} else {
		t.message = term.Clean("saved " + path + "; read it with 'hotbee report -i'")
	}
}

func (t *top) nextOrder() {
	t.Order = activity.Orders[(slices.Index(activity.Orders, t.Order)+1)%len(activity.Orders)]
}

// hold keeps the interval for as long as a page that was made from it is open.
func (t *top) hold(p *page, err error) (*page, error) {
	if p != nil {
		t.holds++
		p.closed = func() { t.holds-- }
	}
	return p, err
}
