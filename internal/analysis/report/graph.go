package report

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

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
