package report

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// GraphOptions shape call graphs.
type GraphOptions struct {
	// FromCallee starts at the row and goes to its callers. Otherwise callers come first.
	FromCallee bool
	// MinPercent prunes branches below this share of the whole.
	MinPercent float64
	Style      GraphStyle
	Value      GraphValue
}

// GraphStyle is how a view draws a graph.
type GraphStyle string

// The styles, named as in perf.
const (
	GraphTree    GraphStyle = "graph"   // shares of the whole
	GraphFractal GraphStyle = "fractal" // shares of the parent
	GraphFolded  GraphStyle = "folded"  // one line for each path
	GraphFlat    GraphStyle = "flat"    // one list for each path
)

// GraphValue is what a view gives as the weight of a branch. The zero value is a share.
type GraphValue string

// The values, named as in perf.
const (
	ValuePercent GraphValue = "percent"
	ValueCount   GraphValue = "count"
	ValuePeriod  GraphValue = "period"
)

// ParseGraph reads perf's -g: a style or none, a threshold in percent, caller or callee, and a value, in any order.
// It returns nil for none. fromCaller is the order if it gives none.
func ParseGraph(spec string, fromCaller bool) (*GraphOptions, error) {
	options := &GraphOptions{FromCallee: !fromCaller, MinPercent: 0.5, Style: GraphTree}
	for word := range strings.SplitSeq(spec, ",") {
		switch word {
		case "none":
			return nil, nil
		case string(GraphTree), string(GraphFractal), string(GraphFolded), string(GraphFlat):
			options.Style = GraphStyle(word)
		case "caller", "callee":
			options.FromCallee = word == "callee"
		case string(ValuePercent), string(ValueCount), string(ValuePeriod):
			options.Value = GraphValue(word)
		case "", "function":
		default:
			percent, err := strconv.ParseFloat(strings.TrimSuffix(word, "%"), 64)
			if err != nil || !(0 <= percent && percent <= 100) {
				return nil, fmt.Errorf("-g %q: %w", word, errGraphWord)
			}
			options.MinPercent = percent
		}
	}
	return options, nil
}

var errGraphWord = errors.New(
	"expected graph, fractal, flat, folded, none, caller, callee, percent, count, period or a threshold in percent")

// Node is a function on a path through a row's stacks.
type Node struct {
	Name     string
	Weight   profile.Weight
	Children []*Node // heaviest first
}

// origin is where a row's graph enters one sample's stack. There are many, so it is small.
type origin struct {
	sample uint32 // index in a counter's entries
	at     uint32 // index in the stack
}

// trail is what remains to be walked of one sample's stack.
type trail struct {
	stack  []profile.LocationID
	weight profile.Weight
}

// addGraphs builds only what can be shown: a row below the threshold has no branch above it, and
// a branch is split further only while it stays above. That keeps the work near the size of the output.
func (t *tabulator) addGraphs(table *Table, counters []*counter) {
	threshold := uint64(t.options.Graph.MinPercent / 100 * float64(table.Whole))
	rowOf := map[rowKey]int{}
	wanted := make([]bool, len(t.frames.values))
	for i := range table.Rows {
		if row := &table.Rows[i]; t.shown(row).Period >= threshold {
			rowOf[row.key] = i
			wanted[uint32(row.key)] = true
		}
	}
	origins := make([][][]origin, len(counters))
	var running sync.WaitGroup
	for i, c := range counters {
		running.Go(func() { origins[i] = c.collectOrigins(rowOf, wanted) })
	}
	nameOf, names := t.nameLocations()
	running.Wait()

	rows := make(chan int)
	for range runtime.GOMAXPROCS(0) {
		g := grower{
			options: t.options, nameOf: nameOf, names: names, threshold: threshold,
			outwards: t.options.Graph.FromCallee, slots: make([]int32, len(names)),
		}
		running.Go(func() {
			var all []trail
			for row := range rows {
				all = all[:0]
				for i, c := range counters {
					all = g.appendPaths(all, c.entries, origins[i][row])
					origins[i][row] = nil
				}
				table.Rows[row].Graph = g.grow(all)
			}
		})
	}
	for row := range len(rowOf) {
		rows <- row
	}
	close(rows)
	running.Wait()
}

// nameLocations numbers the functions' names, and returns each location's number.
func (t *tabulator) nameLocations() (nameOf []uint32, names []string) {
	var numbers interned[string]
	ofFunction := make([]uint32, len(t.p.Functions))
	for i, function := range t.p.Functions {
		ofFunction[i] = numbers.id(FrameName(function))
	}
	nameOf = make([]uint32, len(t.p.Locations))
	for id := range nameOf {
		nameOf[id] = ofFunction[t.p.Locations[id].Function.Index]
	}
	return nameOf, numbers.values
}

