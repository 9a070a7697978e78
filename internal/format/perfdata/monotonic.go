package perfdata

// IsMonotonic reports whether the events' times are on Linux's CLOCK_MONOTONIC, which programs can read too.
func IsMonotonic(events []Event) bool {
	const clockMonotonic = 1
	return len(events) > 0 && events[0].Attr.Has(FlagUseClockID) && events[0].Attr.ClockID == clockMonotonic
}
