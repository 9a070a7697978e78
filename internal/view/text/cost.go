package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/estimate"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// Amount spells a cost in its unit.
func Amount(value float64, unit string) string {
	switch {
	case math.IsInf(value, 0):
		return "?"
	case unit == diff.Nanoseconds:
		return term.Duration(value)
	case diff.IsExact(unit):
		return exactAmount(value)
	case math.Abs(value) < 100:
		return fmt.Sprintf("%.2f", value)
	}
	return term.Count(int64(math.Round(value)))
}

// exactAmount has decimals only where the mean has them, and never rounds a rare thing away.
func exactAmount(value float64) string {
	switch size := math.Abs(value); {
	case value == math.Trunc(value) || size >= 1000:
		return term.Count(int64(math.Round(value)))
	case size < 0.005:
		return strconv.FormatFloat(value, 'g', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}

func signedPercent(percent float64) string {
	if math.Abs(percent) >= 99.95 {
		return fmt.Sprintf("%+.0f%%", percent)
	}
	return fmt.Sprintf("%+.1f%%", percent)
}

// ChangeCells are a change, its interval and what to make of it.
func ChangeCells(row *diff.Row, version int, unit string) (change, interval, verdict string) {
	c := row.Changes[version-1]
	if c == nil || unsampled(row.Costs[0]) && unsampled(row.Costs[version]) && c.Delta == 0 {
		return "", "", ""
	}
	if math.IsNaN(c.Low) || row.Costs[version] == nil {
		change = Amount(c.Delta, unit)
		interval = "± " + Amount(c.Margin, unit)
		if c.Delta >= 0 {
			change = "+" + change
		}
	} else {
		change = signedPercent(c.Percent)
		interval = signedPercent(c.Low) + " to " + signedPercent(c.High)
	}
	if !diff.IsExact(unit) {
		return change, interval, verdictOf(c)
	}
	if c.Delta == 0 {
		return "", "", verdictSame
	}
	if c.Delta < 0 {
		return change, "", verdictFewer
	}
	return change, "", verdictMore
}

func unsampled(cost *runcost.Cost) bool { return cost == nil || cost.Weight.Count == 0 }

const (
	verdictFaster = "faster"
	verdictSlower = "slower"
	// These are for exact counts.
	verdictFewer = "fewer"
	verdictMore  = "more"
	verdictSame  = "same"
	verdictNoise = "noise"
)

func verdictOf(c *estimate.Change) string {
	switch {
	case !c.Significant:
		return verdictNoise
	case c.Delta < 0:
		return verdictFaster
	}
	return verdictSlower
}

// sourceText is a line's text, or says that there is none.
func sourceText(source profile.SourceLine, function string) string {
	if source.Line == 0 {
		return "(code of " + function + " that has no line)"
	}
	return strings.Join(strings.Fields(source.Text), " ")
}
