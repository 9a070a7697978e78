package html

import (
	"io"
	"math"
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/text"
)

// diffDocument has its figures in the words of the printed comparison.
type diffDocument struct {
	Versions []string      `json:"versions"`
	Basis    string        `json:"basis"`
	Warnings []string      `json:"warnings"`
	Notes    []string      `json:"notes"`
	Programs []diffProgram `json:"programs"`
	// Commands is null unless the versions are from 'hotbee bench'.
	Commands *diffCommands `json:"commands"`
}

type diffCommands struct {
	Names    []string `json:"names"`
	Verdicts []string `json:"verdicts"`
	// Rows are the wall and CPU time, and then what BPF takes beside an agent.
	Rows []diffRow `json:"rows"`
}

// diffRow has a cost for each version and a change for each later one.
type diffRow struct {
	Name    string       `json:"name,omitempty"`
	Costs   []diffCost   `json:"costs"`
	Changes []diffChange `json:"changes"`
}

// diffCost has no text where a version lacks the thing.
type diffCost struct {
	Value float64 `json:"value"`
	Text  string  `json:"text"`
}

type diffChange struct {
	Text     string `json:"text"`
	Interval string `json:"interval"`
	Verdict  string `json:"verdict"`
}

type diffProgram struct {
	diffRow
	Per     string `json:"per"`
	Unit    string `json:"unit"`
	IsExact bool   `json:"isExact"`
	// Verdicts has those of each later version.
	Verdicts  [][]panel      `json:"verdicts"`
	Functions []diffFunction `json:"functions"`
	Tree      *diffNode      `json:"tree"`
	FirstPass *diffRow       `json:"firstPass"`
}

type diffFunction struct {
	diffRow
	Label string     `json:"label"`
	Lines []diffLine `json:"lines"`
}

type diffLine struct {
	diffRow
	Sources []*sourceLine `json:"sources"`
	Marks   []string      `json:"marks"`
}

// diffNode is a box of the differential flame graph, with its cost in each version.
type diffNode struct {
	Name     string      `json:"name"`
	Kind     string      `json:"kind"`
	Costs    []float64   `json:"costs"`
	Children []*diffNode `json:"children"`
}

// Diff writes the page of a comparison.
func Diff(w io.Writer, result *diff.Result) error {
	document := &diffDocument{
		Versions: text.VersionNames(result),
		Basis:    text.DiffBasis(result),
		Warnings: sentence.All(result.Warnings),
		Notes:    sentence.All(result.Notes),
		Commands: newDiffCommands(result),
	}
	var expanded []*cost.Account
	for _, version := range result.Versions {
		expanded = append(expanded, version.WithInlinedFrames())
	}
	for _, from := range result.Programs {
		program := newDiffProgram(result, from)
		for version, measured := range from.Measured {
			account := result.Versions[version].Account
			if from.ShowsInlined {
				account = expanded[version]
			}
			if from.IsAllCode() {
				program.Tree.addAllCode(version, account, measured)
			} else if measured != nil {
				program.Tree.addVersion(version, account, measured)
			}
		}
		document.Programs = append(document.Programs, program)
	}
	return writePage(w, document, nil, "diff.js")
}

func newDiffProgram(result *diff.Result, from *diff.Program) diffProgram {
	program := diffProgram{
		diffRow: newDiffRow(from.Name, &from.Row, from.Unit),
		Per:     text.PerWhat(from),
		Unit:    from.Unit,
		IsExact: diff.IsExact(from.Unit),
		Tree:    &diffNode{Name: from.Name, Kind: kindProgram, Costs: make([]float64, len(result.Versions))},
	}
	for version := 1; version < len(result.Versions); version++ {
		verdicts := newPanels(text.DiffPanels(result, from, version))
		if behaviour := result.Behaviour(version); behaviour != nil && !result.IsIdentical(version) {
			verdicts[0].IsWarning = behaviour.Differs() // which then leads
		}
		program.Verdicts = append(program.Verdicts, verdicts)
	}
	if from.FirstPass != nil {
		program.FirstPass = new(newDiffRow(from.Name+", first pass", &from.FirstPass.Row, from.Unit))
	}
	for _, function := range shownFunctions(from) {
		program.Functions = append(program.Functions, newDiffFunction(function, from.Unit))
	}
	return program
}

