package report

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"hotbee/internal/profile"
)

// addGraphs builds only what can be shown: a row below the threshold has no branch above it, and
// a branch is split further only while it stays above. That keeps the work near the size of the output.
func (t *tabulator) addGraphs(table *Table, counters []*counter) {
	plan := t.planGraphs(table)
	trees := make([]*callTree, len(counters))
	var running sync.WaitGroup
	for i, c := range counters {
		running.Go(func() { trees[i] = c.newCallTree(plan) })
	}
	running.Wait()

	rows := make(chan int)
	for range runtime.GOMAXPROCS(0) {
		g := grower{graphPlan: plan, trees: trees, slots: make([]int32, len(plan.names))}
		running.Go(func() {
			for row := range rows {
				table.Rows[row].Graph = g.growRow(row)
			}
		})
	}
	for row := range len(plan.rowOf) {
		rows <- row
	}
	close(rows)
	running.Wait()
}

func (t *tabulator) planGraphs(table *Table) *graphPlan {
	plan := &graphPlan{
		threshold: uint64(t.options.Graph.MinPercent / 100 * float64(table.Whole)),
		rowOf:     map[rowKey]int{},
		isWanted:  make([]bool, len(t.frames.values)),
	}
	for i := range table.Rows {
		if row := &table.Rows[i]; t.shown(row).Period >= plan.threshold {
			plan.rowOf[row.key] = i
			plan.isWanted[uint32(row.key)] = true
		}
	}
	plan.nameOf, plan.names = t.nameLocations()
	return plan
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

// grower makes graphs on one core. It lays the subtrees at which a row starts over each other.
type grower struct {
	*graphPlan
	trees []*callTree
	// slots maps a name to its branch, plus one, while some places are being split.
	slots []int32
	// places is a stack, with a stretch for each branch that is being grown.
	places   []place
	children []uint32
}

// place is a node of one of the trees.
type place struct {
	tree, node uint32
	// next is the index of the next place of its branch, or 0.
	next int32
}

type branch struct {
	name   uint32
	weight profile.Weight
	// last is the index of a place, from which all others of the branch are linked.
	last int32
}

func (g *grower) growRow(row int) []*Node {
	// The first place is none.
	g.places = append(g.places[:0], place{})
	for i, tree := range g.trees {
		g.push(uint32(i), tree.starts[row])
	}
	return g.grow(1)
}

func (g *grower) push(tree uint32, nodes []uint32) {
	for _, node := range nodes {
		g.places = append(g.places, place{tree: tree, node: node})
	}
}

// grow makes a node for each name among the places from an index on.
func (g *grower) grow(from int) (nodes []*Node) {
	end := len(g.places)
	for _, b := range g.split(from) {
		if b.weight.Period < g.threshold {
			continue
		}
		for i := b.last; i != 0; i = g.places[i].next {
			at := g.places[i]
			g.children = g.trees[at.tree].appendChildren(g.children[:0], at.node)
			g.push(at.tree, g.children)
		}
		nodes = append(nodes, &Node{g.names[b.name], b.weight, g.grow(end)})
		g.places = g.places[:end]
	}
	slices.SortFunc(nodes, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(b.Weight.Period, a.Weight.Period), cmp.Compare(a.Name, b.Name))
	})
	return nodes
}

func (g *grower) split(from int) (branches []branch) {
	for i := from; i < len(g.places); i++ {
		at := &g.places[i]
		tree := g.trees[at.tree]
		name := tree.name(at.node)
		if g.slots[name] == 0 {
			branches = append(branches, branch{name: name})
			g.slots[name] = int32(len(branches))
		}
		b := &branches[g.slots[name]-1]
		b.weight = b.weight.Plus(tree.weight(at.node))
		at.next = b.last
		b.last = int32(i)
	}
	for _, b := range branches {
		g.slots[b.name] = 0
	}
	return branches
}
