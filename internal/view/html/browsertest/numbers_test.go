package browsertest

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
)

type reportEvent struct {
	Name    string  `json:"name"`
	Samples int     `json:"samples"`
	Period  float64 `json:"period"`
	Rows    []struct {
		Self        uint64  `json:"self"`
		SelfPeriod  float64 `json:"self_period"`
		TotalPeriod float64 `json:"total_period"`
		DSO         string  `json:"dso"`
		Symbol      string  `json:"sym"`
	} `json:"rows"`
}

func reportedEvents(t *testing.T, recording string, flags ...string) []reportEvent {
	type document struct {
		Events []reportEvent `json:"events"`
	}
	args := []string{"report", "--json", "--sort", "dso,sym", "-i", recording}
	return testkit.JSON[document](t, append(args, flags...)...).Events
}

func withCommas(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}

var programTag = regexp.MustCompile(`^bpf_prog_[0-9a-f]{16}_`)

func (p *page) expectFunctions(event reportEvent) {
	p.Helper()
	p.do("view.set({scope: 'all', rows: 999999})")
	got := p.texts("#functions tbody tr")
	for _, row := range event.Rows {
		self := 100 * row.SelfPeriod / event.Period
		total := 100 * row.TotalPeriod / event.Period
		object := programTag.ReplaceAllString(row.DSO, "bpf_prog_…_")
		want := fmt.Sprintf("%.2f%% %.2f%% %s %s %s", self, total, withCommas(int(row.Self)), row.Symbol, object)
		if !slices.Contains(got, want) {
			p.Fatalf("the page's %d rows lack %q, one of report's %d", len(got), want, len(event.Rows))
		}
	}
	if len(got) != len(event.Rows) {
		p.Errorf("%d rows, want %d", len(got), len(event.Rows))
	}
}

func TestTheTableHasTheRowsOfReport(t *testing.T) {
	for _, recording := range []string{
		save(t, twoPrograms("hash();", 0)),
		filepath.Join(testkit.Corpus(t), "google+perf_data_converter", "perf.data.callgraph-3.4"),
	} {
		event := reportedEvents(t, recording)[0]
		inBrowsers(t, export(t, recording), func(p *page) { p.expectFunctions(event) })
	}
}

func TestSharesAreRoundedAsPrinted(t *testing.T) {
	s := story.New()
	// Each share of 32 samples is halfway between two that can be shown.
	for i, samples := range []int{1, 3, 5, 23} {
		start := 0x1000 * uint64(i+1)
		s.Map(7, 1, start, fmt.Sprint("/nowhere/lib", i), "work")
		repeat(s, 7, samples, start+0x10)
	}
	recording := save(t, s)
	rows := reported(t, recording, "dso")
	inBrowsers(t, export(t, recording), func(p *page) {
		for _, row := range rows {
			p.expectPart("#functions tbody td:is(:first-child, :last-child)", row)
		}
		if got := evaluate[string](p, "duration(10250)"); got != fmt.Sprintf("%.1f µs", 10.25) {
			p.Errorf("10,250 ns are shown as %s", got)
		}
	})
}

func TestAFilteredTableHasTheRowsOfReport(t *testing.T) {
	scripted := save(t, twoPrograms("hash();", 0))
	recorded := filepath.Join(testkit.Corpus(t), "google+perf_data_converter", "perf.data.callgraph-3.4")
	for _, c := range []struct{ recording, flag, value string }{
		{recorded, "--dsos", "libc-2.15.so"},
		{recorded, "--comms", "chown"},
		{scripted, "--dsos", "agent"},
		{scripted, "--symbols", "early"},
		{scripted, "--symbols", "update"},
	} {
		t.Run(c.value, func(t *testing.T) {
			event := reportedEvents(t, c.recording, c.flag, c.value)[0]
			event.Period = reportedEvents(t, c.recording)[0].Period // shares stay those of the recording
			inBrowsers(t, export(t, c.recording, c.flag, c.value), func(p *page) { p.expectFunctions(event) })
		})
	}
}

func TestAChosenFunctionKeepsItsCallees(t *testing.T) {
	recording := save(t, twoPrograms("hash();", 0))
	rows := reported(t, recording, "srcline", "--symbols", "early")
	inBrowsers(t, export(t, recording, "--symbols", "early"), func(p *page) {
		p.expectPart("#filter", "Only --symbols early , with callees : 40 samples of 100 samples")
		p.expect("#source button.line .share", shareOf(t, rows, "prog.c:1"), shareOf(t, rows, "prog.c:2"), "")
		p.expect(".frame.helper[data-name]", "update")
	})
}

