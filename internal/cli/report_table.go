package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/text"
)

// tableFlags shape report's tables, and are spelled as perf's.
type tableFlags struct {
	sort, fields                                    []string
	graph, percentage, separator                    string
	children, noChildren, samples, period, onlyRows bool
	rawTrace                                        bool
	minPercent                                      float64
	form                                            formFlags
	// events are the recording's, once it is open. Their fields are keys too.
	events []profile.Event
}

// bareGraph is the value of -g with nothing attached to it.
const bareGraph = "graph"

func (f *tableFlags) register(cmd *cobra.Command) {
	f.form.register(cmd)
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.sort, "sort", "s", nil,
		"make a table by these `keys` (default comm,dso,sym, or trace for tracepoints)")
	flags.BoolVar(&f.rawTrace, "raw-trace", false, "give a tracepoint's fields as numbers, and not in its output's words")
	flags.StringSliceVarP(&f.fields, "fields", "F", nil,
		"the table's `columns`: keys, overhead, overhead_children, sample, period")
	flags.BoolVar(&f.children, "children", false,
		"add callees' time to their callers, and sort by that (the default in a table)")
	flags.BoolVar(&f.noChildren, "no-children", false, "count and sort by a function's own time")
	flags.StringVarP(&f.graph, "call-graph", "g", "",
		"show call graphs, in this `form`: graph|fractal|flat|folded|none, a threshold in percent, "+
			"caller|callee, percent|count|period")
	flags.Lookup("call-graph").NoOptDefVal = bareGraph
	flags.BoolVarP(&f.samples, "show-nr-samples", "n", false, "add a column of sample counts")
	flags.BoolVar(&f.period, "show-total-period", false, "add a column of event counts")
	flags.Float64Var(&f.minPercent, "percent-limit", 0, "leave out rows below this `percent`")
	flags.StringVar(&f.percentage, "percentage", "absolute",
		"the `base` of shares under a filter: absolute (all samples) or relative (those that pass)")
	flags.StringVarP(&f.separator, "field-separator", "t", "", "put this `text` between columns, and no padding")
	flags.BoolVarP(&f.onlyRows, "quiet", "q", false, "print only the rows")
}

// given reports whether a table was asked for in place of the overview.
func (f *tableFlags) given(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{
		"sort", "fields", "children", "no-children", "call-graph", "show-nr-samples", "show-total-period",
		"percent-limit", "percentage", "field-separator", "quiet", "symbols", "dsos", "raw-trace",
	}, cmd.Flags().Changed) || slices.ContainsFunc(formFlagNames, cmd.Flags().Changed)
}

func (f *tableFlags) parse(
	cmd *cobra.Command, args []string,
) (options report.Options, layout text.ReportLayout, err error) {
	// perf lets -g's optional value stand apart from it.
	graph := f.graph
	if graph == bareGraph && len(args) > 0 {
		graph, args = args[0], args[1:]
	}
	switch {
	case len(args) > 0:
		return options, layout, fmt.Errorf("unexpected argument %q; name a recording with -i", args[0])
	case f.percentage != "absolute" && f.percentage != "relative":
		return options, layout, fmt.Errorf("--percentage %q: expected absolute or relative", f.percentage)
	}
	noChildren := f.noChildren || cmd.Flags().Changed("children") && !f.children
	noChildren = noChildren || f.form.hierarchy && !f.children
	options = report.Options{Children: !noChildren, Relative: f.percentage == "relative", MinPercent: f.minPercent}
	layout = text.ReportLayout{Separator: f.separator, Quiet: f.onlyRows}
	options.Keys, layout.Fields, err = f.parseColumns(cmd, options.Children)
	if err != nil {
		return options, layout, err
	}
	layout.Keys = options.Keys
	if len(f.fields) > 0 && !f.children && !slices.Contains(layout.Fields, text.FieldChildren) {
		options.Children = false
	}
	if f.form.inverted {
		graph = cmp.Or(graph, bareGraph) + ",caller"
	}
	options.Graph, err = report.ParseGraph(cmp.Or(graph, "none"), options.Children || f.form.hierarchy)
	if err != nil {
		return options, layout, err
	}
	if options.Graph != nil {
		layout.Graph, layout.GraphValue = options.Graph.Style, options.Graph.Value
	}
	err = f.form.apply(cmd, &options, &layout)
	return options, layout, err
}

func (f *tableFlags) parseColumns(
	cmd *cobra.Command, children bool,
) (keys []report.Key, fields []text.Field, err error) {
	vocabulary := report.Vocabulary{Events: f.events, IsRaw: f.rawTrace}
	addKeys := func(more []report.Key) {
		for _, key := range more {
			keys, fields = appendNew(keys, key), appendNew(fields, text.Field(key))
		}
	}
	names, added := f.fields, len(f.fields) > 0 && strings.HasPrefix(f.fields[0], "+")
	if len(names) == 0 || added {
		names = slices.Concat(when(children, text.FieldChildren), when(true, text.FieldOverhead),
			when(f.samples, text.FieldSamples), when(f.period, text.FieldPeriod), names)
	}
	for _, name := range slices.Concat(names, f.sort) {
		field := text.Field(strings.TrimPrefix(strings.TrimSpace(name), "+"))
		if field.IsNumber() {
			fields = appendNew(fields, field)
			continue
		}
		named, err := vocabulary.Parse(string(field))
		if err != nil {
			return nil, nil, err
		}
		addKeys(named)
	}
	if len(keys) == 0 || added && len(f.sort) == 0 || len(f.sort) > 0 && strings.HasPrefix(f.sort[0], "+") {
		defaults := vocabulary.Defaults()
		// Scripts read comm, dso and sym in the rows of any event.
		if asJSON, _ := cmd.Flags().GetBool("json"); asJSON && !f.rawTrace {
			defaults = report.DefaultKeys
		}
		addKeys(defaults)
	}
	return keys, fields, nil
}

func when(wanted bool, field text.Field) []string {
	if wanted {
		return []string{string(field)}
	}
	return nil
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
