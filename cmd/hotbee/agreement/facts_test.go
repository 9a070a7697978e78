package agreement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hotbee/internal/testkit/story"
)

// kind is a sort of number that a view may show.
type kind string

// All but the runs count samples.
const (
	inProgram   kind = "program"
	runsOf      kind = "runs"
	ownOf       kind = "own cost of function"
	totalOf     kind = "total of function"
	onLine      kind = "own cost of line"
	throughLine kind = "total of line"
	inUser      kind = "user function"
)

var (
	ofFunctions = []kind{inProgram, ownOf, totalOf}
	ofStacks    = append(slices.Clone(ofFunctions), inUser)
	ofLines     = append(slices.Clone(ofStacks), onLine, throughLine)
)

// facts has numbers by what they are of, as in "total of line: ingress in.c:21". None is 0.
type facts map[string]uint64

func (f facts) add(k kind, program, name string, count uint64) {
	if count > 0 {
		f[strings.TrimSpace(fmt.Sprintf("%s: %s %s", k, program, name))] += count
	}
}

func (f facts) only(kinds ...kind) facts {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(key string, _ uint64) bool {
		k, _, _ := strings.Cut(key, ":")
		return !slices.Contains(kinds, kind(k))
	})
	return kept
}

// within keeps what is about one program.
func (f facts) within(program string) facts {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(key string, _ uint64) bool { return !strings.Contains(key, ": "+program) })
	return kept
}

type frame struct{ name, place string }

// addStack takes frames outermost first.
func (f facts) addStack(stack []frame, count uint64) {
	program := programOf(stack)
	if program == "" {
		f.add(inUser, "", stack[len(stack)-1].name, count)
		return
	}
	inBPF := slices.DeleteFunc(slices.Clone(stack), func(each frame) bool { return !isBPF(each.name) })
	for _, each := range inBPF {
		f.add(totalOf, program, each.name, count)
		f.add(throughLine, program, each.place, count)
	}
	innermost := inBPF[len(inBPF)-1]
	f.add(inProgram, program, "", count)
	f.add(ownOf, program, innermost.name, count)
	f.add(onLine, program, innermost.place, count)
}

func samplesIn[N uint64 | int64 | float64](period N) uint64 {
	return uint64(float64(period)/story.Period + 0.5)
}

func place(file string, line int) string { return fmt.Sprintf("%s:%d", file, line) }
