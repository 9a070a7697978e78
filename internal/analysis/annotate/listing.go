package annotate

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

// listing builds a Function: first its blocks in the order of the code, then their samples, then the order of the lines.
type listing struct {
	*Function
	lines map[lineKey]*Line
	// files ranks the source files by their first appearance in the code.
	files map[string]int
	// before has the InterruptsOff row that precedes a line.
	before map[*Line]*Line
	binary Binary // of user code
}

type lineKey struct {
	file   string
	number int
}

func newListing(f *Function) *listing {
	return &listing{Function: f, lines: map[lineKey]*Line{}, files: map[string]int{}, before: map[*Line]*Line{}}
}

func (l *listing) line(source profile.SourceLine) *Line {
	if source.Line == 0 {
		source = profile.SourceLine{}
	}
	key := lineKey{source.File, source.Line}
	if line := l.lines[key]; line != nil {
		return line
	}
	line := &Line{Kind: NoSource}
	if source.Line != 0 {
		line, l.HasSource = &Line{Kind: Source, File: source.File, Number: source.Line, Text: source.Text}, true
		l.rankFile(source.File)
	}
	l.lines[key] = line
	return line
}

func (l *listing) rankFile(file string) {
	if _, ok := l.files[file]; !ok {
		l.files[file] = len(l.files)
	}
}

func (l *listing) addBlock(source profile.SourceLine, inlined []profile.InlinedCall, addr, end uint64) {
	if len(inlined) > 0 && len(l.files) == 0 { // the function's own file comes first
		l.rankFile(inlined[len(inlined)-1].Caller.File)
	}
	block := &Block{Line: l.line(source), Inlined: inlined, Addr: addr, End: end}
	block.Line.Blocks = append(block.Line.Blocks, block)
	l.Blocks = append(l.Blocks, block)
}

func (l *listing) addNative(code []isa.Line) {
	for _, instruction := range code {
		if block := l.blockAt(instruction.Addr); block != nil {
			block.Native = append(block.Native, Native{Line: instruction})
		}
	}
}

func (f *Function) blockAt(addr uint64) *Block {
	i := sort.Search(len(f.Blocks), func(i int) bool { return f.Blocks[i].End > addr })
	if i == len(f.Blocks) || addr < f.Blocks[i].Addr {
		return nil
	}
	return f.Blocks[i]
}

func (b *Block) nativeAt(addr uint64) *Native {
	after := sort.Search(len(b.Native), func(i int) bool { return b.Native[i].Addr > addr })
	if after == 0 {
		return nil
	}
	return &b.Native[after-1]
}

// lineAt never returns nil, so that no sample goes uncounted.
func (l *listing) lineAt(addr uint64) *Line {
	if block := l.blockAt(addr); block != nil {
		return block.Line
	}
	return l.line(profile.SourceLine{})
}

// tally counts one sample, once in each part however often a recursive stack passes through it.
type tally struct {
	sample   *profile.Sample
	deferred bool
	counted  []*Cost
}

func (t *tally) start(s *profile.Sample, deferred bool) {
	t.sample, t.deferred, t.counted = s, deferred, t.counted[:0]
}

func (t *tally) add(cost *Cost, self bool) (first bool) {
	if slices.Contains(t.counted, cost) {
		return false
	}
	t.counted = append(t.counted, cost)
	cost.Total.Add(t.sample)
	if self {
		cost.Self.Add(t.sample)
	}
	return true
}

// frame counts the sample at an address. call has no Name if nothing was called.
func (t *tally) frame(l *listing, addr uint64, self bool, call Call) {
	t.add(&l.Cost, self)
	if block := l.blockAt(addr); block != nil {
		t.add(&block.Cost, self)
		if native := block.nativeAt(addr); native != nil {
			t.add(&native.Cost, self)
		}
	}
	line := l.lineAt(addr)
	if !t.add(&line.Cost, self) {
		return
	}
	if t.deferred {
		line.Deferred.Add(t.sample)
	}
	if call.Name == "" {
		return
	}
	entry := line.call(call)
	entry.Add(t.sample)
	if t.deferred {
		entry.Deferred.Add(t.sample)
	}
}

// interruptsOff counts the sample in a row of its own, before the line of the unlock at an address.
func (t *tally) interruptsOff(l *listing, addr uint64, name string) {
	t.add(&l.Cost, false)
	unlock := l.lineAt(addr)
	row := l.before[unlock]
	if row == nil {
		row = &Line{Kind: InterruptsOff, File: unlock.File, Text: name}
		l.before[unlock] = row
	}
	t.add(&row.Cost, false)
	row.Deferred.Add(t.sample)
}

// finish takes the text of lines that have none from source, which returns nil for a file that is not at hand.
func (l *listing) finish(source func(file string) []string) *Function {
	l.addInlinedCalls()
	l.fillGaps(source)
	rank := func(line *Line) int {
		if line.Kind == NoSource {
			return math.MaxInt
		}
		return l.files[line.File]
	}
	var lines []*Line
	for _, line := range l.lines {
		if text := source(line.File); line.Text == "" && 0 < line.Number && line.Number <= len(text) {
			line.Text = text[line.Number-1]
		}
		lines = append(lines, line)
		slices.SortStableFunc(line.Calls, func(x, y Call) int {
			return cmp.Or(cmp.Compare(y.Period, x.Period), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Map, y.Map))
		})
	}
	slices.SortFunc(lines, func(x, y *Line) int { return cmp.Or(rank(x)-rank(y), x.Number-y.Number) })
	for _, line := range lines {
		if row := l.before[line]; row != nil {
			l.Lines = append(l.Lines, row)
		}
		l.Lines = append(l.Lines, line)
	}
	return l.Function
}
