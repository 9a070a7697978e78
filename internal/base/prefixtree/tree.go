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
	closeFrom := func(depth int) {
		for _, node := range open[depth:] {
			nodes[node].End = uint32(len(nodes))
		}
		open = open[:depth]
	}
	for i, path := range sorted {
		closeFrom(path.Depth())
		for label := range path.Added().All() {
			open = append(open, uint32(len(nodes)))
			nodes = append(nodes, Node{Label: label, FirstPath: uint32(i)})
		}
	}
	closeFrom(0)
	return append(nodes, Node{FirstPath: uint32(len(sorted))})
}

// Depth counts the labels that a sorted path shares with the one before.
func (p *Path) Depth() int { return p.Labels[:p.Shared].Count() }

// Added returns the labels that a sorted path does not share with the one before.
func (p *Path) Added() Labels { return p.Labels[p.Shared:] }

// CountNodes counts the distinct prefixes of sorted paths.
func CountNodes(sorted []Path) (count int) {
	for i := range sorted {
		count += sorted[i].Added().Count()
	}
	return count
}
