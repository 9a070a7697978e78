package run

import (
	"context"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/pcap"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit"
	"hotbee/internal/view/sentence"
)

func summarize(t *testing.T, recording *replay.Recording) []*runcost.TestRun {
	t.Helper()
	defer recording.Close()
	p, err := recording.Profile(replay.Query{Stacks: true, Buckets: runcost.Buckets})
	if err != nil {
		t.Fatal(err)
	}
	var results []*runcost.TestRun
	for _, version := range runcost.VersionsOf("test", p) {
		result, err := runcost.Summarize(version)
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, result)
	}
	return results
}

func try(t *testing.T, source string, options Options) (result *runcost.TestRun, messages string, err error) {
	t.Helper()
	testkit.NeedRoot(t)
	options.Files = []string{testkit.CompileBPF(t, "testdata/"+source)}
	if source == "firewall.bpf.c" {
		testkit.Copy(t, "testdata/firewall.h", filepath.Join(filepath.Dir(options.Files[0]), "firewall.h"))
	}
	options.Progress = func(message string) { messages += message + "\n" }
	options.Notify = func(notice profile.Notice) { options.Progress(sentence.Of(notice)) }
	if options.Duration == 0 {
		options.Duration = 40 * time.Millisecond
	}
	recording, err := Run(t.Context(), options)
	if err != nil {
		return nil, messages, err
	}
	return summarize(t, recording)[0], messages, nil
}

