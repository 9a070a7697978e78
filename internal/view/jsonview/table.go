package jsonview

import (
	"bytes"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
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
	event   *profile.Event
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
	// Fields stand apart, since a tracepoint's may have any name.
	Fields map[string]string `json:"fields,omitempty"`
}

type graphNode struct {
	namedCost
	Children []graphNode `json:"children"`
}

func newReportEvent(table report.Table, options report.Options) reportEvent {
	event := reportEvent{table.Event.Name, table.Weight.Count, table.Weight.Period, make([]reportRow, len(table.Rows))}
	for i := range table.Rows {
		event.Rows[i] = reportRow{&table.Rows[i], &options, &table.Event}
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
		Fields:      r.fields(),
	}
	if r.Counted != nil {
		numbers.counted = new(countedOf(*r.Counted, r.Cost(r.Self)))
	}
	values := map[report.Key]string{}
	for i, key := range r.options.Keys {
		if _, isField := key.Field(); !isField {
			values[key] = r.Values[i]
		}
	}
	if _, hasSymbol := values[report.Symbol]; hasSymbol && r.Function.Signature != "" {
		values[report.Symbol] = r.Function.Name
		numbers.Signature = r.Function.Signature
	}
	if len(values) == 0 {
		return encode(numbers, "")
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

// fields has the values of a tracepoint's fields, by their names.
func (r reportRow) fields() map[string]string {
	fields := map[string]string{}
	for i, key := range r.options.Keys {
		field, isField := key.Field()
		if !isField || !field.IsIn(r.event) {
			continue
		}
		name := field.Name
		if field.IsRaw {
			name += report.RawSuffix
		}
		fields[name] = r.Values[i]
	}
	return fields
}

func graphNodes(nodes []*report.Node) []graphNode {
	return mapList(nodes, func(node *report.Node) graphNode {
		return graphNode{namedCost{node.Name, amountOf(node.Weight)}, graphNodes(node.Children)}
	})
}
