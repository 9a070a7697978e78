package browsertest

import (
	"os"
	"testing"

	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
)

func TestReport(t *testing.T) {
	inBrowsers(t, export(t, save(t, twoPrograms("hash();", 0))), func(p *page) {
		p.expect("#share strong, #samples strong", "60.00%", "100")
		p.expect("#programs tbody tr",
			"early 40.00% 40.0 µs 1 unspec <b>agent(7)",
			hostile+" 20.00% 20.0 µs 2 unspec <b>agent(7)")
		p.expectPart(".warning", "3 samples were lost")
		p.expect(".frame.helper[data-name]", "update")
		p.expect("#source button.line", "30.00% 1 hash();", "10.00% 2 update(); "+hostile, "3 return;")
		p.expect("#source .call", "10.00% ↳ update")

		// A click zooms and opens the source, and the URL brings both back.
		p.click(`.frame.bpf[data-name^="</script>"]`)
		p.click("#source button.line")
		p.reload()
		p.expect("#flame button.bpf", hostile)
		p.expect("#source button.line", "20.00% 1 late();")
		p.expect("#source .instructions .file", "BPF", "Native")
		p.expect("img, b")

		p.press(escape, 'i')
		p.click(`[data-key="scopeall"]`)
		const topRow = `#flame button[style*="top:22px"]`
		if got := len(p.texts(topRow)); got != 5 {
			p.Errorf("%d functions have samples, want early, late, main and update in and out of BPF", got)
		}
		// Chromium's driver types a key's character even where the page has taken the key.
		p.press('/', backspace, 'U', 'P', 'D')
		p.expect("#found", "30.00% match")
		p.expect("#functions tbody tr", "30.00% 30.00% 30 update [kernel.kallsyms]")

		const background = "getComputedStyle(document.body).backgroundColor"
		before := evaluate[string](p, background)
		p.click("#theme")
		if evaluate[string](p, background) == before {
			p.Errorf("the page stays %s in the other theme", before)
		}
	})
}

func TestBackUndoesEachStep(t *testing.T) {
	inBrowsers(t, export(t, save(t, twoPrograms("hash();", 0))), func(p *page) {
		const shown = "#found, #span, .flame button, #functions td, #source .line"
		var before []string
		for _, step := range []func(){
			func() { p.search("earl") },
			func() { p.click(".frame.bpf[data-name]") },
			func() { p.click("#source button.line") },
			func() { p.press(escape, escape, escape) },
			func() { p.drag(".track", 0.01, 0.5) },
			func() { p.search("upd") },
		} {
			before = append(before, p.text(shown))
			step()
			if p.text(shown) == before[len(before)-1] {
				p.Fatalf("step %d changed nothing", len(before))
			}
		}
		for step := len(before) - 1; step >= 0; step-- {
			p.back()
			if got := p.text(shown); got != before[step] {
				p.Fatalf("Back to before step %d:\n got %s\nwant %s", step+1, got, before[step])
			}
		}
	})
}

func TestTheKeyboardKeepsItsFocus(t *testing.T) {
	inBrowsers(t, export(t, save(t, twoPrograms("hash();", 0))), func(p *page) {
		p.do(`document.querySelector('.flame [tabindex="0"]').focus()`)
		p.press(down, right, left, down, enter)
		p.expect("#flame button.bpf, #flame :focus", "early")
		p.press('i', down)
		p.expect("#flame :focus", "early")
		p.expectPart("#flame .detail", "30.00%")
		p.click("#invert")
		p.expect(":focus", "Invert")
	})
}

func TestACallLeadsIntoItsHelper(t *testing.T) {
	s := twoPrograms("hash();", 0)
	s.KeepKernelCode("update")
	inBrowsers(t, export(t, save(t, s)), func(p *page) {
		p.expect("#source .call .link", "↳ update")
		p.click("#source .call .link")
		p.expect("#source option", "30.00% update")
		p.expect("#source .insn:has(.share:not(:empty))", "30.00% +0x80 nop")
	})
}

func TestAnEmptyRecording(t *testing.T) {
	inBrowsers(t, export(t, save(t, story.New())), func(p *page) { p.expect("#samples strong, #programs", "0") })
}

// BenchmarkOpen reports the size of the page of $RECORDING, and the milliseconds from asking for it until it is drawn.
func BenchmarkOpen(b *testing.B) {
	if os.Getenv("RECORDING") == "" {
		b.Skip("RECORDING names no recording; 'make bench' makes one")
	}
	path := export(b, os.Getenv("RECORDING"))
	p := chromium.openPage(b, path)
	total := 0.0
	for b.Loop() {
		p.reload()
		total += evaluate[float64](p, "Number(document.body.dataset.ready)")
	}
	b.ReportMetric(total/float64(b.N), "ms/open")
	b.ReportMetric(float64(len(testkit.ReadFile(b, path)))/1e6, "MB")
}
