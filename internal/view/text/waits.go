package text

import (
	"fmt"
	"io"
	"strings"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/view/term"
)

// WaitsOverview prints who waited for what, for an event that HasWaits.
func WaitsOverview(w io.Writer, style term.Style, a *cost.Account) error {
	waits := report.WaitsOf(a)
	if _, err := fmt.Fprintln(w, style.Bold(style.Wrap(waitsHeadline(a, waits), ""))); err != nil || len(waits.Rows) == 0 {
		return err
	}
	t := newShareTable(style, a.Event.Period,
		term.Column{Title: "Overhead", Right: true}, term.Column{Title: AmountTitle(&a.Event), Right: true},
		term.Column{Title: "State"}, term.Column{Title: "Command"}, term.Column{Title: "Function"},
		term.Column{Title: "Sleeps in"})
	shown := min(len(waits.Rows), OverviewRows)
	rest := a.Weight
	for _, row := range waits.Rows[:shown] {
		function := term.Shorten(term.Clean(row.Function), 48)
		t.add(row.Weight, AmountCell(&a.Event, row.Weight), row.State.String(), row.Comm, function, row.In)
		rest = rest.Minus(row.Weight)
	}
	if hidden := len(waits.Rows) - shown; hidden > 0 {
		t.add(rest, AmountCell(&a.Event, rest), "", "", "["+term.Plural(hidden, "more row")+"]")
	}
	fmt.Fprintln(w)
	return t.Write(w, style)
}

func waitsHeadline(a *cost.Account, waits report.Waits) string {
	line := term.Duration(float64(a.Event.Period)) + " of " + a.Event.Name
	var shares []string
	for _, state := range waits.States {
		shares = append(shares, term.Percent(state.Weight.Percent(a.Event.Period))+" "+state.State.Phrase())
	}
	if len(shares) == 0 {
		return line
	}
	return line + ": " + strings.Join(shares, ", ")
}
