// Package browsertest drives the pages in real browsers, and compares their numbers with the command line's.
package browsertest

import (
	"os"
	"testing"
	"time"

	"hotbee/internal/testkit"
)

// patience is how long one step may take on a loaded machine.
const patience = 2 * time.Minute

// driver is the one tab of a browser. Clicks and keys are real input, not events that a script makes.
type driver interface {
	// open returns once the page has loaded.
	open(url string) error
	// evaluate awaits an expression, whose value must be a string.
	evaluate(expression string) (string, error)
	// drag presses the mouse's button at one point, and lets it go at another or the same.
	drag(from, to point) error
	press(k key) error
	resize(width, height int) error
	screenshot() (png []byte, err error)
	// faults returns the exceptions, and the requests for anything but a file, since the last call.
	faults() []string
	close()
}

type point struct{ X, Y float64 }

// key is a character, or one of the keys below by the code that WebDriver gives it.
type key rune

const (
	backspace key = '\ue003'
	enter     key = '\ue006'
	escape    key = '\ue00c'
	left      key = '\ue012'
	right     key = '\ue014'
	down      key = '\ue015'
)

// browser starts when a test first needs it, and serves all others too.
type browser struct {
	tool   string
	start  func(path string) (driver, error)
	driver driver
	err    error
}

var (
	chromium = &browser{tool: "chromium", start: startChromium}
	firefox  = &browser{tool: "firefox-esr", start: startFirefox}
	browsers = []*browser{chromium, firefox}
)

func (b *browser) need(t testing.TB) driver {
	t.Helper()
	path := testkit.NeedTool(t, b.tool)
	if b.driver == nil && b.err == nil {
		b.driver, b.err = b.start(path)
	}
	if b.err != nil {
		t.Fatalf("%s does not start: %v", b.tool, b.err)
	}
	return b.driver
}

func TestMain(m *testing.M) {
	status := m.Run()
	for _, b := range browsers {
		if b.driver != nil {
			b.driver.close()
		}
	}
	os.Exit(status)
}
