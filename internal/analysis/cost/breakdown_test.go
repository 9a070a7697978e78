package cost_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	_ "hotbee/internal/testkit" // seeds rapid
)

// filterAtWork gives each stack a power of two of samples, so that a sum tells which stacks are in it.
func filterAtWork() *scene {
	filter := newFilter(1)
	again := newFilter(2)
	s := newScene(filter, again)
	s.sample(1, filter.At(endsHash))
	s.sample(2, filter.At(mixes))
	s.sample(4, again.At(mixesAgain), after(again, callsParse))
	s.sample(8, filter.At(parses), after(filter, callsParse))
	s.sample(16, s.Kernel("memcpy"), s.Kernel("update"), after(again, updates))
	s.sample(32, filter.At(steps), s.Kernel("bpf_loop"), after(filter, loops))
	s.sample(64, s.Kernel("bpf_loop"), after(filter, loops))
	s.sample(128, s.Kernel("bpf_spin_unlock"), after(filter, unlocks))
	return s
}

// costs spells a part's samples as self/own/total.
func costs(part cost.Part) string {
	return fmt.Sprintf("%d/%d/%d", part.Self.Count, part.Own.Count, part.Total.Count)
}

func outline(tree cost.Tree) (rows []string) {
	for _, function := range tree.Functions {
		rows = append(rows, function.Name+" "+costs(function.Part))
		var lines []string
		for _, line := range function.Lines {
			row := "  " + line.Source.String() + " " + costs(line.Part)
			for _, call := range line.Calls {
				row += " > " + call.Label() + " " + costs(call.Part)
			}
			lines = append(lines, row)
		}
		// Which file comes first is settled in BPF only where the code is listed.
		slices.Sort(lines)
		rows = append(rows, lines...)
	}
	return rows
}

func TestBreakdownAsWritten(t *testing.T) {
	want := []string{
		"filter 0/208/255",
		"  prog.c:10 0/0/12 > parse 0/0/12",
		"  prog.c:11 0/0/3 > hash 0/0/3",
		"  prog.c:12 0/16/16 > update 0/16/16",
		"  prog.c:13 0/64/96 > bpf_loop 0/64/96",
		"  prog.c:14 0/128/128",
		"step 32/32/32",
		"  prog.c:40 32/32/32",
		"parse 8/8/12",
		"  prog.c:30 8/8/8",
		"  prog.c:31 0/0/4 > mix 0/0/4",
		"mix 6/6/6",
		"  hash.h:3 6/6/6",
		"hash 1/1/3",
		"  hash.h:12 0/0/2 > mix 0/0/2",
		"  hash.h:13 1/1/1",
	}
	a := cost.Main(filterAtWork().profile(t))
	for form, a := range map[string]*cost.Account{"plain": a, "with inlined frames": a.WithInlinedFrames()} {
		breakdown := a.Programs[0].Breakdown()
		expect(t, form, breakdown.Weight, samples(255))
		expect(t, form, outline(breakdown.Written), want)
		for name, inlined := range map[string]bool{"filter": false, "parse": false, "hash": true, "mix": true} {
			expect(t, form+": "+name+" is inlined", breakdown.Written.Find(name, nil).Inlined, inlined)
		}
	}
}

func TestBreakdownAsCompiled(t *testing.T) {
	breakdown := cost.Main(filterAtWork().profile(t)).Programs[0].Breakdown()
	expect(t, "functions", outline(breakdown.Compiled), []string{
		"filter 3/211/255",
		"  hash.h:12 0/0/0 > mix 0/0/2",
		"  hash.h:13 1/1/1",
		"  hash.h:3 2/2/2",
		"  prog.c:10 0/0/12 > parse 0/0/12",
		"  prog.c:11 0/0/0 > hash 0/0/3",
		"  prog.c:12 0/16/16 > update 0/16/16",
		"  prog.c:13 0/64/96 > bpf_loop 0/64/96",
		"  prog.c:14 0/128/128",
		"step 32/32/32",
		"  prog.c:40 32/32/32",
		"parse 12/12/12",
		"  hash.h:3 4/4/4",
		"  prog.c:30 8/8/8",
		"  prog.c:31 0/0/0 > mix 0/0/4",
	})
	expect(t, "step's index", breakdown.Compiled.Find("step", nil).Subprogram, 2)
}

func TestTheTreesAreAlikeWithoutInlinedCalls(t *testing.T) {
	breakdown := cost.Main(filterAtWork().profile(t).WithoutInlinedCalls()).Programs[0].Breakdown()
	expect(t, "as written", outline(breakdown.Written), outline(breakdown.Compiled))
	expect(t, "filter", costs(breakdown.Written.Find("filter", nil).Part), "3/211/255")
}

