package browsertest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
)

// expectLineOf fails unless run printed the hottest line with the same share and cost.
func (p *page) expectLineOf(printed string) {
	p.Helper()
	cells := p.texts("#source [data-current] > *")
	if row := fmt.Sprintf("%s %s p.c:%s", cells[0], cells[1], cells[2]); !strings.Contains(printed, row) {
		p.Errorf("the page has %q, and the command printed %q", row, printed)
	}
}

func TestARunHasItsTimesVerdictsHelpersAndMaps(t *testing.T) {
	g := newGateway(t)
	recording := filepath.Join(t.TempDir(), "perf.data")
	path, printed := g.run(t, g.first, "--duration", "500ms", "-o", recording)
	byBoth := reported(t, recording, "helper,map")
	flows := shareOf(t, byBoth, "bpf_map_lookup_elem flows")
	services := shareOf(t, reported(t, recording, "map"), "services")
	lookups := shareOf(t, reported(t, recording, "helper"), "bpf_map_lookup_elem")
	line := testkit.LineOf(t, g.first, "bpf_map_lookup_elem(&services")
	inBrowsers(t, path, func(p *page) {
		p.expectPrinted(".panel", printed)
		p.expectPart(".panel:first-child", "XDP_TX 91%")
		p.expectLineOf(printed)
		// On a loaded machine, the first pass may be within noise of the others.
		if strings.Contains(printed, "First pass") {
			p.expectPart(".panel + .panel", "First pass")
		}
	})
	inBrowsers(t, export(t, recording), func(p *page) {
		p.expectPrinted(".panel", printed)
		p.expectPart("#helpers tbody tr", "bpf_map_lookup_elem flows "+flows)
		p.click(`.frame.helper[aria-label$="services: bpf_map_lookup_elem"]`)
		p.expect("#source [aria-current] .number", fmt.Sprint(line))
		p.press(escape)
		p.search("services")
		p.expect("#found", services+" match")
		p.clickText("#helpers .choice button", "By map")
		p.expect("#helpers tbody td:nth-child(-n+2)", "services", services)
		p.click("#helpers .link")
		p.expect("#source [aria-current] .number", fmt.Sprint(line))
		p.search("bpf_map_look")
		p.clickText("#helpers .choice button", "By helper")
		p.expect("#helpers tbody td:nth-child(-n+2)", "bpf_map_lookup_elem", lookups)
	})
}

func TestCountsHaveCoverageAndInlinedFunctions(t *testing.T) {
	g := newGateway(t)
	recording := filepath.Join(t.TempDir(), "perf.data")
	path, printed := g.run(t, g.second, "--count", "--all", "-o", recording)
	inlined := reportedEvents(t, recording, "--inline")[0]
	for i, row := range inlined.Rows {
		inlined.Rows[i].Self = uint64(row.SelfPeriod) // the page counts instructions, not samples
	}
	inBrowsers(t, path, func(p *page) {
		p.expectPrinted(".panel > *", printed)
		p.expectPart(".panel", "Coverage:")
		p.expect("#timeline")
		p.expect(`#flame [data-name^="mix"]`, "mix")
		p.expectPart("#functions .name", "mix (inlined)")
		p.choose("#source select", "mix (inlined)")
		p.expectLineOf(printed)
		p.choose("#source select", "admit")
		p.expectPart("#source .code", "bpf_get_prandom_u32(); never ran")
		p.expectFunctions(inlined)
	})
}

func TestTheVerifiersProfile(t *testing.T) {
	path, printed := pageOf(t, "verify", newGateway(t).first, "--all", "--html")
	inBrowsers(t, path, func(p *page) {
		p.expectPrinted(".panel", printed)
		p.expectPart(".panel", "accepted")
		if headline := "gateway: " + p.text("#samples strong") + " visits"; !strings.Contains(printed, headline) {
			p.Errorf("the page has %q, and the command printed %q", headline, printed)
		}
		p.expectPrinted("#source [data-current] .share", printed)
		p.expect(`[data-key="all-open"]`) // the recording has no instructions to open
	})
}

func TestAllVerifiedFilesAreNamed(t *testing.T) {
	path, printed := verifyTwoFiles(t)
	inBrowsers(t, path, func(p *page) {
		p.expectPart("h1", "p.c, ")
		p.expectPart("h1", "writes.bpf.c")
		p.expectPrinted(".panel > *", printed)
		p.expect(".panel:has(th:nth-child(6)) td:last-child", "gateway", "count_writes")
	})
}

func TestARejectionIsExplained(t *testing.T) {
	path, printed := rejection(t)
	inBrowsers(t, path, func(p *page) {
		p.expectPrinted(".panel", printed)
		p.expectPart(".panel.warning h2", "count_writes is rejected at writes.bpf.c:")
		if told := strings.Count(p.text("main"), "is rejected"); told != 1 {
			p.Errorf("the rejection is told %d times", told)
		}
	})
}

func TestARunUnderACommand(t *testing.T) {
	testkit.NeedRoot(t)
	path := filepath.Join(t.TempDir(), "page.html")
	object := testkit.CompileBPF(t, "testdata/writes.bpf.c")
	command := []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=1000", "status=none"}
	result := testkit.RunHotbee(t, append([]string{"run", object, "--count", "--html", path, "--"}, command...)...)
	printed := oneLine(result.Stdout)
	inBrowsers(t, path, func(p *page) {
		p.expectPrinted(".panel > *", printed)
		p.expectPart(".panel", "1,000 runs on")
		p.expectPrinted("#source [data-current] .per-run", printed)
	})
}

