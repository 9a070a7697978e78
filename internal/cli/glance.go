package cli

import (
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
)

// longRecording is a number of samples.
const longRecording = 100_000

// isLong reports whether a quick reading of a recording is worth making before a thorough one.
func isLong(set *replay.Set) bool {
	return set.IsSingle() && set.First.Counts[perfdata.RecordSample] >= longRecording
}

// allowsGlance reports whether a first reading without callers is much quicker than the query's, and tells the same
// of each function's own samples.
func allowsGlance(set *replay.Set, query replay.Query, filter *profile.Filter) bool {
	return isLong(set) && !query.UserLines && !set.First.HasTrace() && !filter.ChoosesFunctions()
}

// glanceOf returns a query for each sample's function and program alone.
func glanceOf(query replay.Query) replay.Query {
	query.OnlyCharges = true
	query.WholeFunctions = true
	return query
}
