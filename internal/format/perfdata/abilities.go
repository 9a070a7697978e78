package perfdata

import "slices"

// IsMonotonic reports whether the events' times are on Linux's CLOCK_MONOTONIC, which programs can read too.
func IsMonotonic(events []Event) bool {
	const clockMonotonic = 1
	return len(events) > 0 && events[0].Attr.Has(FlagUseClockID) && events[0].Attr.ClockID == clockMonotonic
}

// CopiesStacks reports whether any of the events has user stacks that are unwound from binaries.
func CopiesStacks(events []Event) bool {
	return slices.ContainsFunc(events, func(e Event) bool {
		const needed = SampleRegsUser | SampleStackUser | SampleCallchain
		return e.Attr.SampleType&needed == needed
	})
}
