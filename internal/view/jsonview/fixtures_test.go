package jsonview_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
)

// document is JSON as it was printed, so that null, 0 and an absent field stay three things.
type document struct {
	t    *testing.T
	text json.RawMessage
}

func printed(t *testing.T, write func(io.Writer) error) document {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return document{t, out.Bytes()}
}

func decode[T any](d document) (value T) {
	d.t.Helper()
	if err := json.Unmarshal(d.text, &value); err != nil {
		d.t.Fatalf("%v in %s", err, d.text)
	}
	return value
}

// at follows a path such as programs.0.name.
func (d document) at(path string) document {
	d.t.Helper()
	for step := range strings.SplitSeq(path, ".") {
		var next json.RawMessage
		if index, err := strconv.Atoi(step); err != nil {
			next = decode[map[string]json.RawMessage](d)[step]
		} else if list := decode[[]json.RawMessage](d); index < len(list) {
			next = list[index]
		}
		if next == nil {
			d.t.Fatalf("%s: there is no %s in %s", path, step, d.text)
		}
		d.text = next
	}
	return d
}

// expect takes the JSON that each path must have, without spaces.
func (d document) expect(values map[string]string) {
	d.t.Helper()
	for path, want := range values {
		var got bytes.Buffer
		if err := json.Compact(&got, d.at(path).text); err != nil || got.String() != want {
			d.t.Errorf("%s is %s, want %s", path, &got, want)
		}
	}
}

func (d document) expectKeys(names string) {
	d.t.Helper()
	got := slices.Sorted(maps.Keys(decode[map[string]json.RawMessage](d)))
	if want := slices.Sorted(strings.FieldsSeq(names)); !slices.Equal(got, want) {
		d.t.Errorf("the keys are %q, want %q", got, want)
	}
}

// newStory has ten samples. filter has 8: 1 in code without a line, 3 in hash, which is inlined, and 4 in a helper.
// One is in the hook, and one in other code.
func newStory() *story.Story {
	const nop = "\x0f\x1f\x44\x00\x00"
	filter := &story.Code{
		ID: 1, Addr: story.JITStart,
		Funcs: []bpftest.Func{{Name: "filter", Lines: []bpftest.Line{
			{File: "prog.c", Number: 10, Text: "update();", Native: nop},
			{File: "prog.c", Number: 3, Text: "x <<= 1;", Native: nop},
			{File: "prog.c", Native: nop},
		}}},
		Inlined: map[string][]annex.InlinedCall{"x <<= 1;": {{Name: "hash", File: "prog.c", Line: 11}}},
	}
	s := story.New()
	s.Exec(7, 1, "agent")
	s.Map(7, 1, 0x1000, "/bin/agent", "main")
	s.LoadCode(filter, 7, 2)
	hook := s.Kernel("bpf_trace_run2")
	sample(s, 1, filter.At(""), hook)
	sample(s, 3, filter.At("x <<= 1;"), hook)
	sample(s, 4, s.Kernel("htab_map_update_elem"), filter.At("update();")+5, hook)
	sample(s, 1, hook)
	sample(s, 1, s.Kernel("memcpy"))
	return s
}

func sample(s *story.Story, count int, stack ...uint64) {
	for range count {
		s.Sample(7, 10, stack...)
	}
}

func count(s *story.Story, programs ...annex.ProgramRuns) {
	s.Annex(&annex.RunStats{Start: 1, End: 100_001, Programs: programs})
}

// unsampled is a program of one line, for a story's second place.
func unsampled(name string) *story.Program {
	return &story.Program{ID: 2, Name: name, Addr: story.JITStart + 0x1000, Lines: []string{"work();"}}
}

func profileOf(t *testing.T, s *story.Story) *profile.Profile {
	t.Helper()
	return s.Profile(t, replay.Query{Stacks: true, Threads: true, Buckets: runcost.Buckets})
}