func TestHotLines(t *testing.T) {
	lines := cost.Main(filterAtWork().profile(t)).Programs[0].Breakdown().Written.HotLines()
	var places []string
	for _, line := range lines {
		places = append(places, line.Source.String())
	}
	expect(t, "order", strings.Join(places, " "), "prog.c:14 prog.c:13 prog.c:40 prog.c:12 prog.c:30 hash.h:3 hash.h:13")

	// mix has 4 samples by way of parse, and 2 by way of hash.
	way := []profile.InlinedCall{{Name: "mix", Caller: profile.SourceLine{File: "prog.c", Line: 31}}}
	expect(t, "the costliest way to mix", lines[5].Inlined, way)
	expect(t, "the loop, without its callback", lines[1].Helpers(), []cost.Helper{{Name: "bpf_loop", Weight: samples(64)}})
}

func TestUnsampledCodeIsListedInSourceOrder(t *testing.T) {
	filter := newFilter(1)
	s := newScene(filter)
	s.sample(1, filter.At(mixes))
	p := s.profile(t)
	breakdown := cost.Main(p).Breakdown(p.Loads, cost.Detail{Unsampled: true})
	names := func(functions []*cost.Function) (names []string) {
		for _, function := range functions {
			names = append(names, function.Name)
		}
		return names
	}
	expect(t, "all", names(breakdown.Written.Functions), []string{"mix", "filter", "hash", "parse", "spare", "step"})
	expect(t, "sampled", names(breakdown.Written.Sampled()), []string{"mix", "filter", "hash"})

	var places []string
	for _, line := range breakdown.Compiled.Find("parse", nil).Lines {
		places = append(places, fmt.Sprint(line.Source, " ", line.HasCode))
	}
	expect(t, "parse's lines", places, []string{"prog.c:30 true", "prog.c:31 false", "hash.h:3 true"})
}

func TestProgramsThatShareASubprogramKeepItsCostApart(t *testing.T) {
	ingress := newFilter(1)
	egress := newFilter(2)
	egress.Funcs[0].Name = "egress"
	s := newScene(ingress, egress)
	s.sample(5, ingress.At(parses), after(ingress, callsParse))
	s.sample(3, egress.At(parses), after(egress, callsParse))
	a := cost.Main(s.profile(t))
	expect(t, "programs", programsOf(a), []string{"filter [1] 5", "egress [2] 3"})
	for _, program := range a.Programs {
		expect(t, program.Name, program.Breakdown().Written.Find("parse", nil).Own, program.Sampled)
	}
}

func TestSlicesOfTime(t *testing.T) {
	filter := newFilter(1)
	s := newScene(filter)
	for slice := range 3 {
		s.now = uint64(1+slice) * second
		s.sample(1<<slice, filter.At(parses), after(filter, callsParse))
		s.sample(10, filter.At(loops))
	}
	p := s.query(t, replay.Query{Buckets: 64})
	// The middle one is left out.
	sliceOf := func(sample *profile.Sample) int {
		middle := p.Start + uint64(sample.Bucket)*p.BucketWidth + p.BucketWidth/2
		return []int{0, -1, 1}[(middle-second/2)/second]
	}
	breakdown := cost.Main(p).Breakdown(p.Loads, cost.Detail{Slices: 2, SliceOf: sliceOf})
	entry := breakdown.Written.Find("filter", nil)
	expect(t, "the weight", breakdown.Weight, samples(25))
	expect(t, "the program", breakdown.Series, cost.Series{samples(11), samples(14)})
	expect(t, "filter's own", entry.OwnSeries, cost.Series{samples(10), samples(10)})
	expect(t, "filter's total", entry.TotalSeries, breakdown.Series)
	expect(t, "parse", breakdown.Written.Find("parse", nil).OwnSeries, cost.Series{samples(1), samples(4)})
}

func TestDescribeAddsSumsAndLeavesCodeOut(t *testing.T) {
	p := filterAtWork().profile(t)
	sums := map[int]*cost.Sum{13: {}, 14: {}}
	describe := func(at *profile.Location) cost.Place {
		sum := sums[at.Source.Line]
		return cost.Place{Source: at.Source, Sums: []*cost.Sum{sum}, Outside: sum == nil || at.Source.File != "prog.c"}
	}
	breakdown := cost.Main(p).Breakdown(p.Loads, cost.Detail{Describe: describe})
	expect(t, "the two lines", breakdown.Weight, samples(32+64+128))
	expect(t, "the loop", sums[13].Total, samples(32+64))
	expect(t, "the unlock, which did not take that time", sums[14].Total, samples(0))
}

func TestBreakdownOutsideBPF(t *testing.T) {
	s := newScene()
	walk := s.Kernel("walk")
	s.sample(1, walk)
	s.sample(2, walk, walk, walk)
	s.sample(4, s.Kernel("memcpy"), walk, walk)
	s.sample(8, s.Kernel("memcpy"))
	p := s.profile(t)
	a := cost.Main(p)
	function := p.Functions[slices.IndexFunc(p.Functions, profile.Selector("walk").Names)]
	breakdown := a.BreakdownOf([]*profile.Function{function}, cost.Detail{})
	expect(t, "the weight", breakdown.Weight, samples(7))
	expect(t, "walk", costs(breakdown.Written.Find("walk", function.Object).Part), "3/3/7")
	expect(t, "self by function", a.SelfByFunction()[function.Index], samples(3))
}

