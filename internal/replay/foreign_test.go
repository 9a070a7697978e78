package replay_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/testkit"
)

// foreignFile lays a recording out by hand in either byte order, sharing no code with the reader or the writer.
func foreignFile(order binary.AppendByteOrder) []byte {
	u64 := func(values ...uint64) (b []byte) {
		for _, value := range values {
			b = order.AppendUint64(b, value)
		}
		return b
	}
	u32 := func(a, b uint32) []byte { return order.AppendUint32(order.AppendUint32(nil, a), b) }
	record := func(kind uint32, fields ...[]byte) []byte {
		const user = 2
		body := slices.Concat(fields...)
		header := order.AppendUint32(nil, kind)
		header = order.AppendUint16(header, user)
		header = order.AppendUint16(header, uint16(8+len(body)))
		return append(header, body...)
	}
	// sample_id_all is bit 18, and precise_ip = 2 has bits 15 and 16, counted from the end at which C fills a bit field.
	flags := uint64(1<<18 | 2<<15)
	if order == binary.BigEndian {
		flags = 1<<(63-18) | 2<<(63-16)
	}
	const ipTidTimeChainPeriod = 0x127
	attr := slices.Concat(u32(0, 64), u64(1, 1000, ipTidTimeChainPeriod, 0, flags, 0, 0))
	origin := slices.Concat(u32(7, 8), u64(1))
	data := slices.Concat(
		record(3, u32(7, 8), []byte("worker\x00\x00"), origin),
		record(1, u32(7, 8), u64(0x1000, 0x1000, 0), []byte("/no/such/lib.so\x00"), origin),
		record(9, u64(0x1010), u32(7, 8), u64(2, 300, 3, 1<<64-512, 0x1010, 0x1020)),
		record(9, u64(0x1010), u32(7, 8), u64(3, 400, 0)),
	)
	const headerSize, entrySize, hostname = 104, 64 + 16, 1 << 3
	end := uint64(headerSize + entrySize + len(data))
	header := slices.Concat(
		u64(0x32454c4946524550, headerSize, entrySize),
		u64(headerSize, entrySize),                   // the attrs
		u64(headerSize+entrySize, uint64(len(data))), // the data
		u64(0, 0, hostname, 0, 0, 0),
	)
	features := slices.Concat(u64(end+16, 12), order.AppendUint32(nil, 8), []byte("faraway\x00"))
	return slices.Concat(header, attr, u64(0, 0), data, features)
}

func TestBothByteOrdersReadAlike(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		p := profileOf(t, open(t, foreignFile(order)), replay.Query{Stacks: true, Threads: true})
		event := p.Events[0]
		thread := p.Threads[0]
		leaf := p.Locations[0]
		if event.Name != "instructions:pp" || event.Samples != 2 || event.Period != 700 || p.Header.Hostname != "faraway" ||
			thread.Comm != "worker" || thread.Pid != 7 || thread.Tid != 8 ||
			leaf.Function.Object.Name != "lib.so" || leaf.Addr != 0x10 {
			t.Errorf("%v: got %+v, %+v, %+v on %q", order, event, thread, leaf.Function.Object, p.Header.Hostname)
		}
	}
}

func TestPerfAgreesThatTheBigEndianFileIsSound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(path, foreignFile(binary.BigEndian), 0o600); err != nil {
		t.Fatal(err)
	}
	script := exec.Command(testkit.NeedTool(t, "perf"), "script", "-i", path, "-F", "comm,tid,period")
	got := testkit.Succeed(t, script).Stdout
	if got := strings.Join(strings.Fields(got), " "); got != "worker 8 300 worker 8 400" {
		t.Errorf("perf reads %q", got)
	}
}

// perfCounts asks perf for the samples of each comm and shared object. It is empty if perf cannot read the file.
func perfCounts(t *testing.T, path string) map[string]uint64 {
	t.Helper()
	perf := testkit.NeedTool(t, "perf")
	// The widths keep perf from cutting names.
	report := exec.Command(perf, "report", "-f", "-i", path, "--stdio", "--no-children", "--no-group",
		"--no-branch-stack", "--no-itrace", "-g", "none", "-F", "sample,comm,dso", "-w", "12,32,200", "-t", "\t", "-q")
	out := testkit.Run(t, report).Stdout
	counts := map[string]uint64{}
	for line := range strings.Lines(out) {
		if cells := strings.Split(line, "\t"); len(cells) == 3 {
			count, _ := strconv.ParseUint(strings.TrimSpace(cells[0]), 10, 64)
			counts[strings.TrimSpace(cells[1])+" in "+strings.TrimSpace(cells[2])] += count
		}
	}
	return counts
}

func ourCounts(t *testing.T, path string) (map[string]uint64, *replay.Recording) {
	t.Helper()
	r, err := replay.Open(path, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	p, counts := profileOf(t, r, replay.Query{Stacks: true}), map[string]uint64{}
	for _, s := range p.Samples {
		counts[p.Threads[s.Thread].Comm+" in "+p.Locations[s.Stack[0]].Function.Object.Name] += s.Count
	}
	return counts, r
}

func TestCorpus(t *testing.T) {
	corpus := testkit.Corpus(t)
	files, compared := 0, 0
	for line := range strings.Lines(string(testkit.ReadFile(t, filepath.Join(corpus, "MANIFEST.tsv")))) {
		cells := strings.Split(line, "\t")
		want, err := strconv.ParseUint(cells[1], 10, 64)
		if err != nil {
			continue // the heading, or a raw trace
		}
		files++
		t.Run(cells[0], func(t *testing.T) {
			path := filepath.Join(corpus, cells[0])
			ours, r := ourCounts(t, path)
			if got := r.Counts[perfdata.RecordSample]; got != want || r.Losses().Incomplete {
				t.Errorf("%d samples, want %d; warnings %v", got, want, r.Warnings())
			}
			if perfs := perfCounts(t, path); len(perfs) > 0 {
				compared++
				expect(t, ours, perfs)
			}
		})
	}
	if compared < files*3/4 || files == 0 {
		t.Errorf("only %d of %d files were compared with perf", compared, files)
	}
}

func TestPerfsOtherContainers(t *testing.T) {
	testkit.NeedRoot(t)
	perf := testkit.NeedTool(t, "perf")
	const busy = `i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done`
	for name, flags := range map[string][]string{
		"folder": {"--threads"}, "compressed": {"-z"}, "compressed folder": {"--threads", "-z"},
		"group read": {"-e", "{cpu-clock,task-clock}:S", "--no-inherit"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "perf.data")
			record := []string{"record", "-N", "-g", "--no-bpf-event", "-o", path}
			workload := []string{"--", "sh", "-c", busy}
			testkit.Succeed(t, exec.Command(perf, slices.Concat(record, flags, workload)...))
			ours, r := ourCounts(t, path)
			if len(ours) == 0 || r.Losses().Incomplete {
				t.Errorf("%d rows, warnings %v", len(ours), r.Warnings())
			}
			expect(t, ours, perfCounts(t, path))
		})
	}
	t.Run("killed", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "perf.data")
		killer := busy + "; sleep 0.5; kill -9 $PPID"
		record := exec.Command(perf, "record", "-g", "-m", "4", "--no-bpf-event", "-o", path, "--", "sh", "-c", killer)
		testkit.Run(t, record)
		if ours, r := ourCounts(t, path); ours["sh in dash"]+ours["sh in bash"] == 0 || !warned(r.Warnings(), "unfinished") {
			t.Errorf("got %v, warnings %v", ours, r.Warnings())
		}
	})
}