func TestVersionsKeepTheirFoldersAndTheirBehaviour(t *testing.T) {
	g := newGateway(t)
	path, printed := g.run(t, g.first, g.second, "--duration", "300ms")
	inBrowsers(t, path, func(p *page) {
		p.expect("h1", "v1/p.c → v2/p.c")
		p.expect("#changes .version", "v1/p.c", "v2/p.c")
		p.expectPrinted("#changes thead .version", printed)
		p.expectPrinted("#verdicts .panel", printed)
		p.expectPart("#verdicts .warning", "different behaviour")
		p.expectPart("#changes tbody tr:last-child", "gateway, first pass")
	})
}

func TestAComparisonSaysWhatTheTextSays(t *testing.T) {
	before, after := versions(t)
	path, printed := pageOf(t, "diff", before, after, "-o")
	words := strings.NewReplacer("▲ ", "", "▼ ", "", "–", "-")
	inBrowsers(t, path, func(p *page) {
		p.expectPrinted("#verdicts .panel", printed)
		p.expect("#programs tbody td:is(:first-child, .change)", "filter", "▲ +66.7%", "router", "▼ -66.7%")
		if verdicts := p.texts("#verdicts .panel"); len(verdicts) != 2 {
			p.Errorf("the verdicts are %q", verdicts)
		}

		// A function that goes has no percentage, and nor has a line that cost nothing.
		gone := p.texts("#changes tbody tr:last-child td")
		gained := p.texts(`#function0 .pair:last-child :is(.cost.after, .change)`)
		for _, cells := range [][]string{gone[1:], gained} {
			if row := words.Replace(strings.Join(cells, " ")); !strings.Contains(printed, row) {
				p.Errorf("the page has %q, and the command printed %q", row, printed)
			}
		}
		if !slices.Equal(gone[:4], []string{"legacy", "200 µs", "–", "▼ -200 µs"}) || gained[1] != "▲ +600 µs" {
			p.Errorf("the function that went has %q, and the line that gained %q", gone, gained)
		}

		p.clickText("#programs .link", "router")
		p.expect("#changes tbody tr:first-child > :nth-child(-n+3)", "router", "300 µs", "100 µs")
		p.expect(".sides .code", "route();", "route();")
	})
}

func TestDiff(t *testing.T) {
	before := save(t, twoPrograms("hash();", 0))
	after := save(t, twoPrograms("hash(2);", 300))
	path, _ := pageOf(t, "diff", "--prog", "early", before, after, "-o")
	inBrowsers(t, path, func(p *page) {
		p.expect("#changes tbody tr:first-child > :nth-child(-n+3)", "early", "40.0 µs", "3.04 ms")
		p.expect(`#flame [data-name="early"].slower:first-child`, "▲ +7500%  early")
		p.expect(`.sides [data-mark="edited"] .code`, "hash();", "hash(2);")
		p.expect(`.sides [data-mark="same"] .code`, "update(); "+hostile, "update(); "+hostile, "return;", "return;")
		p.expect("img")
	})
}

func TestProgramsOfTwoNamesAndWithoutTextAreCompared(t *testing.T) {
	g := newGateway(t)
	var objects []string
	for _, name := range []string{"allow", "deny"} {
		objects = append(objects, testkit.CompileBPF(t, "testdata/textless.bpf.c", "-DNAME="+name))
	}
	path, _ := pageOf(t, "run", objects[0], objects[1], "--pcap", g.input[3], "--count", "--html")
	inBrowsers(t, path, func(p *page) {
		p.expect(`#flame .flame-canvas .frame`, "allow", "allow")
		p.expectPart(".sides .code", "absent.c:")
	})
}

func TestALongComparisonIsFolded(t *testing.T) {
	record := func(hottest int) string {
		s := story.New()
		s.Exec(7, 1, "agent")
		code := &story.Code{ID: 1, Addr: story.JITStart}
		for i := range 20 {
			name := fmt.Sprint("stage", i)
			code.Funcs = append(code.Funcs, function(name, "p.c", 1+i, name))
		}
		s.LoadCode(code, 7, 2)
		repeat(s, 7, hottest, code.At("stage0"))
		for i := range 20 {
			repeat(s, 7, 100, code.At(fmt.Sprint("stage", i)))
		}
		return save(t, s)
	}
	path, _ := pageOf(t, "diff", record(0), record(100), "-o")
	inBrowsers(t, path, func(p *page) {
		folded := len(p.texts("#changes .indent"))
		p.click("#changes .more")
		if all := len(p.texts("#changes .indent")); folded != 12 || all != 20 {
			p.Errorf("%d functions are listed, and then %d; want 12 and 20", folded, all)
		}
	})
}

func TestBench(t *testing.T) {
	path, printed := pageOf(t, "diff", save(t, benchmark()), "-o")
	inBrowsers(t, path, func(p *page) {
		p.expectPrinted("#verdicts .panel", printed)
		p.expect("#commands tbody tr:first-child .change", "▲ +200%")
		p.expect("#verdicts .pad", "a: "+hostile)
		p.expect("img")
	})
}
