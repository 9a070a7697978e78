package browsertest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
)

// hostile would end the script, or run one, if any page took it for markup.
const hostile = `</script><img src=x onerror="document.title='owned'"><!--`

func save(t *testing.T, s *story.Story) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(path, s.Bytes(t), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func export(t testing.TB, recording string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "page.html")
	testkit.RunHotbee(t, append([]string{"export", "-i", recording, "-o", path}, flags...)...)
	return path
}

// pageOf runs a command that ends in the flag for a page. It returns the page, and what was printed, on one line.
func pageOf(t *testing.T, args ...string) (path, printed string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "page.html")
	return path, oneLine(testkit.RunHotbee(t, append(args, path)...).Stdout)
}

// reported returns the rows that report prints, with single spaces.
func reported(t *testing.T, recording, keys string, flags ...string) (rows []string) {
	t.Helper()
	args := []string{"report", "--stdio", "--no-children", "-g", "none", "-i", recording, "--sort", keys}
	for line := range strings.Lines(testkit.RunHotbee(t, append(args, flags...)...).Stdout) {
		if row := oneLine(line); row != "" && strings.HasSuffix(strings.Fields(row)[0], "%") {
			rows = append(rows, row)
		}
	}
	return rows
}

// shareOf returns the share in the row that ends in some values.
func shareOf(t *testing.T, rows []string, values string) string {
	t.Helper()
	at := slices.IndexFunc(rows, func(row string) bool { return strings.HasSuffix(row, " "+values) })
	if at < 0 {
		t.Fatalf("report has no row for %q: %q", values, rows)
	}
	return strings.Fields(rows[at])[0]
}

// expectPrinted fails unless a command printed the text of each element, and there is one.
func (p *page) expectPrinted(selector, printed string) {
	p.Helper()
	texts := p.texts(selector)
	if len(texts) == 0 {
		p.Errorf("the page has no %s", selector)
	}
	for _, text := range texts {
		if !strings.Contains(printed, oneLine(text)) {
			p.Errorf("%s says %q, and the command printed %q", selector, text, printed)
		}
	}
}

// twoPrograms has 100 samples. early has 30 on its line 1 and 10 in a helper that line 2 calls, all in the
// first half of the time. The hostile program has 20 in the second half, and the other 40 are a recursive main's.
func twoPrograms(firstLine string, extra int) *story.Story {
	s := story.New()
	lines := []string{firstLine, "update(); " + hostile, "return;"}
	early := &story.Program{ID: 1, Name: "early", Addr: story.JITStart, Lines: lines}
	late := &story.Program{ID: 2, Name: hostile, Addr: story.JITStart + 0x100, Lines: []string{"late();"}}
	s.Exec(7, 1, "<b>agent")
	s.Map(7, 1, 0x1000, "/bin/agent", "main")
	s.Load(early, 7, 2)
	s.Load(late, 7, 1500)
	s.Add(&perfdata.Lost{Count: 3})
	for i := range uint64(10) {
		for range 3 + extra {
			s.Sample(7, 1000+40*i, early.Line(1), 0x1010)
		}
		s.Sample(7, 1001+40*i, s.Kernel("update"), early.Line(3), 0x1010)
		for range 2 {
			s.Sample(7, 1640+40*i, late.Line(1), 0x1010)
			s.Sample(7, 1640+40*i, 0x1010, 0x1020)
			s.Sample(7, 1640+40*i, s.Kernel("update"), 0x1010)
		}
	}
	return s
}

// function has a line for each text, numbered from a line of a file.
func function(name, file string, first int, texts ...string) bpftest.Func {
	f := bpftest.Func{Name: name}
	for i, text := range texts {
		f.Lines = append(f.Lines, bpftest.Line{File: file, Number: first + i, Text: text, Native: "\x90\x90\x90\x90"})
	}
	return f
}

// repeat adds samples of one stack, a microsecond apart.
func repeat(s *story.Story, pid int32, samples int, stack ...uint64) {
	for i := range uint64(samples) {
		s.Sample(pid, 1000+1000*i, stack...)
	}
}

// sharedSubprogram has two programs that call checksum. ingress spends 30 samples in its first line, and
// egress 10 in its second.
func sharedSubprogram() *story.Story {
	s := story.New()
	s.Exec(7, 1, "agent")
	for i, name := range []string{"ingress", "egress"} {
		code := &story.Code{ID: uint32(i + 1), Addr: story.JITStart + 0x1000*uint64(i), Funcs: []bpftest.Func{
			function(name, name+".c", 1+i, "checksum();"),
			function("checksum", "sum.h", 1, "add();", "fold();"),
		}}
		s.LoadCode(code, 7, 2)
		repeat(s, 7, 30-20*i, code.At([]string{"add();", "fold();"}[i]), code.At("checksum();")+2)
		repeat(s, 7, 1, code.At("checksum();"))
	}
	return s
}

// manyPrograms has one program with 150 samples, and 600 with one each.
func manyPrograms() *story.Story {
	s := story.New()
	s.Exec(7, 1, "agent")
	for i := range uint32(601) {
		name := fmt.Sprintf("small%03d", i)
		program := &story.Program{ID: i + 1, Name: name, Addr: story.JITStart + 0x100*uint64(i), Lines: []string{name}}
		s.Load(program, 7, 2)
		repeat(s, 7, 1, program.Line(1))
		if i == 0 {
			repeat(s, 7, 149, program.Line(1))
		}
	}
	return s
}

