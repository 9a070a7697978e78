package annotate

import (
	"slices"

	"hotbee/internal/profile"
)

// addInlinedCalls lists each inlined function under the line that called it, since a hot line in a header says little alone.
func (l *listing) addInlinedCalls() {
	for _, block := range l.Blocks {
		for _, inlined := range block.Inlined {
			if inlined.Caller.Line == 0 {
				continue
			}
			if caller := l.line(inlined.Caller); block.Total.Count > 0 {
				call := caller.call(Call{Name: inlined.Name, Kind: l.kind(), Expanded: true})
				call.Weight = call.Plus(block.Total)
			}
		}
	}
}

func (l *listing) kind() profile.Kind {
	if l.Program != nil {
		return profile.KindBPF
	}
	return profile.KindUser
}

// call returns the line's entry for a callee, which it adds if need be.
func (line *Line) call(callee Call) *Call {
	i := slices.IndexFunc(line.Calls, func(c Call) bool {
		c.Weight, c.Deferred = profile.Weight{}, profile.Weight{}
		return c == callee
	})
	if i < 0 {
		i, line.Calls = len(line.Calls), append(line.Calls, callee)
	}
	return &line.Calls[i]
}

// maxGap bounds the lines that are shown between two with code. More is rarely all of one function.
const maxGap = 40

// fillGaps adds the lines without code that lie within one function of the source, inlined or not.
func (l *listing) fillGaps(source func(file string) []string) {
	type scope struct{ function, file string }
	numbers := map[scope][]int{}
	for _, block := range l.Blocks {
		file, number := block.Line.File, block.Line.Number
		for _, inlined := range block.Inlined {
			within := scope{inlined.Name, file}
			numbers[within] = append(numbers[within], number)
			file, number = inlined.Caller.File, inlined.Caller.Line
		}
		numbers[scope{"", file}] = append(numbers[scope{"", file}], number)
	}
	for within, known := range numbers {
		text := source(within.file)
		slices.Sort(known)
		for i, end := range known[1:] {
			for number := known[i] + 1; known[i] > 0 && end-known[i] <= maxGap && number < min(end, len(text)+1); number++ {
				l.line(profile.SourceLine{File: within.file, Line: number, Text: text[number-1]})
			}
		}
	}
}
