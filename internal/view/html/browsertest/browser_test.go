package browsertest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// page is an open page. Its test fails if it throws, or asks for anything but itself.
type page struct {
	testing.TB
	driver driver
}

// inBrowsers runs a test on a page in each browser.
func inBrowsers(t *testing.T, path string, test func(p *page)) {
	t.Helper()
	for _, b := range browsers {
		t.Run(b.tool, func(t *testing.T) { test(b.openPage(t, path)) })
	}
}

func (b *browser) openPage(t testing.TB, path string) *page {
	t.Helper()
	p := &page{t, b.need(t)}
	t.Cleanup(func() {
		for _, fault := range p.driver.faults() {
			t.Error(fault)
		}
	})
	p.must(p.driver.resize(1280, 1000))
	p.load("file://" + path)
	return p
}

func (p *page) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *page) load(url string) {
	p.Helper()
	p.must(p.driver.open(url))
	p.waitFor("document.body.dataset.ready")
}

// reload goes by way of an empty page, since a browser does not load the page that it shows.
func (p *page) reload() {
	p.Helper()
	url := evaluate[string](p, "location.href")
	p.must(p.driver.open("about:blank"))
	p.load(url)
}

// evaluate returns the value of an expression, which is formatted as by Sprintf.
func evaluate[T any](p *page, format string, args ...any) (value T) {
	p.Helper()
	expression := fmt.Sprintf(format, args...)
	text, err := p.driver.evaluate("(async () => JSON.stringify((await (" + expression + ")) ?? null))()")
	if err != nil {
		p.Fatalf("%s: %v", expression, err)
	}
	p.must(json.Unmarshal([]byte(text), &value))
	return value
}

func (p *page) do(format string, args ...any) {
	p.Helper()
	evaluate[json.RawMessage](p, format, args...)
}

func (p *page) waitFor(condition string) {
	p.Helper()
	p.do(`new Promise((done, fail) => {
		addEventListener("unhandledrejection", (event) => fail(event.reason));
		const look = () => (%s ? done() : setTimeout(look, 5));
		look();
	})`, condition)
}

// resize returns once the page is drawn in the new size.
func (p *page) resize(width, height int) {
	p.Helper()
	p.must(p.driver.resize(width, height))
	p.waitFor(fmt.Sprintf("innerWidth === %d && innerHeight === %d", width, height))
	p.do("view.onChange()")
}

func (p *page) back() {
	p.Helper()
	p.do(`new Promise((done) => { addEventListener("popstate", () => done()); history.back(); })`)
}

// texts returns the text of each element, with single spaces between its children's.
func (p *page) texts(selector string) []string {
	p.Helper()
	return evaluate[[]string](p, `[...document.querySelectorAll(%q)].map((e) =>
		[...e.childNodes].map((c) => (c.rows ? c.innerText : c.textContent).trim()).filter(Boolean).join(" "))`, selector)
}

// text is that of all the elements, with single spaces.
func (p *page) text(selector string) string {
	p.Helper()
	return oneLine(strings.Join(p.texts(selector), " "))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (p *page) expect(selector string, want ...string) {
	p.Helper()
	if got := p.texts(selector); !slices.Equal(got, want) {
		p.Errorf("%s:\n got %q\nwant %q", selector, got, want)
	}
}

func (p *page) expectPart(selector, want string) {
	p.Helper()
	if got := p.text(selector); !strings.Contains(got, want) {
		p.Errorf("%s:\n got %q\nwant a part %q", selector, got, want)
	}
}

// point is a place across the first element that has a text, from 0 to 1.
func (p *page) point(selector, text string, across float64) point {
	p.Helper()
	return evaluate[point](p, `((e) => {
		e.scrollIntoView({block: "center", behavior: "instant"});
		const r = e.getBoundingClientRect();
		return {x: r.left + %v * r.width, y: r.top + r.height / 2};
	})([...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q)))`, across, selector, text)
}

func (p *page) click(selector string) {
	p.Helper()
	p.clickText(selector, "")
}

func (p *page) clickText(selector, text string) {
	p.Helper()
	at := p.point(selector, text, 0.5)
	p.must(p.driver.drag(at, at))
}

func (p *page) drag(selector string, from, to float64) {
	p.Helper()
	p.must(p.driver.drag(p.point(selector, "", from), p.point(selector, "", to)))
}

func (p *page) press(keys ...key) {
	p.Helper()
	for _, k := range keys {
		p.must(p.driver.press(k))
	}
}

func (p *page) search(query string) {
	p.Helper()
	p.click("#search")
	p.do(`document.getElementById("search").select()`)
	p.press([]key(query)...)
}

// choose picks an option of a list by its text. A list's own menu is the browser's, and out of a driver's reach.
func (p *page) choose(selector, text string) {
	p.Helper()
	p.do(`((list) => {
		list.value = [...list.options].find((option) => option.text.includes(%q)).value;
		list.dispatchEvent(new Event("change"));
	})(document.querySelector(%q))`, text, selector)
}