const template = "storage::ConcurrentTable<std::basic_string<char, std::char_traits<char>, std::allocator<char> >, " +
	"std::vector<storage::Record, std::allocator<storage::Record> >, storage::Hasher>::"

var methods = []string{"insert", "find", "erase"}

// withoutBPF has three threads, each in a method of one template. All call memcpy, whose code is not at hand.
func withoutBPF() *story.Story {
	s := story.New()
	for i, method := range methods {
		pid := int32(10 + i)
		s.Exec(pid, 1, "worker")
		s.Map(pid, 1, 0x1000, "/nowhere/"+method+".so", template+method)
		s.Map(pid, 1, 0x2000, "/nowhere/libc.so", "memcpy")
		repeat(s, pid, 40-10*i, 0x1010)
		repeat(s, pid, 5-i, 0x2010, 0x1010)
	}
	return s
}

// versions has two programs. In the later version, an unchanged line of filter gains cost,
// its function legacy is gone, and router costs a third.
func versions(t *testing.T) (before, after string) {
	record := func(isLater bool) string {
		s := story.New()
		s.Exec(7, 1, "agent")
		filter := &story.Code{ID: 1, Addr: story.JITStart, Funcs: []bpftest.Func{
			function("filter", "filter.c", 1, "\tint length = parse_headers(packet, end, &flow);", "\tcount(length);"),
		}}
		if !isLater {
			filter.Funcs = append(filter.Funcs, function("legacy", "filter.c", 10, "\tscan();"))
		}
		router := &story.Program{ID: 2, Name: "router", Addr: story.JITStart + 0x1000, Lines: []string{"route();"}}
		spread := func(samples uint64, stack ...uint64) {
			for i := range samples {
				s.Sample(7, 1000+1_200_000*i/samples, stack...)
			}
		}
		s.LoadCode(filter, 7, 2)
		s.Load(router, 7, 2)
		spread(400, filter.Addr)
		if isLater {
			spread(600, filter.At("\tcount(length);"))
			spread(100, router.Line(1))
		} else {
			spread(200, filter.At("\tscan();"), filter.Addr+2)
			spread(300, router.Line(1))
		}
		return save(t, s)
	}
	return record(false), record(true)
}

func benchmark() *story.Story {
	runs := func(first, wall uint64) []annex.CommandRun {
		return []annex.CommandRun{
			{Start: first, End: first + 1, Wall: wall, User: 500},
			{Start: first + 10, End: first + 11, Wall: wall, User: 500},
		}
	}
	s := story.New()
	s.Annex(&annex.Bench{Commands: []annex.Command{
		{Name: "a", Line: hostile, Runs: runs(1, 1000)},
		{Name: "b", Line: "b", Runs: runs(3, 3000)},
	}})
	return s
}

func sixEvents(t *testing.T) string {
	return filepath.Join(testkit.Corpus(t), "google+perf_data_converter", "perf.data.i686-3.4")
}

func waits(t *testing.T) string {
	testkit.NeedRoot(t)
	recording := filepath.Join(t.TempDir(), "perf.data")
	testkit.RunHotbee(t, "record", "--off-cpu", "-e", "cpu-clock", "-o", recording, "--", "sleep", "0.3")
	return recording
}

// gateway is the example of a real program.
type gateway struct {
	// first is its source. second forgets a checksum, and has a line that never runs.
	first, second string
	input         []string
}

func newGateway(t *testing.T) gateway {
	testkit.NeedRoot(t)
	testkit.NeedTool(t, "clang")
	example := filepath.Join("..", "..", "..", "..", "examples", "gateway")
	source := testkit.ReadFile(t, filepath.Join(example, "gateway.bpf.c"))
	folder := t.TempDir()
	write := func(version string, text []byte) string {
		path := filepath.Join(folder, version, "p.c")
		if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const checksum = "ip->check = replace(ip->check, ip->daddr, backend);"
	const event = "\tstruct new_flow event"
	const unreached = "\tif (!key->client)\n\t\tflow.backend = bpf_get_prandom_u32();\n"
	edited := []byte(strings.NewReplacer(checksum, "", event, unreached+event).Replace(string(source)))
	input := []string{"--maps", filepath.Join(example, "maps.json"), "--pcap", filepath.Join(example, "traffic.pcap.gz")}
	return gateway{write("v1", source), write("v2", edited), input}
}

func (g gateway) run(t *testing.T, args ...string) (path, printed string) {
	t.Helper()
	return pageOf(t, slices.Concat([]string{"run"}, g.input, args, []string{"--html"})...)
}

func verifyTwoFiles(t *testing.T) (path, printed string) {
	t.Helper()
	return pageOf(t, "verify", newGateway(t).first, "testdata/writes.bpf.c", "--all", "--html")
}

func rejection(t *testing.T) (path, printed string) {
	t.Helper()
	testkit.NeedRoot(t)
	path = filepath.Join(t.TempDir(), "page.html")
	object := testkit.CompileBPF(t, "testdata/writes.bpf.c", "-DUNCHECKED")
	return path, oneLine(testkit.Run(t, testkit.Command(t, "verify", object, "--html", path)).Stdout)
}
