package replay

import (
	"errors"
	"fmt"
	"math"
	"time"

	"hotbee/internal/base/moment"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// Period is a stretch of wall-clock time, from Since on and before Until. A zero time is no bound.
type Period struct{ Since, Until time.Time }

// IsAll reports whether it has no bound.
func (p Period) IsAll() bool { return p.Since.IsZero() && p.Until.IsZero() }

// span is in nanoseconds since 1970.
func (p Period) span() profile.Span {
	span := profile.Span{End: math.MaxInt64}
	if !p.Since.IsZero() {
		span.Start = uint64(p.Since.UnixNano())
	}
	if !p.Until.IsZero() {
		span.End = uint64(p.Until.UnixNano())
	}
	return span
}

// meets takes a span whose end is included.
func (p Period) meets(span profile.Span) bool {
	return span.Start < p.span().End && span.End >= p.span().Start
}

// covered is the length of what a span has of the period.
func (p Period) covered(span profile.Span) uint64 {
	return min(span.End, p.span().End) - max(span.Start, p.span().Start)
}

// onClock gives the period on a recording's clock, to which offset is added to get wall time.
func (p Period) onClock(offset uint64) []TimeRange {
	if p.IsAll() {
		return nil
	}
	// The period may begin before the clock did.
	from := max(int64(p.span().Start-offset), 0)
	span := TimeRange{From: uint64(from), To: math.MaxUint64}
	if !p.Until.IsZero() {
		span.To = p.span().End - offset - 1
	}
	return []TimeRange{span}
}

// missed is the error for recordings that have nothing in the period.
func (p Period) missed(name string, has profile.Span) error {
	wanted := "from " + moment.String(p.Since) + " to " + moment.String(p.Until)
	if p.Since.IsZero() {
		wanted = "before " + moment.String(p.Until)
	} else if p.Until.IsZero() {
		wanted = "since " + moment.String(p.Since)
	}
	first, last := time.Unix(0, int64(has.Start)), time.Unix(0, int64(has.End))
	return fmt.Errorf("%s has nothing %s; it spans %s to %s", name, wanted, moment.String(first), moment.String(last))
}

var errNoWallClock = errors.New("it does not tell the time of day, which perf records only with -k monotonic")

func wallOffset(header *perfdata.Header) (offset uint64, known bool) {
	if header.Clock == nil {
		return 0, false
	}
	return header.Clock.Offset(), true
}

// span is the time that a recording covers, on its own clock, with both ends included.
func (r *Recording) span() profile.Span {
	if start := r.scanned.Start; start != nil && start.Time != 0 && r.scanned.End > start.Time {
		return profile.Span{Start: start.Time, End: r.scanned.End - 1}
	}
	first, last := r.sampledSpan()
	return r.scanned.Counted.Join(profile.Span{Start: first, End: last})
}

// sampledSpan returns the times of the first and the last sample, or of a hardware trace around them.
func (r *Recording) sampledSpan() (first, last uint64) {
	first, last = r.scanned.Times.FirstSample, r.scanned.Times.LastSample
	if r.HasTrace() && r.file.Timed {
		// Decoding reports an index that cannot be read.
		if trace, err := r.traceIndex(); err == nil {
			start, end := trace.Span()
			first, last = min(first, start), max(last, end)
		}
	}
	return min(first, last), last
}
