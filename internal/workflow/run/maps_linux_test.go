package run

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/profile"
	"hotbee/internal/testkit"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/workflow/inspect"
)

const typedState = `[
	{"name": "routes", "entries": [{"key": "10.0.0.0/8", "value": 2}]},
	{"name": "ring", "entries": [{"key": "990..999", "value": "1..7"}]},
	{"name": "fallback", "entries": [{"key": 1, "value": 4}]},
	{"name": "outer", "entries": [{"key": "*", "value": {"max_entries": 5000, "entries": [{"key": 1, "value": 5}]}}]},
	{"name": "next", "entries": [{"key": 0, "value": "second_stage_of_state"}]}]`

func stateFrom(files ...string) Options { return Options{Programs: []string{"state"}, MapFiles: files} }

func TestMapsOfMapsTakeDeclaredAndNewMaps(t *testing.T) {
	typed := writeFile(t, "typed.json", typedState)
	wantOnly(t, mustRun(t, "state.bpf.c", stateFrom(typed)), "return 102345")
	named := writeFile(t, "named.json", `{"name": "outer", "entries": [{"key": 1, "value": "fallback"}]}`)
	wantOnly(t, mustRun(t, "state.bpf.c", stateFrom(typed, named)), "return 102344")
}

func TestWhatIsNotFilledIsTold(t *testing.T) {
	for dump, want := range map[string]string{
		`{"name": "outer", "entries": [{"key": 1, "value": "ring"}]}`:       "differs from the declared inner map",
		`{"name": "outer", "entries": [{"key": 1, "value": 77}]}`:           "IDs of inner maps that are not there",
		`{"name": "fallback", "entries": [{"key": "0..1000", "value": 1}]}`: "its 1001 keys are beyond",
		`[{"key": 1, "value": 1}]`:                                          "give it as --maps MAP=",

		`{"name": "ring", "max_entries": 2000, "entries": [{"key": 1999, "value": 1}]}`: "gets the 2000 max_entries",

		`{"name": "fallback", "entries": [{"key": "1..1000", "value": 1}, {"key": 0, "value": 1}]}`: "1001 entries did not",
	} {
		_, messages, err := try(t, "state.bpf.c", stateFrom(writeFile(t, "dump.json", dump)))
		if got := fmt.Sprint(messages, err); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// loadState stands in for a program at work, and returns its ID.
func loadState(t *testing.T) uint32 {
	t.Helper()
	testkit.NeedRoot(t)
	options := stateFrom(writeFile(t, "typed.json", typedState))
	options.Files = []string{testkit.CompileBPF(t, "testdata/state.bpf.c")}
	options.Globals = []string{"setting=1"}
	options.Notify = func(profile.Notice) {}
	in, err := readInput(&options)
	if err != nil {
		t.Fatal(err)
	}
	versions, _, err := build(&options)
	if err != nil {
		t.Fatal(err)
	}
	live := &subject{Version: versions[0]}
	t.Cleanup(live.close)
	if err := live.load(in, options.Notify); err != nil {
		t.Fatal(err)
	}
	return live.loaded.ID
}

func dumpState(t *testing.T, program string) string {
	t.Helper()
	var out bytes.Buffer
	dump := jsonview.NewMapDump(&out)
	err := inspect.DumpProgram(program, false, func(contents *inventory.Contents) error {
		contents.SkipZero()
		return dump.Add(contents)
	}, func(notice profile.Notice) { t.Error(notice) })
	if err := errors.Join(err, dump.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLiveStateIsCopiedAndLeftAlone(t *testing.T) {
	program := fmt.Sprint(loadState(t))
	before := dumpState(t, program)
	if entries := strings.Count(before, `"key":`); entries > 30 {
		t.Errorf("the dump has %d entries, so it kept the zeros", entries)
	}
	options := stateFrom()
	options.MapsFrom = program
	wantOnly(t, mustRun(t, "state.bpf.c", options), "return 112345")
	if after := dumpState(t, program); after != before {
		t.Errorf("the original changed from\n%s\nto\n%s", before, after)
	}
	wantOnly(t, mustRun(t, "state.bpf.c", stateFrom(writeFile(t, "saved.json", before))), "return 112345")
}

func TestBpftoolsDumpsAreRead(t *testing.T) {
	testkit.NeedTool(t, "bpftool")
	programs, err := inspect.Programs(fmt.Sprint(loadState(t)), true)
	if err != nil {
		t.Fatal(err)
	}
	for _, format := range [][]string{{"-j"}, nil} {
		var files []string
		for _, m := range programs.List[0].Maps {
			if m.Name == "outer" || m.Name == "next" {
				continue
			}
			dump, err := exec.Command("bpftool", append(format, "map", "dump", "id", fmt.Sprint(m.ID))...).Output()
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, m.Name+"="+writeFile(t, "dump.json", string(dump)))
		}
		wantOnly(t, mustRun(t, "state.bpf.c", stateFrom(files...)), "return 12340")
	}
}