func mustRun(t *testing.T, source string, options Options) *runcost.TestRun {
	t.Helper()
	result, _, err := try(t, source, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantOnly(t *testing.T, result *runcost.TestRun, verdict string) {
	t.Helper()
	if len(result.Verdicts) != 1 || result.Verdicts[0].Name != verdict || result.Verdicts[0].Runs < 2 {
		t.Errorf("%s returned %+v, want only %s", result.Program.Name, result.Verdicts, verdict)
	}
}

func writeFile(t *testing.T, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func writeCapture(t *testing.T, frames ...[]byte) string {
	t.Helper()
	data, _ := binary.Append(nil, binary.LittleEndian, []uint32{0xa1b2c3d4, 4<<16 | 2, 0, 0, 65535, 1})
	for _, frame := range frames {
		data, _ = binary.Append(data, binary.LittleEndian, []uint32{0, 0, uint32(len(frame)), uint32(len(frame))})
		data = append(data, frame...)
	}
	return writeFile(t, "input.pcap", string(data))
}

// sized has packets whose first byte is their length.
func sized(t *testing.T, sizes ...int) string {
	t.Helper()
	var frames [][]byte
	for _, size := range sizes {
		frames = append(frames, append([]byte{byte(size)}, make([]byte, size-1)...))
	}
	return writeCapture(t, frames...)
}

func TestGuestEveryKindGetsItsInput(t *testing.T) {
	frame := pcap.SampleFrame()
	tagged := writeCapture(t, slices.Concat(frame[:12], []byte{0x81, 0, 0, 5}, frame[12:]))
	for _, c := range []struct {
		program, verdict string
		options          Options
	}{
		{"classify", "TC_ACT_SHOT", Options{Captures: []string{tagged}}},
		{"marked", "TC_ACT_SHOT", Options{Context: []string{"mark=7,cb[1]=9"}}},
		{"ours", "TC_ACT_SHOT", Options{}},
		{"filter", "accept", Options{Captures: []string{tagged}}},
		{"admit", "allow", Options{}},
		{"tunnel", "BPF_DROP", Options{Data: writeFile(t, "packet", string(frame))}},
		{"dissect", "BPF_DROP", Options{}},
		{"steer", "SK_PASS", Options{Captures: []string{tagged}}},
		{"traced", "return 42", Options{Context: []string{"args[1]=42"}}},
		{"command", "return 1", Options{}},
		{"legacy", "XDP_TX", Options{}},
	} {
		if testkit.InGuest() && c.program != "classify" {
			continue // guests are slow
		}
		t.Run(c.program, func(t *testing.T) {
			c.options.Programs = []string{c.program}
			wantOnly(t, mustRun(t, "kinds.bpf.c", c.options), c.verdict)
		})
	}
}

func TestGuestLoopRestoresThePacket(t *testing.T) {
	testkit.NeedKernel(t, "5.18", "bpf_xdp_store_bytes")
	capture := sized(t, 60, 255, 61, 128, 99)
	wantSentInLoop(t, "reshape", capture)
}

func TestRewritersAreNeverRepeated(t *testing.T) {
	for _, program := range []string{"scribble", "remark"} {
		options := Options{Programs: []string{program}, Captures: []string{sized(t, 60)}}
		wantOnly(t, mustRun(t, "rewrite.bpf.c", options), "TC_ACT_REDIRECT")
	}
	if result := mustRun(t, "kinds.bpf.c", Options{Programs: []string{"classify"}}); !result.TestRun.BackToBack {
		t.Error("a program that only reads its one packet was not repeated")
	}
}

func TestPacketsTakeTurnsThroughMapsAndTailCalls(t *testing.T) {
	result := mustRun(t, "firewall.bpf.c", Options{
		Captures: []string{sized(t, 60, 61, 62, 63)},
		MapFiles: []string{"testdata/rules.json"},
		Duration: 300 * time.Millisecond,
	})
	if len(result.Verdicts) != 2 {
		t.Fatalf("verdicts: %+v", result.Verdicts)
	}
	passed := result.Verdicts[0]
	dropped := result.Verdicts[1]
	isQuarter := math.Abs(dropped.Percent-25) <= 0.1
	if passed.Name != "XDP_PASS" || dropped.Name != "XDP_DROP" || !isQuarter || passed.Time < 2*dropped.Time {
		t.Errorf("verdicts: %+v, want a quarter dropped, and more cheaply", result.Verdicts)
	}
	costliest := result.Program.Breakdown.Compiled.Functions[0]
	if result.Program.Name != "firewall" || costliest.Name != "inspection" {
		t.Errorf("%s spends most in %s, want its tail call", result.Program.Name, costliest.Name)
	}
	if _, err := os.Stat("/sys/fs/bpf/hotbee_test_rules"); err == nil {
		t.Error("the map was pinned")
	}
}

func TestHotLinesKnowWhereTheyWereInlined(t *testing.T) {
	result := mustRun(t, "firewall.bpf.c", Options{Duration: 300 * time.Millisecond})
	hottest := result.Program.Breakdown.Written.HotLines()[0]
	if want := testkit.LineOf(t, "testdata/firewall.h", "/* hot */"); hottest.Source.Line != want {
		t.Fatalf("the hottest line is %v, want firewall.h:%d", hottest.Source, want)
	}
	// The verifier has removed the other inlined copy, which 'thorough' guards.
	calls := hottest.Inlined
	if len(calls) != 2 || calls[0].Name != "churn" || !strings.Contains(calls[0].Caller.Text, "/* middle */") ||
		calls[1].Name != "inspect" || calls[1].Caller.Line != testkit.LineOf(t, "testdata/firewall.bpf.c", "/* outer */") {
		t.Errorf("it is inlined through %+v", calls)
	}
	lines := result.Program.Loads[1].Source.Lines(hottest.Source.File)
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "only the source file has") }) {
		t.Errorf("the recording has these lines of the header: %q", lines)
	}
}

func TestGlobalsComeFromMapsAndThenFromSet(t *testing.T) {
	dump := writeFile(t, "data.json", `[{"name": "firewall.data", "entries": [{"key": 0, "value": {"fallback": 3}}]}]`)
	wantOnly(t, mustRun(t, "firewall.bpf.c", Options{MapFiles: []string{dump}}), "XDP_TX")
	both := Options{MapFiles: []string{dump}, Globals: []string{"fallback=1"}}
	wantOnly(t, mustRun(t, "firewall.bpf.c", both), "XDP_DROP")
}

