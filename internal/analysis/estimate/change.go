package estimate

import "math"

// Change is how a cost differs from an earlier one.
type Change struct {
	// Delta is the later cost less the earlier, give or take Margin.
	Delta, Margin float64
	// Percent is Delta as a share of the earlier cost. It is NaN if that was 0.
	Percent float64
	// Low and High bound Percent. They are NaN if the earlier cost cannot be told from 0.
	Low, High float64
	// Significant says that the interval does not hold 0. Any other change is noise.
	Significant bool
}

// What no slice can show, as a margin on each of the two costs.
const (
	// placementMargin covers where the code and the maps happened to land in memory.
	placementMargin = 0.005
	// occasionMargin also covers how the machine differs from one recording to the next.
	occasionMargin = 0.02
)

// Compare takes costs that were measured one after the other.
func Compare(before, after Estimate) Change {
	return changeWithHidden(before, math.Hypot(before.ownMargin(), occasionMargin*before.Value),
		after, math.Hypot(after.ownMargin(), occasionMargin*after.Value))
}

// CompareExact takes costs without error. Any difference is significant.
func CompareExact(before, after Estimate) Change { return changeOf(before.Value, 0, after.Value, 0) }

// CompareInterleaved takes costs whose slices were measured together, so that drift which they share cancels.
func CompareInterleaved(before, after Estimate) Change {
	if before.Value <= 0 || len(before.Deviations) != len(after.Deviations) {
		return Compare(before, after)
	}
	own := func(e Estimate) float64 {
		return math.Hypot(math.Hypot(normalQuantile*e.CountingError, e.Resolution), placementMargin*e.Value)
	}
	ratio := after.Value / before.Value
	unshared := driftMargin(after.combine(0, 1, before, -ratio).Deviations)
	// The later cost bears whatever disagreement the two's own errors leave unexplained.
	counting := normalQuantile * math.Hypot(after.CountingError, ratio*before.CountingError)
	unexplained := math.Sqrt(max(square(unshared)-square(counting), 0))
	return changeWithHidden(before, own(before), after, math.Hypot(own(after), unexplained))
}

// changeWithHidden widens the interval of the ratio to hold that of the costs with all that may be hidden of them.
func changeWithHidden(before Estimate, beforeMargin float64, after Estimate, afterMargin float64) Change {
	c := changeOf(before.Value, beforeMargin, after.Value, afterMargin)
	hidden := max(before.Hidden, after.Hidden)
	whole := changeOf(before.Value+hidden, beforeMargin, after.Value+hidden, afterMargin)
	c.Low = min(c.Low, whole.Low)
	c.High = max(c.High, whole.High)
	return c
}

// changeOf bounds the ratio by Fieller's theorem. Its interval leaves out 1 exactly when the difference is significant.
func changeOf(before, beforeMargin, after, afterMargin float64) Change {
	c := Change{
		Delta:   after - before,
		Margin:  math.Hypot(beforeMargin, afterMargin),
		Percent: math.NaN(),
		Low:     math.NaN(),
		High:    math.NaN(),
	}
	c.Significant = math.Abs(c.Delta) > c.Margin
	if before > 0 {
		c.Percent = 100 * c.Delta / before
	}
	if clear := square(before) - square(beforeMargin); clear > 0 && !math.IsInf(afterMargin, 0) {
		spread := math.Sqrt(square(afterMargin)*clear + square(after*beforeMargin))
		c.Low = max(100*((before*after-spread)/clear-1), -100)
		c.High = 100 * ((before*after+spread)/clear - 1)
	}
	return c
}

// Dismiss makes a significant change that is smaller than a margin noise, and widens its interval to say so.
func (c *Change) Dismiss(margin float64) {
	if !c.Significant || math.Abs(c.Delta) >= margin {
		return
	}
	c.Significant = false
	c.Margin = margin
	percentPerUnit := c.Percent / c.Delta
	c.Low = max(min(c.Low, (c.Delta-margin)*percentPerUnit), -100)
	c.High = max(c.High, (c.Delta+margin)*percentPerUnit)
}

// Exceeds reports whether the cost rose significantly, and by more than a percentage.
func (c Change) Exceeds(percent float64) bool {
	return c.Significant && c.Delta > 0 && (math.IsNaN(c.Percent) || c.Percent > percent)
}

func square(x float64) float64 { return x * x }
