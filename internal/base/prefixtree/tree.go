// Package prefixtree puts paths in order, and so finds the prefixes that they share. Call graphs and flame graphs
// are made of those.
package prefixtree

// Node is a prefix that ends in a label.
type Node struct {
	Label uint32
	// End is the index after the last node below it. Its first child, if any, follows it, and each next starts at
	// the End of the one before.
	End uint32
	// FirstPath is the first of the sorted paths that have the prefix. They go up to the FirstPath of the node at End.
	FirstPath uint32
}

// Build returns the nodes of sorted paths in preorder, and one more that only ends the paths of the last.
func Build(sorted []Path) []Node {
	nodes := make([]Node, 0, CountNodes(sorted)+1)
	var open []uint32
	closeFrom := func(depth uint32) {
		for _, node := range open[depth:] {
			nodes[node].End = uint32(len(nodes))
		}
		open = open[:depth]
	}
	for i, path := range sorted {
		closeFrom(path.Shared)
		for _, label := range path.Added() {
			open = append(open, uint32(len(nodes)))
			nodes = append(nodes, Node{Label: label, FirstPath: uint32(i)})
		}
	}
	closeFrom(0)
	return append(nodes, Node{FirstPath: uint32(len(sorted))})
}

// Added returns the labels that a sorted path does not share with the one before.
func (p *Path) Added() []uint32 { return p.Labels[p.Shared:] }

// CountNodes counts the distinct prefixes of sorted paths.
func CountNodes(sorted []Path) (count int) {
	for i := range sorted {
		count += len(sorted[i].Added())
	}
	return count
}

// Arena has the labels of many paths, end to end.
type Arena struct{ free []uint32 }

// Keep returns a copy.
func (a *Arena) Keep(labels []uint32) []uint32 {
	const chunk = 1 << 14
	if len(a.free) < len(labels) {
		a.free = make([]uint32, max(chunk, len(labels)))
	}
	kept := a.free[:len(labels):len(labels)]
	a.free = a.free[len(labels):]
	copy(kept, labels)
	return kept
}