func TestEachEventCanBeChosen(t *testing.T) {
	events := reportedEvents(t, sixEvents(t))
	if len(events) != 6 {
		t.Fatalf("report has %d events", len(events))
	}
	inBrowsers(t, export(t, sixEvents(t)), func(p *page) {
		for _, event := range slices.Backward(events) {
			p.choose("#event", event.Name)
			p.expect("#samples", fmt.Sprintf("%d samples of %s", event.Samples, event.Name))
			p.expectFunctions(event)
		}
	})
}

func TestTheSourceFollowsTheSpan(t *testing.T) {
	recording := save(t, twoPrograms("hash();", 0))
	first := reported(t, recording, "prog,srcline", "--time", "0%-50%")
	second := reported(t, recording, "prog,srcline", "--time", "50%-100%")
	hash, update := shareOf(t, first, "early prog.c:1"), shareOf(t, first, "early prog.c:2")
	late := shareOf(t, second, hostile+" prog.c:1")
	inBrowsers(t, export(t, recording), func(p *page) {
		p.drag(".track", 0.002, 0.5)
		p.click(`[data-key="all-open"]`)
		p.expect("#source button.line .share", hash, update, "")
		p.expect("#source .call .share", update)
		p.expect("#source .insn .share:not(:empty)", hash, update)
		p.expect("#source option", "100.00% early")
		p.expect("#programs tbody td:nth-child(-n+2)", "early", "100.00%")

		p.drag(".track", 0.5, 0.998)
		p.expect("#source button.line", late+" 1 late();")
		p.expect("#programs tbody td:nth-child(-n+2)", hostile, late)
	})
}

func TestASharedSubprogramOpensInItsOwnProgram(t *testing.T) {
	recording := save(t, sharedSubprogram())
	rows := reported(t, recording, "prog,srcline")
	ingress, egress := shareOf(t, rows, "ingress sum.h:1"), shareOf(t, rows, "egress sum.h:2")
	inBrowsers(t, export(t, recording), func(p *page) {
		p.click(`[data-name="checksum"] ~ [data-name="checksum"]`)
		p.expect("#source button.line", "1 add();", egress+" 2 fold();")
		for program, want := range map[string][]string{"ingress": {ingress, ""}, "egress": {"", egress}} {
			p.clickText("#programs .link", program)
			p.clickText("#functions .link", "checksum")
			p.expectPart("#source .pad", "checksum in "+program)
			p.expect("#source button.line .share", want...)
		}
	})
}

func TestThePickerHasEachFunctionsTotal(t *testing.T) {
	recording := save(t, sharedSubprogram())
	total := shareOf(t, reported(t, recording, "prog"), "ingress")
	called := shareOf(t, reported(t, recording, "prog,srcline"), "ingress sum.h:1")
	inBrowsers(t, export(t, recording), func(p *page) {
		p.expect("#source option", total+" ingress", called+" checksum")
		p.choose("#source select", "ingress")
		p.expect("#source button.line .share", total)
		p.clickText("#source .call .link", "checksum")
		p.expectPart("#source .pad", "checksum in ingress: "+called+" in total")
	})
}

func TestAFilterIsNamed(t *testing.T) {
	recording := save(t, twoPrograms("hash();", 0))
	share := shareOf(t, reported(t, recording, "prog", "--prog", "early"), "early")
	line := shareOf(t, reported(t, recording, "srcline", "--prog", "early"), "prog.c:1")
	inBrowsers(t, export(t, recording, "--prog", "early"), func(p *page) {
		p.expectPart("#filter", "Only --prog early : 40 samples of 100 samples")
		p.expectPart("#filter", "Shares are of the larger number")
		p.expect("#share", share+" in BPF programs, under the filter")
		p.expect("#programs tbody td:nth-child(2)", share)
		p.expect("#source [data-current] .share", line)
	})
}

func TestSmallProgramsShareABox(t *testing.T) {
	recording := save(t, manyPrograms())
	rows := reported(t, recording, "prog")
	const topRow = `#flame button[style*="top:22px"]`
	inBrowsers(t, export(t, recording), func(p *page) {
		p.expect(topRow, "small000", fmt.Sprintf("[%d small]", len(rows)-1))
		widths := evaluate[[]float64](p, "[...document.querySelectorAll(%q)].map((e) => parseFloat(e.style.width))", topRow)
		if got := fmt.Sprintf("%.2f%%", widths[0]); got != shareOf(t, rows, "small000") || widths[0]+widths[1] < 99.99 {
			p.Errorf("the boxes are %v wide, and report starts with %q", widths, rows[0])
		}
		// Each of them can still be reached.
		p.clickText(topRow, "[600 small]")
		p.clickText("#flame button", "[60 small]")
		p.click(`.program[data-name="small002"]`)
		p.expect("#source button.line", shareOf(t, rows, "small002")+" 1 small002")
	})
}

