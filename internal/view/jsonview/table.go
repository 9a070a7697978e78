package jsonview

import (
	"bytes"

	"hotbee/internal/analysis/report"
)

type reportEvent struct {
	Name    string      `json:"name"`
	Samples uint64      `json:"samples"`
	Period  uint64      `json:"period"`
	Rows    []reportRow `json:"rows"`
}

// reportRow has a field for each of its table's keys, besides its numbers.
type reportRow struct {
	*report.Row
	options *report.Options
}

type rowNumbers struct {
	Self        uint64 `json:"self"`
	Total       uint64 `json:"total"`
	SelfPeriod  uint64 `json:"self_period"`
	TotalPeriod uint64 `json:"total_period"`
	Deferred    uint64 `json:"deferred"`
	*counted
	Signature string      `json:"signature,omitempty"`
	Graph     []graphNode `json:"graph,omitempty"`
}

type graphNode struct {
	namedCost
	Children []graphNode `json:"children"`
}

func newReportEvent(table report.Table, options report.Options) reportEvent {
	event := reportEvent{table.Event.Name, table.Weight.Count, table.Weight.Period, make([]reportRow, len(table.Rows))}
	for i := range table.Rows {
		event.Rows[i] = reportRow{&table.Rows[i], &options}
	}
	return event
}

// MarshalJSON joins two objects, the keys' and the numbers'.
func (r reportRow) MarshalJSON() ([]byte, error) {
	numbers := rowNumbers{
		Self:        r.Self.Count,
		Total:       r.Total.Count,
		SelfPeriod:  r.Self.Period,
		TotalPeriod: r.Total.Period,
		Deferred:    r.Deferred.Count,
		Graph:       graphNodes(r.Graph),
	}
	if r.Counted != nil {
		numbers.counted = new(countedOf(*r.Counted, r.Cost(r.Self)))
	}
	values := map[report.Key]string{}
	for i, key := range r.options.Keys {
		values[key] = r.Values[i]
	}
	if r.Function != nil && r.Function.Signature != "" {
		values[report.Symbol] = r.Function.Name
		numbers.Signature = r.Function.Signature
	}
	first, err := encode(values, "")
	if err != nil {
		return nil, err
	}
	second, err := encode(numbers, "")
	if err != nil {
		return nil, err
	}
	first = bytes.TrimSuffix(first, []byte("}\n"))
	second = bytes.TrimPrefix(second, []byte("{"))
	return bytes.Join([][]byte{first, second}, []byte(",")), nil
}

func graphNodes(nodes []*report.Node) []graphNode {
	return mapList(nodes, func(node *report.Node) graphNode {
		return graphNode{namedCost{node.Name, amountOf(node.Weight)}, graphNodes(node.Children)}
	})
}