// collectOrigins finds where each wanted row's graph starts in each sample. Those rows are the table's first.
func (c *counter) collectOrigins(rowOf map[rowKey]int, wanted []bool) [][]origin {
	origins := make([][]origin, len(rowOf))
	for key, row := range rowOf {
		if own, ok := c.rows[key]; ok && c.options.Children {
			origins[row] = make([]origin, 0, c.sums[own].stacks)
		}
	}
	children := c.options.Children
	fromCallee := c.options.Graph.FromCallee
	for i, s := range c.entries {
		group, frames := c.classify(s)
		if !children {
			frames = frames[:min(1, len(frames))]
		}
		for depth, frame := range frames {
			if frame == excluded || !wanted[frame] {
				continue
			}
			row, ok := rowOf[keyOf(group, frame)]
			if !ok {
				continue
			}
			start := origin{uint32(i), uint32(depth)}
			if !children && !fromCallee {
				start.at = uint32(len(c.options.innermost(s.Stack)) - 1)
			}
			// Under recursion, a graph starts at the end from which it sees the most.
			if last := len(origins[row]) - 1; last < 0 || origins[row][last].sample != start.sample {
				origins[row] = append(origins[row], start)
			} else if !fromCallee {
				origins[row][last] = start
			}
		}
	}
	return origins
}

// grower builds trees on one core.
type grower struct {
	options   *Options
	nameOf    []uint32 // by location
	names     []string
	threshold uint64
	outwards  bool
	// slots maps a name to its branch, plus one, while one node is being split.
	slots    []int32
	steps    []profile.LocationID
	branchOf []int32
	scratch  []trail
}

type branch struct {
	name       uint32
	weight     profile.Weight
	start, end int
}

func (g *grower) appendPaths(paths []trail, entries []cost.Entry, origins []origin) []trail {
	paths = slices.Grow(paths, len(origins))
	for _, from := range origins {
		s := entries[from.sample]
		stack := s.Stack[:from.at+1]
		if g.outwards {
			stack = g.options.innermost(s.Stack)[from.at:]
		}
		paths = append(paths, trail{stack, s.Weight()})
	}
	return paths
}

// step takes a path's next frame.
func (g *grower) step(p *trail) (next profile.LocationID) {
	if last := len(p.stack) - 1; g.outwards {
		next = p.stack[0]
		p.stack = p.stack[1:]
	} else {
		next = p.stack[last]
		p.stack = p.stack[:last]
	}
	return next
}

// grow splits paths by their next function. It reorders and advances them in place.
func (g *grower) grow(paths []trail) []*Node {
	var branches []branch
	// Stacks lie all over memory. In a loop that does nothing else, the processor waits for many at once.
	steps := slices.Grow(g.steps[:0], len(paths))[:len(paths)]
	g.steps = steps
	for i := range paths {
		steps[i] = g.step(&paths[i])
	}
	g.branchOf = g.branchOf[:0]
	for i := range paths {
		p := &paths[i]
		name := g.nameOf[steps[i]]
		if g.slots[name] == 0 {
			branches = append(branches, branch{name: name})
			g.slots[name] = int32(len(branches))
		}
		index := g.slots[name] - 1
		branches[index].weight = branches[index].weight.Plus(p.weight)
		if len(p.stack) == 0 {
			index = -1
		} else {
			branches[index].end++
		}
		g.branchOf = append(g.branchOf, index)
	}
	kept := 0
	for i := range branches {
		b := &branches[i]
		g.slots[b.name] = 0
		if b.weight.Period >= g.threshold {
			// Until here, end has counted the branch's paths.
			b.start = kept
			kept += b.end
			b.end = b.start
		}
	}
	g.scratch = slices.Grow(g.scratch[:0], kept)[:kept]
	for i, index := range g.branchOf {
		if index >= 0 && branches[index].weight.Period >= g.threshold {
			g.scratch[branches[index].end] = paths[i]
			branches[index].end++
		}
	}
	copy(paths, g.scratch)

	var nodes []*Node
	for _, b := range branches {
		if b.weight.Period >= g.threshold {
			nodes = append(nodes, &Node{g.names[b.name], b.weight, g.grow(paths[b.start:b.end])})
		}
	}
	slices.SortFunc(nodes, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(b.Weight.Period, a.Weight.Period), cmp.Compare(a.Name, b.Name))
	})
	return nodes
}
