package annotate_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

const (
	nop  = "\x90"
	call = "\xe8\x00\x00\x00\x10"
)

// filter's offsets are: 0 line 20, 1 a header, 2 no line, 3 to 7 a call on line 22, 8 line 21, 9 line 20 again.
var filter = []bpftest.Func{
	{Name: "filter", Lines: []bpftest.Line{
		{File: "z.c", Number: 20, Text: "int filter()", Native: nop},
		{File: "a.h", Number: 3, Text: "return x;", Native: nop},
		{File: "z.c", Native: nop},
		{File: "z.c", Number: 22, Text: "work();", Native: call},
		{File: "z.c", Number: 21, Text: "x++;", Native: nop},
		{File: "z.c", Number: 20, Text: "int filter()", Native: nop},
	}},
	{Name: "callback", Lines: []bpftest.Line{{File: "z.c", Number: 5, Text: "y++;", Native: call}}},
}

// world builds a profile.
type world struct {
	*profile.Profile
	kernel *profile.Object
}

func newWorld() *world {
	return &world{
		Profile: &profile.Profile{
			Header: perfdata.Header{Arch: "x86_64"},
			Events: []profile.Event{{Name: "cpu-clock", Maskable: true, HasStacks: true}, {Name: "faults"}},
		},
		kernel: &profile.Object{Kind: profile.KindKernel},
	}
}

func (w *world) add(f *profile.Function) *profile.Function {
	f.Index = len(w.Functions)
	w.Functions = append(w.Functions, f)
	return f
}

func (w *world) load(t rapid.TB, id uint32, funcs ...bpftest.Func) []*profile.Function {
	raw, types := bpftest.Build(binary.LittleEndian, id, uint64(id)<<16, funcs...)
	code, err := bpfprog.Parse(raw, types, false)
	if err != nil {
		t.Fatal(err)
	}
	return w.addProgram(code, nil)
}

func (w *world) addLoad(id uint32, name string) *profile.Load {
	load := profile.NewLoad(id)
	load.Name = name
	w.Loads = append(w.Loads, load)
	return load
}

func (w *world) addProgram(code *bpfprog.Program, maps []annex.Map) []*profile.Function {
	load := w.addLoad(code.Raw.ID, code.Funcs[0].Label())
	load.Tag = code.Tag()
	load.Code = code
	load.Maps = maps
	var functions []*profile.Function
	for _, f := range code.Funcs {
		functions = append(functions, w.add(&profile.Function{
			Name: f.Label(), Symbol: f.Symbol(), Signature: load.Distinct(f.Index),
			Object: &profile.Object{Kind: profile.KindBPF},
			Start:  f.Addr, Size: uint64(f.Size), Load: load, Subprogram: f.Index,
		}))
	}
	return functions
}

func (w *world) at(f *profile.Function, offset uint64) profile.LocationID {
	location := profile.Location{Function: f, Addr: f.Start + offset}
	if code := f.Code(); code != nil {
		if line := code.LineAt(location.Addr); line != nil {
			location.Source = profile.SourceLine{File: line.File, Line: line.Number, Text: line.Text}
			location.Inlined = f.Load.Source.InlinedAt(line.Insn)
		}
	}
	w.Locations = append(w.Locations, location)
	return profile.LocationID(len(w.Locations) - 1)
}

func (w *world) inKernel(name string, role profile.Role) profile.LocationID {
	return w.at(w.add(&profile.Function{Name: name, Symbol: name, Object: w.kernel, Role: role}), 0)
}

func (w *world) sample(count uint64, stack ...profile.LocationID) {
	w.Samples = append(w.Samples, profile.Sample{Stack: stack, Count: count, Period: count})
	w.Events[0].Samples += count
	w.Events[0].Period += count
}

func (w *world) annotator(options annotate.Options) annotate.Annotator {
	w.Programs = profile.JoinLoads(w.Loads)
	return annotate.New(cost.Main(w.Profile), options)
}

