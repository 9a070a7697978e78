package browsertest

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var shots = flag.String("shots", "", "write a screenshot of every kind of page, width and theme into this `folder`")

//go:embed contrast.js
var contrastFaults string

func onlyPath(path, _ string) string { return path }

// kinds has a page of each kind. Its view brings out what is hidden at first.
var kinds = []struct {
	name, view string
	write      func(t *testing.T) string
}{
	{"report", `{q: "early", open: "all", fn: 0, line: 0, span: "0-100"}`, func(t *testing.T) string {
		return export(t, save(t, twoPrograms("hash();", 20)), "--pid", "7")
	}},
	{"many-programs", "{}", func(t *testing.T) string { return export(t, save(t, manyPrograms())) }},
	{"without-bpf", "{}", func(t *testing.T) string { return export(t, save(t, withoutBPF())) }},
	{"events", "{}", func(t *testing.T) string { return export(t, sixEvents(t)) }},
	{"waits", "{}", func(t *testing.T) string { return export(t, waits(t), "-e", "wall-time") }},
	{"run", "{}", func(t *testing.T) string {
		g := newGateway(t)
		return onlyPath(g.run(t, g.first, "--duration", "300ms"))
	}},
	{"count", "{}", func(t *testing.T) string {
		g := newGateway(t)
		return onlyPath(g.run(t, g.second, "--count"))
	}},
	{"verify", "{}", func(t *testing.T) string { return onlyPath(verifyTwoFiles(t)) }},
	{"rejected", "{}", func(t *testing.T) string { return onlyPath(rejection(t)) }},
	{"versions", "{}", func(t *testing.T) string {
		g := newGateway(t)
		return onlyPath(g.run(t, g.first, g.second, "--duration", "300ms"))
	}},
	{"diff", "{}", func(t *testing.T) string {
		before, after := versions(t)
		return onlyPath(pageOf(t, "diff", before, after, "-o"))
	}},
	{"bench", "{}", func(t *testing.T) string { return onlyPath(pageOf(t, "diff", save(t, benchmark()), "-o")) }},
}

func TestEveryKindOfPageCanBeRead(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			inBrowsers(t, kind.write(t), func(p *page) {
				p.do("view.set(%s)", kind.view)
				for _, width := range []int{390, 1280, 1920} {
					p.resize(width, 1000)
					p.expectRoom(width)
					for _, theme := range []string{"light", "dark"} {
						p.do("view.set({theme: %q})", theme)
						if faults := evaluate[[]string](p, "%s", contrastFaults); len(faults) > 0 {
							p.Errorf("at %d px, %s:\n%s", width, theme, strings.Join(faults, "\n"))
						}
						p.shoot(fmt.Sprintf("%s-%d-%s-%s.png", kind.name, width, theme, filepath.Base(p.Name())), width)
					}
				}
			})
		})
	}
}

// expectRoom fails if the page or a card is wider than its place, or if names and source are squeezed.
func (p *page) expectRoom(width int) {
	p.Helper()
	for selector, isFault := range map[string]string{
		"html, .card":  "e.scrollWidth > e.clientWidth + 1",
		".panels *":    "e.scrollWidth > e.clientWidth + 1",
		".name":        "e.clientWidth < 70 || e.scrollWidth > e.clientWidth + 1",
		".line .code":  "e.offsetWidth < 160",
		".sides .code": "e.offsetWidth < 250",
	} {
		faults := evaluate[[]string](p, `[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility() && (%s))
			.map((e) => e.id || e.textContent.slice(0, 40))`, selector, isFault)
		if len(faults) > 0 {
			p.Errorf("at %d px, %s has %s: %q", width, selector, isFault, faults)
		}
	}
}

func (p *page) shoot(name string, width int) {
	p.Helper()
	if *shots == "" {
		return
	}
	p.resize(width, min(evaluate[int](p, "document.documentElement.scrollHeight"), 2000))
	png, err := p.driver.screenshot()
	p.must(err)
	p.must(os.MkdirAll(*shots, 0o755))
	p.must(os.WriteFile(filepath.Join(*shots, name), png, 0o644))
	p.resize(width, 1000)
}

// abridged is how tables spell template.
const abridged = "storage::ConcurrentTable<…>::"

func TestMethodsOfOneTemplateLookDifferent(t *testing.T) {
	recording := save(t, withoutBPF())
	rows := reported(t, recording, "sym")
	inBrowsers(t, export(t, recording), func(p *page) {
		var want []string
		for _, method := range methods {
			want = append(want, shareOf(t, rows, template+method), abridged+method)
			frame := fmt.Sprintf(`.frame[data-name$="::%s"]`, method)
			p.expect(frame, "storage::ConcurrentTable::"+method)
			if evaluate[bool](p, "((e) => e.scrollWidth > e.clientWidth)(document.querySelector(%q))", frame) {
				p.Errorf("the frame of %s is cut off", method)
			}
		}
		p.expect("#functions tbody tr:nth-child(-n+3) :is(td:first-child, .name)", want...)
		p.expect(fmt.Sprintf("#functions .link:has([title=%q])", template+"find"), abridged+"find")
		p.click(`.frame[data-name$="::erase"]`)
		p.expectPart("#callers .pad", template+"erase")
		p.expectRoom(1280)
		if evaluate[bool](p, `((e) => e.scrollWidth > e.clientWidth)(document.querySelector(".detail"))`) {
			p.Errorf("the frame's details are cut off")
		}
	})
}