func TestNoTimelineWithoutTimes(t *testing.T) {
	unstamped := story.New()
	unstamped.Attr.SampleType &^= perfdata.SampleTime
	unstamped.Records = nil
	for _, s := range []*story.Story{unstamped, story.New()} {
		s.Map(7, 0, 0x1000, "/nowhere/agent", "main")
		s.Sample(7, 0, 0x1010)
		s.Sample(7, 0, 0x1010)
		recording := save(t, s)
		event := reportedEvents(t, recording)[0]
		inBrowsers(t, export(t, recording), func(p *page) {
			p.expect("#timeline")
			p.expectFunctions(event)
		})
	}
}

func TestTheTimelineHasAnAxisAndThreads(t *testing.T) {
	recording := save(t, withoutBPF())
	var want []string
	for _, row := range reported(t, recording, "tid") {
		share, thread, _ := strings.Cut(row, " ")
		want = append(want, "worker("+thread+") "+share)
	}
	inBrowsers(t, export(t, recording), func(p *page) {
		p.expect(".lane.thread", want...)
		p.expect(".axis span", "0", "10.0 µs", "20.0 µs", "30.0 µs")
		// The last thread's samples end at 19 µs of 39.
		end := evaluate[float64](p, `parseFloat([...document.querySelectorAll(".work span")].at(-1).style.left)`)
		if end < 47 || end > 49 {
			p.Errorf("the last lane ends at %.1f%%", end)
		}
	})
}

func TestTheLastTickOfTheAxisFitsAPhone(t *testing.T) {
	s := story.New()
	s.Map(7, 1, 0x1000, "/nowhere/agent", "main")
	repeat(s, 7, 900, 0x1010)
	inBrowsers(t, export(t, save(t, s)), func(p *page) {
		p.resize(390, 1000)
		p.expectRoom(390)
	})
}

func TestAFunctionWithoutSourceShowsItsCallers(t *testing.T) {
	recording := save(t, withoutBPF())
	rows := reported(t, recording, "pid,dso")
	var want []string
	for i, method := range methods {
		want = append(want, shareOf(t, rows, fmt.Sprintf("%d libc.so", 10+i))+" "+abridged+method)
	}
	inBrowsers(t, export(t, recording), func(p *page) {
		p.clickText("#functions .link", "memcpy")
		p.expect("#callers tr", want...)
	})
}

func TestARecordingWithoutBPFOpensOnItsFunctions(t *testing.T) {
	recording := filepath.Join(testkit.Corpus(t), "google+perf_data_converter", "perf.data.callgraph-3.4")
	hottest := strings.Fields(reported(t, recording, "dso,sym")[0])[0]
	warnings := strings.Count(testkit.RunHotbee(t, "export", "-i", recording, "--format", "folded").Stderr, "warning:")
	inBrowsers(t, export(t, recording), func(p *page) {
		p.expect("#share, #programs, #helpers, .empty")
		p.expect("main .card:first-of-type:is(#functions) tbody tr:first-child td:first-child", hottest)
		if top := evaluate[float64](p, `document.getElementById("functions").offsetTop`); top > 400 {
			p.Errorf("the functions start %.0f px down", top)
		}
		if got := len(p.texts(".warning")); got != warnings {
			p.Errorf("the page holds %d warnings of %d", got, warnings)
		}
	})
}

func TestAClickOnAHelperOpensTheLineThatCallsIt(t *testing.T) {
	recording := save(t, twoPrograms("hash();", 0))
	share := shareOf(t, reported(t, recording, "prog,srcline"), "early prog.c:2")
	inBrowsers(t, export(t, recording), func(p *page) {
		for _, fragment := range []string{"", "invert=1", "scope=all"} {
			p.do("(location.hash = %q)", fragment)
			p.reload()
			p.click(".frame.helper[data-name]")
			p.expect("#source [aria-current]", share+" 2 update(); "+hostile)
		}
	})
}

func TestWaits(t *testing.T) {
	recording := waits(t)
	wall := reportedEvents(t, recording, "-e", "wall-time", "--no-inline")[0]
	inBrowsers(t, export(t, recording, "-e", "wall-time", "--no-inline"), func(p *page) { p.expectFunctions(wall) })
	overview := testkit.RunHotbee(t, "report", "--stdio", "-i", recording, "--state", "sleeping").Stdout
	inBrowsers(t, export(t, recording, "--state", "sleeping"), func(p *page) {
		p.expect("#filter code", "--state sleeping")
		p.expect("#runnable strong", "0 ns")
		p.expectPrinted("#asleep strong", overview)
		p.expectPart(".frame.asleep", "[sleeping]")
		// The state's frame takes nothing from the function below it.
		first := p.texts("#functions tbody tr")[0]
		if !strings.Contains(first, "nanosleep") || strings.HasPrefix(first, "0.00%") {
			p.Errorf("the first function is %q", first)
		}
	})
}