func (w *world) annotate(t rapid.TB, name string) *annotate.Result {
	t.Helper()
	result, err := w.annotator(annotate.Options{Instructions: true}).Name(name)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// outline gives each line as "file:line self/total", with its calls.
func outline(f *annotate.Function) []string {
	var rows []string
	for _, line := range f.Lines {
		row := fmt.Sprintf("%s:%d %d/%d", line.File, line.Number, line.Self.Count, line.Total.Count)
		for _, call := range line.Calls {
			row += fmt.Sprintf(" %s=%d", call.Name, call.Count)
		}
		rows = append(rows, row)
	}
	return rows
}

func TestLinesAndTheirCallees(t *testing.T) {
	w := newWorld()
	f := w.load(t, 1, filter...)
	other := w.load(t, 2, bpftest.Func{Name: "probe", Lines: filter[1].Lines})
	helper := w.inKernel("for_each", profile.Role{})
	calling := w.at(f[0], 7)
	w.sample(1, w.at(f[0], 0))
	w.sample(2, w.at(f[0], 9))
	w.sample(4, w.at(f[0], 1))
	w.sample(8, w.at(f[0], 2))
	w.sample(16, helper, calling)
	w.sample(32, w.at(f[1], 0), helper, calling)
	// None of these is filter's: an interrupt, a program that it set off, and another event.
	w.sample(64, helper, w.inKernel("irq", profile.Role{Interrupt: true}), calling)
	w.sample(5, w.at(other[0], 0), helper, calling)
	w.Samples = append(w.Samples, profile.Sample{Stack: []profile.LocationID{calling}, Count: 999, Period: 999, Event: 1})

	result := w.annotate(t, "")
	want := [][]string{{"z.c:20 3/3", "z.c:21 0/0", "z.c:22 0/48 for_each=48", "a.h:3 4/4", ":0 8/8"}, {"z.c:5 32/32"}}
	got := [][]string{outline(result.Functions[0]), outline(result.Functions[1])}
	if diff := cmp.Diff(want, got); diff != "" || result.Total.Count != 63 {
		t.Errorf("%d samples; lines (-want +got):\n%s", result.Total.Count, diff)
	}
	if alone := w.annotate(t, "callback"); len(alone.Functions) != 1 || alone.Total.Count != 32 {
		t.Errorf("callback alone has %d functions and %d samples", len(alone.Functions), alone.Total.Count)
	}
}

func TestInlinedCallsAndLinesBetween(t *testing.T) {
	w := newWorld()
	f := w.load(t, 1, bpftest.Func{Name: "filter", Lines: []bpftest.Line{
		{File: "a.h", Number: 2, Native: nop},
		{File: "z.c", Number: 1, Native: nop},
		{File: "z.c", Number: 5, Native: nop},
		{File: "a.h", Number: 5, Native: nop},
	}})[0]
	from := func(name string) []profile.InlinedCall {
		return []profile.InlinedCall{{Name: name, Caller: profile.SourceLine{File: "z.c", Line: 3}}}
	}
	lines := strings.Fields("one two three four five six")
	f.Load.Source = &profile.ProgramSource{
		Files:   map[string][]string{"z.c": lines, "a.h": lines},
		Inlined: map[int][]profile.InlinedCall{0: from("hash"), 3: from("mix")},
	}
	w.sample(7, w.at(f, 0))
	compiled, err := w.annotator(annotate.Options{AsCompiled: true}).Name("")
	if err != nil {
		t.Fatal(err)
	}
	got := compiled.Functions[0]
	// The header's lines are of two functions, so nothing stands between them.
	want := []string{"z.c:1 0/0", "z.c:2 0/0", "z.c:3 0/0 hash=7", "z.c:4 0/0", "z.c:5 0/0", "a.h:2 7/7", "a.h:5 0/0"}
	if diff := cmp.Diff(want, outline(got)); diff != "" || got.Lines[2].Text != "three" || got.Lines[3].Text != "four" {
		t.Error(diff, got.Lines[2], got.Lines[3])
	}

	for name, want := range map[string]map[string][]string{
		"": {
			"filter": {"z.c:1 0/0", "z.c:2 0/0", "z.c:3 0/7 hash=7", "z.c:4 0/0", "z.c:5 0/0"},
			"hash":   {"a.h:2 7/7"},
			"mix":    {"a.h:5 0/0"},
		},
		"hash": {"hash": {"a.h:2 7/7"}},
	} {
		written := map[string][]string{}
		for _, function := range w.annotate(t, name).Functions {
			written[function.Name] = outline(function)
		}
		if diff := cmp.Diff(want, written); diff != "" {
			t.Errorf("%q as written: %s", name, diff)
		}
	}
	if _, err := w.annotator(annotate.Options{}).Name("hash+0x1"); !errors.Is(err, annotate.ErrInlined) {
		t.Errorf("an offset in an inlined function gave %v", err)
	}
}

func TestTimeWithInterruptsOff(t *testing.T) {
	w := newWorld()
	calling := w.at(w.load(t, 1, filter...)[0], 7)
	enables := profile.Role{EnablesInterrupts: true}
	w.sample(10, w.inKernel("bpf_spin_unlock", enables), calling)
	w.sample(3, w.inKernel("_raw_spin_unlock_irqrestore", enables), w.inKernel("update", profile.Role{}), calling)
	f := w.annotate(t, "filter").Functions[0]
	want := []string{"z.c:20 0/0", "z.c:21 0/0", "z.c:0 0/10", "z.c:22 0/3 update=3", "a.h:3 0/0", ":0 0/0"}
	if diff := cmp.Diff(want, outline(f)); diff != "" {
		t.Fatal(diff)
	}
	row := f.Lines[2]
	update := f.Lines[3].Calls[0]
	if row.Kind != annotate.InterruptsOff || row.Deferred.Count != 10 || update.Deferred.Count != 3 {
		t.Errorf("got %+v and %+v", row, update)
	}
}

func TestLoadsOfTheSameCodeAreSummed(t *testing.T) {
	w := newWorld()
	edited := bpftest.Func{Name: "filter", Lines: filter[0].Lines[1:]}
	w.sample(3, w.at(w.load(t, 1, filter...)[0], 8))
	w.sample(5, w.at(w.load(t, 2, edited)[0], 7))
	w.sample(4, w.at(w.load(t, 3, filter...)[0], 8))
	for name, want := range map[string]string{"": "7 0", "filter": "7 0 5", "1": "3 0", "2": "5"} {
		var got []string
		for _, f := range w.annotate(t, name).Functions {
			got = append(got, fmt.Sprint(f.Self.Count))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: the functions have %v samples, want %s", name, got, want)
		}
	}
}

func TestOffsetsFromCrashLogs(t *testing.T) {
	w := newWorld()
	symbol := w.load(t, 1, filter...)[0].Symbol
	for typed, want := range map[string]string{
		symbol + "+0x1": "3", "RIP: 0010:" + symbol + "+0x3/0xa": "22", " ? " + symbol + "+0x8/0xa": "21 from 22",
		"filter+9": "20", "1+0x2": "0", "callback+0x0": "5", "filter+0x4": "22 and a note",
	} {
		result := w.annotate(t, typed)
		got := fmt.Sprint(result.Position.Line.Number)
		if caller := result.Position.Caller; caller != nil {
			got += fmt.Sprint(" from ", caller.Number)
		}
		if strings.Contains(strings.Join(sentence.All(result.Notes), ""), "no instruction starts") {
			got += " and a note"
		}
		if got != want {
			t.Errorf("%s: got line %s, want %s", typed, got, want)
		}
	}
}

func TestMissedProgramIsExplained(t *testing.T) {
	w := newWorld()
	missed := w.addLoad(9, "brief")
	brief := w.add(&profile.Function{Name: "brief", Object: &profile.Object{Kind: profile.KindBPF}, Load: missed})
	w.sample(10, w.at(brief, 0))
	for _, name := range []string{"", "brief", "9"} {
		_, err := w.annotator(annotate.Options{}).Name(name)
		if err == nil || !strings.Contains(err.Error(), "lacks the code of brief") {
			t.Errorf("%q: got %v", name, err)
		}
	}
	w.sample(1, w.at(w.load(t, 10, filter...)[0], 0))
	result := w.annotate(t, "")
	notes := strings.Join(sentence.All(result.Notes), "")
	if result.Name != "filter" || !strings.Contains(notes, "brief is hotter") {
		t.Errorf("got %s with %v", result.Name, result.Notes)
	}
}

func TestSourceStaysText(t *testing.T) {
	w := newWorld()
	const hostile = "\x1b]0;x\a\r\u202e"
	line := bpftest.Line{File: hostile, Number: 1, Text: hostile + "x", Native: "\xeb\xfe"}
	f := w.load(t, 1, bpftest.Func{Name: "f" + hostile, Lines: []bpftest.Line{line}})
	w.sample(1, w.inKernel(hostile, profile.Role{}), w.at(f[0], 0))
	var out strings.Builder
	options := text.AnnotateOptions{BPF: true, Native: true}
	if err := text.Annotate(&out, term.Style{}, w.annotate(t, "1+0"), options); err != nil {
		t.Fatal(err)
	}
	if strings.ContainsAny(out.String(), "\x1b\a\r\u202e") || !strings.Contains(out.String(), `\x1b]0;x`) {
		t.Errorf("got %q", out.String())
	}
}

// Whatever the stacks, a sample is in exactly one line, block and instruction of each function that it passes through.
func TestCostsAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		f := w.load(t, 1, filter...)
		var want uint64
		for range rapid.IntRange(0, 20).Draw(t, "samples") {
			offset := rapid.Uint64Range(0, 9).Draw(t, "offset")
			stack := []profile.LocationID{w.inKernel("helper", profile.Role{}), w.at(f[1], 4), w.at(f[0], offset)}
			count := rapid.Uint64Range(1, 100).Draw(t, "count")
			w.sample(count, stack[rapid.IntRange(0, 2).Draw(t, "depth"):]...)
			want += count
		}
		result := w.annotate(t, "filter")
		for _, f := range result.Functions {
			var lines, instructions annotate.Cost
			for _, line := range f.Lines {
				lines = annotate.Cost{Self: lines.Self.Plus(line.Self), Total: lines.Total.Plus(line.Total)}
				for _, block := range line.Blocks {
					for _, native := range block.Native {
						instructions.Self = instructions.Self.Plus(native.Self)
						instructions.Total = instructions.Total.Plus(native.Total)
					}
				}
			}
			whole := annotate.Cost{Self: f.Self, Total: f.Total}
			if lines != whole || instructions != whole || result.Total.Count != want {
				t.Fatalf("%s has %v, its lines %v and its instructions %v; all have %d of %d",
					f.Name, f.Cost, lines, instructions, result.Total.Count, want)
			}
		}
	})
}
