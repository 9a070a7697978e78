package report

import (
	"slices"

	"hotbee/internal/base/prefixtree"
	"hotbee/internal/profile"
)

// graphPlan is what the graphs of one table have in common.
type graphPlan struct {
	// threshold is the least period that is shown.
	threshold uint64
	// rowOf has the rows that get a graph, which are the table's first. isWanted has their frames.
	rowOf    map[rowKey]int
	isWanted []bool
	names    []string
	nameOf   []uint32 // by location
}

// callTree has one counter's stacks, in the direction of the graphs. With Children each group has a root, and a row's
// graph starts wherever its frame is. Otherwise each row has a root.
type callTree struct {
	nodes []prefixtree.Node
	// steps are what the labels below the roots stand for.
	steps interned[step]
	// before has the weight of all paths before each, and then that of all.
	before []profile.Weight
	// starts has the nodes at which each row's graph starts.
	starts [][]uint32
}

type step struct{ frame, name uint32 }

func (c *counter) newCallTree(plan *graphPlan) *callTree {
	tree := &callTree{starts: make([][]uint32, len(plan.rowOf))}
	paths := c.paths(tree, plan)
	prefixtree.Sort(paths)
	tree.nodes = prefixtree.Build(paths)
	tree.before = make([]profile.Weight, len(paths)+1)
	for i := range paths {
		tree.before[i+1] = tree.before[i].Plus(c.entries[paths[i].ID].Weight())
	}
	if c.options.Children {
		tree.startAtFrames(plan)
	} else {
		tree.startAtRoots()
	}
	return tree
}

// paths returns those of the entries that any graph needs.
func (c *counter) paths(tree *callTree, plan *graphPlan) []prefixtree.Path {
	paths := make([]prefixtree.Path, 0, len(c.entries))
	// recent remembers each location's last frame and its label, plus one.
	recent := make([]struct{ frame, label uint32 }, len(c.p.Locations))
	var arena prefixtree.Arena
	var labels []uint32
	var packed prefixtree.Labels
	for i, entry := range c.entries {
		root, frames := c.classify(entry)
		if !c.options.Children {
			row, isShown := plan.rowOf[keyOf(root, frames[0])]
			if !isShown {
				continue
			}
			root = uint32(row)
		}
		labels = append(labels[:0], root)
		for depth, frame := range frames {
			location := entry.Stack[depth]
			known := &recent[location]
			if known.label == 0 || known.frame != frame {
				known.frame = frame
				known.label = 1 + tree.steps.id(step{frame, plan.nameOf[location]})
			}
			labels = append(labels, known.label-1)
		}
		if !c.options.Graph.FromCallee {
			slices.Reverse(labels[1:])
		}
		packed = packed[:0].With(labels...)
		paths = append(paths, prefixtree.Path{Labels: arena.Keep(packed), ID: uint32(i)})
	}
	return paths
}

// end is the index after the last node.
func (t *callTree) end() uint32 { return uint32(len(t.nodes) - 1) }

func (t *callTree) startAtRoots() {
	for root := uint32(0); root < t.end(); root = t.nodes[root].End {
		row := t.nodes[root].Label
		t.starts[row] = t.appendChildren(nil, root)
	}
}

func (t *callTree) appendChildren(children []uint32, parent uint32) []uint32 {
	for child := parent + 1; child < t.nodes[parent].End; child = t.nodes[child].End {
		children = append(children, child)
	}
	return children
}

// startAtFrames passes over a frame that is below itself. So under recursion a graph starts where it sees the most.
func (t *callTree) startAtFrames(plan *graphPlan) {
	coveredTo := make([]uint32, len(plan.isWanted))
	for root := uint32(0); root < t.end(); root = t.nodes[root].End {
		group := t.nodes[root].Label
		for at := root + 1; at < t.nodes[root].End; at++ {
			frame := t.steps.values[t.nodes[at].Label].frame
			if frame == excluded || !plan.isWanted[frame] || at < coveredTo[frame] {
				continue
			}
			coveredTo[frame] = t.nodes[at].End
			if row, isShown := plan.rowOf[keyOf(group, frame)]; isShown {
				t.starts[row] = append(t.starts[row], at)
			}
		}
	}
}

func (t *callTree) name(at uint32) uint32 { return t.steps.values[t.nodes[at].Label].name }

// weight is that of all stacks which pass through a node.
func (t *callTree) weight(at uint32) profile.Weight {
	node := &t.nodes[at]
	return t.before[t.nodes[node.End].FirstPath].Minus(t.before[node.FirstPath])
}
