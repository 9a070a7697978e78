package report

import (
	"maps"
	"slices"

	"hotbee/internal/profile"
)

const (
	// fewestForHint keeps a handful of samples from speaking for a program.
	fewestForHint = 50
	// These shares of an event's samples earn a hint, in percent.
	unnamedShare   = 10
	framelessShare = 50
	// With this share in BPF programs, a recording is about those, and callers in user code matter little.
	programShare = 10
)

// unnamedHints go by the name of the process, or of a binary that it has samples in.
var unnamedHints = map[string]profile.NoticeKind{
	"java": profile.UnnamedJava, "libjvm.so": profile.UnnamedJava, "node": profile.UnnamedNode,
}

// Hints gives at most one change that would most improve the profile of a user program.
func Hints(p *profile.Profile, event profile.Event) []profile.Notice {
	if event.Samples < fewestForHint {
		return nil
	}
	t := hintTally{
		p: p, functions: p.FunctionsByLocation(),
		runtimes: map[int32]profile.NoticeKind{}, unnamed: map[int32]uint64{}, frameless: map[string]uint64{},
	}
	for i := range p.Samples {
		if event.Has(&p.Samples[i]) {
			t.add(&p.Samples[i])
		}
	}
	percent := func(count uint64) float64 { return 100 * float64(count) / float64(event.Samples) }
	byRuntime := map[profile.NoticeKind]uint64{}
	for pid, kind := range t.runtimes {
		byRuntime[kind] += t.unnamed[pid]
	}
	if kind, _ := largest(byRuntime); percent(byRuntime[kind]) >= unnamedShare {
		return []profile.Notice{{Kind: kind, Percent: percent(byRuntime[kind])}}
	}
	binary, all := largest(t.frameless)
	if event.ByFramePointers && percent(all) >= framelessShare && percent(t.inPrograms) < programShare {
		return []profile.Notice{{Kind: profile.NoFramePointers, Percent: percent(all), Names: []string{binary}}}
	}
	return nil
}

func largest[Key ~string](counts map[Key]uint64) (most Key, sum uint64) {
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		sum += counts[key]
		if counts[key] > counts[most] {
			most = key
		}
	}
	return most, sum
}

type hintTally struct {
	p         *profile.Profile
	functions []*profile.Function // by location
	// runtimes and unnamed are by process, and frameless by binary.
	runtimes   map[int32]profile.NoticeKind
	unnamed    map[int32]uint64
	frameless  map[string]uint64
	inPrograms uint64
}

func (t *hintTally) add(s *profile.Sample) {
	user, isInProgram := t.userFrames(s.Stack)
	if isInProgram {
		t.inPrograms += s.Count
	}
	if len(user) == 0 {
		return
	}
	leaf := t.functions[user[0]]
	thread := &t.p.Threads[s.Thread]
	name := leaf.Object.Name
	if leaf.Object.IsGenerated && leaf.IsUnnamed() {
		t.unnamed[thread.Pid] += s.Count
		name = thread.Comm
	}
	if kind, known := unnamedHints[name]; known {
		t.runtimes[thread.Pid] = kind
	}
	// Without a frame pointer, the kernel's walk ends at once or leads to what is no code.
	isCut := len(user) == 1 || t.functions[user[1]].Object.Kind != profile.KindUser
	if isCut && leaf.Object.Kind == profile.KindUser && !leaf.Object.IsGenerated {
		t.frameless[leaf.Object.Name] += s.Count
	}
}

// userFrames are none for a sample in BPF code.
func (t *hintTally) userFrames(stack []profile.LocationID) (frames []profile.LocationID, isInProgram bool) {
	for i, id := range stack {
		function := t.functions[id]
		if function.Load != nil {
			return nil, true
		}
		if function.Object.Kind != profile.KindKernel {
			return stack[i:], false
		}
	}
	return nil, false
}