// Whatever the stacks, a sample is the Own of one function and one line. It is in the Total of each function that it
// passes through, and only once however often it does.
func TestCostsAddUpAndRecursionCountsOnce(t *testing.T) {
	filter := newFilter(1)
	// These are the functions around each line, from the innermost to the one that has a symbol.
	around := map[string][]string{
		mixes: {"mix", "hash", "filter"}, endsHash: {"hash", "filter"}, loops: {"filter"},
		parses: {"parse"}, mixesAgain: {"mix", "parse"}, steps: {"step"},
	}
	entries := rapid.SampledFrom([]string{mixes, endsHash, loops})
	callees := rapid.SliceOfN(rapid.SampledFrom([]string{parses, mixesAgain, steps}), 0, 5)
	helpers := rapid.SliceOfN(rapid.SampledFrom([]string{"helper", "__x86_return_thunk", "bpf_spin_unlock"}), 0, 2)

	rapid.Check(t, func(rt *rapid.T) {
		s := newScene(filter)
		written, compiled := newTally(), newTally()
		var whole uint64
		for range rapid.IntRange(1, 12).Draw(rt, "stacks") {
			var stack []uint64
			var functions, hosts []string
			for _, text := range append(callees.Draw(rt, "callees"), entries.Draw(rt, "entry")) {
				for _, helper := range helpers.Draw(rt, "helpers") {
					stack = append(stack, s.Kernel(helper))
				}
				stack = append(stack, filter.At(text)+1)
				functions = append(functions, around[text]...)
				hosts = append(hosts, functions[len(functions)-1])
			}
			count := rapid.Uint64Range(1, 5).Draw(rt, "count")
			s.sample(int(count), stack...)
			written.add(functions, count)
			compiled.add(hosts, count)
			whole += count
		}
		a := cost.Main(s.profile(t))
		breakdown := a.Programs[0].Breakdown()
		if breakdown.Weight != samples(whole) {
			rt.Fatalf("the program has %v, want %d samples", breakdown.Weight, whole)
		}
		written.check(rt, breakdown.Written, whole)
		compiled.check(rt, breakdown.Compiled, whole)
		written.check(rt, a.WithInlinedFrames().Programs[0].Breakdown().Written, whole)
	})
}

// tally counts samples by function, the plain way.
type tally struct{ own, total map[string]uint64 }

func newTally() tally { return tally{map[string]uint64{}, map[string]uint64{}} }

func (y tally) add(functions []string, count uint64) {
	y.own[functions[0]] += count
	for _, name := range slices.Compact(slices.Sorted(slices.Values(functions))) {
		y.total[name] += count
	}
}

func (y tally) check(t *rapid.T, tree cost.Tree, whole uint64) {
	var all profile.Weight
	for _, f := range tree.Functions {
		var lines profile.Weight
		for _, line := range f.Lines {
			lines = lines.Plus(line.Own)
			if line.Total.Count > f.Total.Count {
				t.Fatalf("%s has a total of %v, and its line %s of %v", f.Name, f.Total, line.Source, line.Total)
			}
		}
		if f.Own != samples(y.own[f.Name]) || f.Total != samples(y.total[f.Name]) || lines != f.Own {
			t.Fatalf("%s has %s and its lines %v, want %d of its own and %d in all",
				f.Name, costs(f.Part), lines, y.own[f.Name], y.total[f.Name])
		}
		all = all.Plus(f.Own)
	}
	if all != samples(whole) || len(tree.Functions) != len(y.total) {
		t.Fatalf("%d functions have %v, want %d with %d samples", len(tree.Functions), all, len(y.total), whole)
	}
}

// A comparison matches lines by their order, so that must not depend on which sample was read first.
func TestFilesOfUserCodeGoByName(t *testing.T) {
	files := map[uint64]string{0x10: "b.h", 0x20: "", 0x30: "c.h", 0x40: "a.h"}
	describe := func(location *profile.Location) cost.Place {
		if file := files[location.Addr]; file != "" {
			return cost.Place{Source: profile.SourceLine{File: file, Line: 1}}
		}
		return cost.Place{}
	}
	s := newScene()
	for offset := range files {
		s.Sample(agent, s.now, 0x1000+offset)
	}
	p := s.profile(t)
	for range 2 {
		slices.Reverse(p.Samples)
		breakdown := cost.Main(p).BreakdownOf(p.Functions, cost.Detail{Describe: describe})
		var got []string
		for _, line := range breakdown.Written.Functions[0].Lines {
			got = append(got, line.Source.File)
		}
		expect(t, "files", got, []string{"a.h", "b.h", "c.h", ""})
	}
}
