package cost_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
)

const (
	// agent is the process that was recorded, and inMain an address in its only function.
	agent  = 7
	inMain = 0x1010
	// nop is the native code of a line. It is as long as a call.
	nop = "\x0f\x1f\x44\x00\x00"
)

// The lines of newFilter's program. hash and mix are inlined: mix into hash, and into parse.
const (
	callsParse  = "parse(ctx);"
	mixes       = "x ^= x >> 16;"
	endsHash    = "return x;"
	updates     = "update(&flows);"
	loops       = "loop(step);"
	unlocks     = "unlock(&lock);"
	parses      = "len = ctx->len;"
	mixesAgain  = "\t" + mixes
	steps       = "sum += i;"
	neverCalled = "return 0;"
)

func line(file string, number int, text string) bpftest.Line {
	return bpftest.Line{File: file, Number: number, Text: text, Native: nop}
}

func addressOf(id uint32) uint64 { return story.JITStart + uint64(id)<<16 }

func newFilter(id uint32) *story.Code {
	hash := annex.InlinedCall{Name: "hash", File: "prog.c", Line: 11}
	return &story.Code{
		ID: id, Addr: addressOf(id),
		Funcs: []bpftest.Func{
			{Name: "filter", Lines: []bpftest.Line{
				line("prog.c", 10, callsParse),
				line("hash.h", 3, mixes),
				line("hash.h", 13, endsHash),
				line("prog.c", 12, updates),
				line("prog.c", 13, loops),
				line("prog.c", 14, unlocks),
			}},
			{Name: "parse", Lines: []bpftest.Line{line("prog.c", 30, parses), line("hash.h", 3, mixesAgain)}},
			{Name: "step", Lines: []bpftest.Line{line("prog.c", 40, steps)}},
			{Name: "spare", Lines: []bpftest.Line{line("prog.c", 50, neverCalled)}},
		},
		Inlined: map[string][]annex.InlinedCall{
			mixes:      {{Name: "mix", File: "hash.h", Line: 12}, hash},
			endsHash:   {hash},
			mixesAgain: {{Name: "mix", File: "prog.c", Line: 31}},
		},
	}
}

// oneLiner's only line is at its Addr.
func oneLiner(id uint32, name string) *story.Code {
	function := bpftest.Func{Name: name, Lines: []bpftest.Line{line(name+".c", 1, "work();")}}
	return &story.Code{ID: id, Addr: addressOf(id), Funcs: []bpftest.Func{function}}
}

// after is the return address of a call that a line makes.
func after(code *story.Code, text string) uint64 { return code.At(text) + uint64(len(nop)) }

// scene is a recording of agent.
type scene struct {
	*story.Story
	// now is the time of the next samples.
	now uint64
}

func newScene(codes ...*story.Code) *scene {
	s := &scene{Story: story.New(), now: 10}
	s.Exec(agent, 1, "agent")
	s.Map(agent, 1, 0x1000, "/bin/agent", "main")
	for _, code := range codes {
		s.LoadCode(code, agent, 2)
	}
	return s
}

// sample adds samples of a stack, innermost first, which main called.
func (s *scene) sample(count int, stack ...uint64) {
	for range count {
		s.Sample(agent, s.now, append(stack, inMain)...)
	}
}

func (s *scene) profile(t testing.TB) *profile.Profile { return s.query(t, replay.Query{}) }

func (s *scene) query(t testing.TB, query replay.Query) *profile.Profile {
	t.Helper()
	query.Stacks = true
	query.Threads = true
	return s.Profile(t, query)
}

// samples is the weight of so many of a story's samples.
func samples(count uint64) profile.Weight {
	return profile.Weight{Count: count, Period: count * story.Period}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
