package records

import (
	"slices"

	"hotbee/internal/format/perfdata"
)

// TimeRange is a span of a recording, with both ends included.
type TimeRange struct {
	// From and To are nanoseconds on the events' clock.
	From, To uint64
	// Relative says that the span is given by FromShare and ToShare instead, which go from 0 to 1.
	Relative           bool
	FromShare, ToShare float64
}

// Selection is a choice of records, with relative times worked out. An empty list leaves nothing out.
type Selection struct {
	CPUs  []int32
	Times []TimeRange
}

// KeepsAll reports whether nothing is left out.
func (s *Selection) KeepsAll() bool { return len(s.CPUs)+len(s.Times) == 0 }

// Keeps reports whether a record is chosen.
func (s *Selection) Keeps(origin *perfdata.Origin) bool {
	if len(s.CPUs) > 0 && !slices.Contains(s.CPUs, origin.CPU) {
		return false
	}
	for _, span := range s.Times {
		if span.From <= origin.Time && origin.Time <= span.To {
			return true
		}
	}
	return len(s.Times) == 0
}
