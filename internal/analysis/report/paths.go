package report

import (
	"cmp"
	"slices"

	"hotbee/internal/profile"
)

// Path is a way through a call graph, and the samples whose stacks end there or in a branch that was pruned.
type Path struct {
	Names  []string
	Weight profile.Weight
}

// Paths lists those of a graph, each before the ones that continue it.
func Paths(nodes []*Node) (paths []Path) {
	var walk func(nodes []*Node, before []string)
	walk = func(nodes []*Node, before []string) {
		for _, node := range nodes {
			path := Path{append(slices.Clip(before), node.Name), node.Weight}
			for _, child := range node.Children {
				path.Weight = path.Weight.Minus(child.Weight)
			}
			if path.Weight.Period > 0 {
				paths = append(paths, path)
			}
			walk(node.Children, path.Names)
		}
	}
	walk(nodes, nil)
	return paths
}

// HeaviestPaths is Paths by weight.
func HeaviestPaths(nodes []*Node) []Path {
	heavierFirst := func(x, y Path) int { return cmp.Compare(y.Weight.Period, x.Weight.Period) }
	return slices.SortedStableFunc(slices.Values(Paths(nodes)), heavierFirst)
}