func newDiffCommands(result *diff.Result) *diffCommands {
	from := result.Commands
	if from == nil {
		return nil
	}
	commands := &diffCommands{}
	commands.Names, commands.Verdicts = text.CommandHeadlines(result)
	for _, time := range []*diff.Program{from.Wall, from.CPU} {
		commands.Rows = append(commands.Rows, newDiffRow(time.Name, &time.Row, diff.Nanoseconds))
	}
	for _, overhead := range from.Overheads {
		name := string(overhead.Kind) + " " + overhead.Name
		commands.Rows = append(commands.Rows, newDiffRow(name, &overhead.Row, diff.Nanoseconds))
	}
	return commands
}

func newDiffFunction(from *diff.Function, unit string) diffFunction {
	function := diffFunction{diffRow: newDiffRow(from.Name, &from.Row, unit), Label: text.FunctionLabel(from)}
	for _, fromLine := range from.Lines {
		line := diffLine{diffRow: newDiffRow("", &fromLine.Row, unit), Sources: make([]*sourceLine, len(fromLine.Sources))}
		for version, source := range fromLine.Sources {
			if fromLine.Costs[version] != nil {
				line.Sources[version] = &sourceLine{File: source.File, Number: source.Line, Text: source.Text}
			}
		}
		for _, mark := range fromLine.Marks {
			line.Marks = append(line.Marks, mark.String())
		}
		function.Lines = append(function.Lines, line)
	}
	return function
}

func newDiffRow(name string, from *diff.Row, unit string) diffRow {
	row := diffRow{Name: name, Costs: make([]diffCost, len(from.Costs)), Changes: make([]diffChange, len(from.Changes))}
	for i, measured := range from.Costs {
		if measured == nil {
			continue
		}
		row.Costs[i].Text = text.Amount(measured.Value, unit)
		if isFinite(measured.Value) {
			row.Costs[i].Value = measured.Value
		}
	}
	for i := range row.Changes {
		change, interval, verdict := text.ChangeCells(from, i+1, unit)
		row.Changes[i] = diffChange{change, interval, verdict}
	}
	return row
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

func (n *diffNode) addVersion(version int, account *cost.Account, measured *runcost.Program) {
	n.Costs[version] = measured.Value
	for _, entry := range account.EntriesOf(measured.Loads...) {
		amount := measured.Of(entry.Weight())
		if !measured.Covers(entry.Sample) || !isFinite(amount) {
			continue
		}
		node := n
		for step := range account.Path(entry) {
			kind := kindHelper
			if step.Frame >= 0 {
				kind = kindOf(account.Profile.FunctionAt(entry.Sample, step.Frame), true)
			}
			name := step.Name
			// Programs of different names are compared too, and their main functions are then one, as in the table.
			if name == measured.Name {
				name = n.Name
			}
			node = node.child(name, kind)
			node.Costs[version] += amount
		}
	}
}

// addAllCode leaves out the stacks' outer frames beyond a depth that a page can draw.
func (n *diffNode) addAllCode(version int, account *cost.Account, measured *runcost.Program) {
	const deepest = 200
	n.Costs[version] = measured.Value
	for _, entry := range account.Entries {
		amount := measured.Of(entry.Weight())
		node := n
		for frame := min(len(entry.Stack), deepest) - 1; frame >= 0; frame-- {
			function := account.Profile.FunctionAt(entry.Sample, frame)
			name := measured.NameOf(function)
			if function.IsUnnamed() && name == node.Name {
				continue
			}
			node = node.child(name, kindOf(function, false))
			node.Costs[version] += amount
		}
	}
}

// shownFunctions keeps a whole recording's page to those that cost anything much.
func shownFunctions(p *diff.Program) []*diff.Function {
	const most = 100
	if !p.IsAllCode() {
		return p.Functions
	}
	costly := slices.Clone(p.Functions[:min(len(p.Functions), most)])
	return slices.DeleteFunc(costly, func(f *diff.Function) bool { return f.Peak() == 0 })
}

func (n *diffNode) child(name, kind string) *diffNode {
	at := slices.IndexFunc(n.Children, func(node *diffNode) bool { return node.Name == name })
	if at < 0 {
		at = len(n.Children)
		n.Children = append(n.Children, &diffNode{Name: name, Kind: kind, Costs: make([]float64, len(n.Costs))})
	}
	return n.Children[at]
}
