package jsonview

import (
	"io"
	"slices"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
)

// summary opens every document about a recording's samples.
type summary struct {
	Samples        uint64   `json:"samples"`
	Lost           uint64   `json:"lost"`
	Throttles      uint64   `json:"throttles"`
	MissedPrograms int      `json:"missed_programs"`
	Incomplete     bool     `json:"incomplete"`
	Warnings       []string `json:"warnings"`
}

func summarize(p *profile.Profile, advice []string) summary {
	return summary{p.SampleRecords, p.Losses.Samples, p.Losses.Throttles, p.Losses.Programs, p.Losses.Incomplete, List(slices.Concat(p.Warnings, advice))}
}

type reportDocument struct {
	summary
	Events   []reportEvent `json:"events"`
	Programs []programCost `json:"programs"`
	Hooks    []namedCost   `json:"hooks"`
}

type reportEvent struct {
	Name    string      `json:"name"`
	Samples uint64      `json:"samples"`
	Period  uint64      `json:"period"`
	Rows    []reportRow `json:"rows"`
}

type reportRow struct {
	Self        uint64      `json:"self"`
	Total       uint64      `json:"total"`
	SelfPeriod  uint64      `json:"self_period"`
	TotalPeriod uint64      `json:"total_period"`
	Deferred    uint64      `json:"deferred"`
	Comm        *string     `json:"comm,omitempty"`
	Pid         *string     `json:"pid,omitempty"`
	Tid         *string     `json:"tid,omitempty"`
	CPU         *string     `json:"cpu,omitempty"`
	Cgroup      *string     `json:"cgroup,omitempty"`
	DSO         *string     `json:"dso,omitempty"`
	Symbol      *string     `json:"sym,omitempty"`
	SourceLine  *string     `json:"srcline,omitempty"`
	Program     *string     `json:"prog,omitempty"`
	Helper      *string     `json:"helper,omitempty"`
	Map         *string     `json:"map,omitempty"`
	Owner       *string     `json:"owner,omitempty"`
	Attach      *string     `json:"attach,omitempty"`
	Graph       []graphNode `json:"graph,omitempty"`
}

func (r *reportRow) field(key report.Key) **string {
	fields := [...]**string{&r.Comm, &r.Pid, &r.Tid, &r.CPU, &r.Cgroup, &r.DSO, &r.Symbol, &r.SourceLine, &r.Program, &r.Helper, &r.Map, &r.Owner, &r.Attach}
	return fields[slices.Index(report.Keys, key)]
}

type amount struct {
	Samples uint64 `json:"samples"`
	Period  uint64 `json:"period"`
}

func amountOf(w profile.Weight) amount { return amount{w.Count, w.Period} }

type namedCost struct {
	Name string `json:"name"`
	amount
}

type graphNode struct {
	namedCost
	Children []graphNode `json:"children"`
}

type programCost struct {
	namedCost
	IDs       []uint32    `json:"ids"`
	Type      *string     `json:"type"`
	Tag       *string     `json:"tag"`
	Functions []namedCost `json:"functions"`
	Lines     []lineCost  `json:"lines"`
}

type lineCost struct {
	Function string  `json:"function"`
	File     *string `json:"file"`
	Line     *int    `json:"line"`
	Text     *string `json:"text"`
	amount
	Deferred uint64      `json:"deferred"`
	Helpers  []namedCost `json:"helpers"`
}

// Report prints tables that were made by keys, and the overview of the main event.
func Report(w io.Writer, p *profile.Profile, keys []report.Key, tables []report.Table, o *report.Overview, advice []string) error {
	document := reportDocument{summary: summarize(p, advice), Events: []reportEvent{}, Programs: programCosts(o), Hooks: namedCosts(o.Hooks)}
	for _, table := range tables {
		event := reportEvent{table.Event.Name, table.Weight.Count, table.Weight.Period, make([]reportRow, len(table.Rows))}
		for i := range table.Rows {
			from, row := &table.Rows[i], &event.Rows[i]
			row.Self, row.SelfPeriod, row.Total, row.TotalPeriod = from.Self.Count, from.Self.Period, from.Total.Count, from.Total.Period
			row.Deferred, row.Graph = from.Deferred.Count, graphNodes(from.Graph)
			for j, key := range keys {
				*row.field(key) = &from.Values[j]
			}
		}
		document.Events = append(document.Events, event)
	}
	return Write(w, document)
}

func graphNodes(nodes []*report.Node) []graphNode {
	return mapList(nodes, func(node *report.Node) graphNode {
		return graphNode{namedCost{node.Name, amountOf(node.Weight)}, graphNodes(node.Children)}
	})
}

func namedCosts(costs []report.Cost) []namedCost {
	return mapList(costs, func(cost report.Cost) namedCost { return namedCost{cost.Name, amountOf(cost.Weight)} })
}

func programCosts(o *report.Overview) []programCost {
	return mapList(o.Programs, func(program *report.ProgramCost) programCost {
		first := program.Loads[0]
		ids := mapList(program.Loads, func(load *profile.Program) uint32 { return load.ID })
		return programCost{
			namedCost: namedCost{first.Name, amountOf(program.Weight)},
			IDs:       slices.DeleteFunc(ids, func(id uint32) bool { return id == 0 }),
			Type:      Known(first.Type), Tag: Known(first.Tag), Functions: namedCosts(program.Functions),
			Lines: mapList(program.Lines, func(line *report.LineCost) lineCost {
				return lineCost{line.Function, Known(line.Source.File), Known(line.Source.Line), Known(line.Source.Text),
					amountOf(line.Weight), line.InterruptsOff.Count, namedCosts(line.Helpers)}
			}),
		}
	})
}
