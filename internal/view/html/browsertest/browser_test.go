// Package browsertest drives the pages in real Chromium.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"hotbee/internal/testkit"
)

// page is a tab. Its test fails if the page throws, or asks for anything but itself.
type page struct {
	testing.TB
	ctx context.Context
}

func openPage(t testing.TB, path string) *page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testkit.NeedTool(t, "chromium")),
		chromedp.DisableGPU,
		chromedp.WindowSize(1440, 1200),
		chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	var mutex sync.Mutex
	var faults []string
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprint("exception: ", event.ExceptionDetails.Exception.Description))
		case *network.EventRequestWillBeSent:
			if url := event.Request.URL; !strings.HasPrefix(url, "file://"+path) && url != "data:," {
				faults = append(faults, "request for "+url)
			}
		}
	}))
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		cancel()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	p := &page{t, ctx}
	p.do(chromedp.Navigate("file://" + path))
	p.waitUntilDrawn()
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

func (p *page) waitUntilDrawn() { p.do(chromedp.WaitReady(chromedp.CSS("body[data-ready]"))) }

func evaluate[T any](p *page, format string, selector string) T {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, selector)))
	if err != nil {
		p.Fatal(err)
	}
	return value
}

// texts returns the text of each element, with single spaces between its children's.
func (p *page) texts(selector string) []string {
	p.Helper()
	return evaluate[[]string](p, `[...document.querySelectorAll(%q)].map((e) =>
		[...e.childNodes].map((c) => c.textContent.trim()).filter(Boolean).join(" "))`, selector)
}

func (p *page) expect(selector string, want ...string) {
	p.Helper()
	if got := p.texts(selector); strings.Join(got, "\n") != strings.Join(want, "\n") {
		p.Errorf("%s:\n got %q\nwant %q", selector, got, want)
	}
}

// point is a place across an element, from 0 to 1.
func (p *page) point(selector string, across float64) (x, y float64) {
	p.Helper()
	box := evaluate[[]float64](p, `((e) => { e.scrollIntoView({block: "nearest"}); const r = e.getBoundingClientRect();
		return [r.left, r.width, r.top + r.height / 2]; })(document.querySelector(%q))`, selector)
	return box[0] + across*box[1], box[2]
}

func (p *page) click(selector string) {
	p.Helper()
	p.do(chromedp.MouseClickXY(p.point(selector, 0.5)))
}

func (p *page) drag(selector string, from, to float64) {
	p.Helper()
	startX, y := p.point(selector, from)
	endX, _ := p.point(selector, to)
	press := chromedp.MouseEvent(input.DispatchMouseEventType("mousePressed"), startX, y,
		chromedp.ButtonLeft, chromedp.ClickCount(1))
	move := chromedp.MouseEvent(input.DispatchMouseEventType("mouseMoved"), endX, y, chromedp.ButtonLeft)
	release := chromedp.MouseEvent(input.DispatchMouseEventType("mouseReleased"), endX, y,
		chromedp.ButtonLeft, chromedp.ClickCount(1))
	p.do(press, move, release)
}

func (p *page) press(keys ...string) {
	p.Helper()
	for _, key := range keys {
		p.do(chromedp.KeyEvent(key))
	}
}
