package annotate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// listing builds a Function: first its blocks in the order of the code, then their costs, then the order of the lines.
type listing struct {
	*Function
	lines map[lineKey]*Line
	// files ranks the source files by their first appearance in the code.
	files map[string]int
	// numbers has the lines that are known of each function of the source.
	numbers map[scope][]int
	// before has the InterruptsOff row that precedes a line.
	before map[*Line]*Line
}

type lineKey struct {
	file   string
	number int
}

type scope struct{ function, file string }

func newListing(f Function) *listing {
	f.Blocks = nil
	f.HasSource = false
	return &listing{
		Function: &f,
		lines:    map[lineKey]*Line{},
		files:    map[string]int{},
		numbers:  map[scope][]int{},
		before:   map[*Line]*Line{},
	}
}

func (l *listing) line(source profile.SourceLine) *Line {
	if source.Line == 0 {
		source = profile.SourceLine{}
	}
	key := lineKey{source.File, source.Line}
	if line := l.lines[key]; line != nil {
		line.Text = cmp.Or(line.Text, source.Text)
		return line
	}
	line := &Line{Kind: NoSource}
	if source.Line != 0 {
		line = &Line{Kind: Source, File: source.File, Number: source.Line, Text: source.Text}
		l.HasSource = true
		l.rankFile(source.File)
	}
	l.lines[key] = line
	return line
}

func (l *listing) rankFile(file string) {
	if _, isRanked := l.files[file]; !isRanked {
		l.files[file] = len(l.files)
	}
}

func (l *listing) addLine(frame profile.SourceFrame) *Line {
	within := scope{frame.Name, frame.Source.File}
	l.numbers[within] = append(l.numbers[within], frame.Source.Line)
	return l.line(frame.Source)
}

func (l *listing) addBlock(frame profile.SourceFrame, block *Block) {
	block.Line = l.addLine(frame)
	block.Line.Blocks = append(block.Line.Blocks, block)
	l.Blocks = append(l.Blocks, block)
}

func (l *listing) addCosts(function *cost.Function, asCompiled bool) {
	l.Cost = function.Sum
	l.Own = function.Own
	l.Series = function.TotalSeries
	l.OwnSeries = function.OwnSeries
	for _, from := range function.Lines {
		line := l.line(from.Source)
		line.Self = line.Self.Plus(from.Self)
		line.Total = line.Total.Plus(from.Total.Minus(from.UnderLock))
		line.Series = line.Series.Plus(from.TotalSeries.Minus(from.UnderLockSeries))
		line.Deferred = line.Deferred.Plus(from.Deferred)
		for _, call := range from.Calls {
			line.Calls = append(line.Calls, Call{
				Weight: call.Total, Callee: call.Callee, Series: call.TotalSeries,
				Apart: call.Expanded && asCompiled, Deferred: call.Deferred,
			})
		}
		if from.UnderLock.Count > 0 {
			l.before[line] = &Line{
				Cost: Cost{Total: from.UnderLock}, Series: from.UnderLockSeries, Deferred: from.UnderLock,
				Kind: InterruptsOff, File: line.File, Text: cost.UnderLockName(from.Unlock),
			}
		}
	}
}

// maxGap bounds the lines that are shown between two with code.
func (l *listing) maxGap() int {
	if l.Inlined {
		return 400 // the debug information says that both are in this function
	}
	return 40 // more may span another function, inlined without a record of it
}

// fillGaps adds the lines without code that lie within one function of the source, inlined or not.
func (l *listing) fillGaps(source func(file string) []string) {
	for within, known := range l.numbers {
		text := source(within.file)
		slices.Sort(known)
		for i, end := range known[1:] {
			start := known[i]
			if start == 0 || end-start > l.maxGap() {
				continue
			}
			for number := start + 1; number < min(end, len(text)+1); number++ {
				l.line(profile.SourceLine{File: within.file, Line: number, Text: text[number-1]})
			}
		}
	}
}

// finish takes the text of lines that have none from source, which returns nil for a file that is not at hand.
func (l *listing) finish(source func(file string) []string) *Function {
	l.fillGaps(source)
	rank := func(line *Line) int {
		if line.Kind == NoSource {
			return math.MaxInt
		}
		return l.files[line.File]
	}
	inSourceOrder := func(x, y *Line) int { return cmp.Or(rank(x)-rank(y), x.Number-y.Number) }
	for _, line := range slices.SortedFunc(maps.Values(l.lines), inSourceOrder) {
		if text := source(line.File); line.Text == "" && 0 < line.Number && line.Number <= len(text) {
			line.Text = text[line.Number-1]
		}
		if row := l.before[line]; row != nil {
			l.Lines = append(l.Lines, row)
		}
		l.Lines = append(l.Lines, line)
	}
	return l.Function
}
