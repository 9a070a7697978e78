package browsertest

import (
	"context"
	"os"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// chromiumDriver speaks the DevTools protocol.
type chromiumDriver struct {
	faultLog
	tab  context.Context
	stop func()
}

func startChromium(path string) (driver, error) {
	// The default options turn background networking off.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	d := &chromiumDriver{}
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	tab, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(d.hear))
	d.tab = tab
	d.stop = func() {
		closeTab()
		stopBrowser()
	}
	// The browser lives as long as the context of its first step.
	return d, chromedp.Do(tab, chromedp.Navigate("about:blank"))
}

func (d *chromiumDriver) hear(event any) {
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		d.add("exception: " + event.ExceptionDetails.Exception.Description)
	case *network.EventRequestWillBeSent:
		d.addRequest(event.Request.URL)
	}
}

func run[T any](d *chromiumDriver, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(d.tab, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (d *chromiumDriver) do(steps ...chromedp.Action[chromedp.Void]) error {
	for _, step := range steps {
		if _, err := run(d, step); err != nil {
			return err
		}
	}
	return nil
}

func (d *chromiumDriver) open(url string) error { return d.do(chromedp.Navigate(url)) }

func (d *chromiumDriver) evaluate(expression string) (string, error) {
	return run(d, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
}

func (d *chromiumDriver) drag(from, to point) error {
	mouse := func(kind input.DispatchMouseEventType, at point) chromedp.Action[chromedp.Void] {
		return chromedp.MouseEvent(kind, at.X, at.Y, chromedp.ButtonLeft, chromedp.ClickCount(1))
	}
	return d.do(mouse("mousePressed", from), mouse("mouseMoved", to), mouse("mouseReleased", to))
}

var chromiumKeys = map[key]string{
	backspace: kb.Backspace, enter: kb.Enter, escape: kb.Escape,
	left: kb.ArrowLeft, right: kb.ArrowRight, down: kb.ArrowDown,
}

func (d *chromiumDriver) press(k key) error {
	if special, ok := chromiumKeys[k]; ok {
		return d.do(chromedp.KeyEvent(special))
	}
	return d.do(chromedp.KeyEvent(string(k)))
}

func (d *chromiumDriver) resize(width, height int) error {
	return d.do(chromedp.EmulateViewport(int64(width), int64(height)))
}

func (d *chromiumDriver) screenshot() ([]byte, error) { return run(d, chromedp.CaptureScreenshot()) }

func (d *chromiumDriver) close() { d.stop() }