func TestClonesStayOffTheHostsNetwork(t *testing.T) {
	result, messages, err := try(t, "kinds.bpf.c", Options{Programs: []string{"mirror"}})
	if err != nil || !strings.Contains(messages, "empty network namespace") {
		t.Fatalf("error %v, messages %q", err, messages)
	}
	wantOnly(t, result, "TC_ACT_SHOT") // the loopback interface is down there
}

func TestFailuresNameTheirCause(t *testing.T) {
	maps := func(entries string) Options {
		return Options{
			MapFiles: []string{writeFile(t, "maps.json", `[{"name": "hotbee_test_rules", "entries": [`+entries+`]}]`)},
		}
	}
	const rule = `"value": {"verdict": 1, "enabled": 1}}`
	const threeRules = `{"key": 1, ` + rule + `, {"key": 2, ` + rule + `, {"key": 3, ` + rule
	withContext := func(program, contents string) Options {
		return Options{Programs: []string{program}, Context: []string{writeFile(t, "ctx", contents)}}
	}
	otherMaps := writeFile(t, "other.json", `[{"name": "stagez", "entries": []}]`)
	for _, c := range []struct {
		source  string
		options Options
		want    string
	}{
		{"kinds.bpf.c", Options{}, "steer     sk_lookup"},
		{"kinds.bpf.c", Options{Programs: []string{"probe"}}, "sudo hotbee run FILE -- COMMAND"},
		{"kinds.bpf.c", Options{Programs: []string{"clasify"}}, `"classify"`},
		{"kinds.bpf.c", Options{Programs: []string{"traced"}, Captures: []string{sized(t, 60)}}, "take no packets"},
		{"kinds.bpf.c", Options{Programs: []string{"admit"}, Captures: []string{sized(t, 60)}}, "see only IP packets"},
		{"kinds.bpf.c", Options{Programs: []string{"marked"}, Context: []string{"len=3"}}, `cannot set "len"`},
		{"kinds.bpf.c", withContext("marked", "\x01\x00\x00\x00"), "refuses the context"},
		{"kinds.bpf.c", withContext("command", "1234"), "shorter than what the program reads"},
		{"firewall.bpf.c", Options{Data: sized(t, 60)}, "use --pcap"},
		{"firewall.bpf.c", maps(`{"key": 1, "value": {"verdict": 1, "enabled": 256}}`), "enabled"},
		{"firewall.bpf.c", maps(threeRules), "entry 3: it is beyond the map's max_entries of 2"},
		{"firewall.bpf.c", Options{MapFiles: []string{otherMaps}}, `no map "stagez"`},
	} {
		if _, _, err := try(t, c.source, c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestWatchComparesWithTheLastVersionThatWorked(t *testing.T) {
	testkit.NeedRoot(t)
	testkit.NeedTool(t, "clang")
	header := writeFile(t, "verdict.h", "#define VERDICT 1\n")
	source := filepath.Join(filepath.Dir(header), "watched.c")
	save := func(path, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save(source, "#include \"verdict.h\"\n__attribute__((section(\"xdp\"))) int watched(void *ctx) { return VERDICT; }\n")
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	edits := []string{"#define VERDICT mistake\n", "#define VERDICT (3)\n"}
	seen := []string{}
	options := Options{Files: []string{source}, Duration: 40 * time.Millisecond, Progress: func(string) {}}
	options.Notify = func(profile.Notice) {}
	err := Watch(ctx, options, func(recording *replay.Recording, err error) error {
		if err != nil {
			seen = append(seen, "error")
		} else {
			for _, result := range summarize(t, recording) {
				seen = append(seen, result.Verdicts[0].Name)
			}
		}
		if len(edits) == 0 {
			stop()
			return nil
		}
		save(header, edits[0])
		edits = edits[1:]
		return nil
	})
	if want := []string{"XDP_DROP", "error", "XDP_DROP", "XDP_TX"}; err != nil || !slices.Equal(seen, want) {
		t.Errorf("saw %v and the error %v, want %v", seen, err, want)
	}
}
