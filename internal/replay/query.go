package replay

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
	"hotbee/internal/replay/resolve"
)

// Query says which samples a pass takes, and what it keeps of them. Each detail costs time and memory.
type Query struct {
	Stacks  bool // callers; attribution to programs needs them
	Threads bool // pids and tids; names are always kept
	CPUs    bool
	// Fields are what is kept of the samples of tracepoints and probes.
	Fields []profile.Field
	// Buckets, if not 0, keeps time in at most this many equal buckets.
	Buckets int
	// BucketWidth, in place of Buckets, keeps time in buckets that start at its multiples, in nanoseconds.
	BucketWidth uint64
	// PairsRuns says that the Buckets are for pairing samples with counted runs. Only several recordings need it said.
	PairsRuns bool
	// Edges, in place of Buckets, are the ascending moments at which buckets start.
	Edges []uint64
	// UserLines reads the source lines and inlined calls of user code from its binaries.
	UserLines bool
	// WholeFunctions gives each function outside BPF one location, which is much faster. UserLines overrides it.
	WholeFunctions bool
	// ExactIn, if set, picks the user functions that have more than one location, and lines if any are asked for.
	// It takes the place of WholeFunctions, and is called from many goroutines.
	ExactIn func(*profile.Function) bool
	// OnlyNames is for a view that shows no more of a BPF program than its functions' names, and so does not miss
	// the code that perf often leaves out. UserLines overrides it.
	OnlyNames bool
	// OnlyCharges, in place of Stacks, keeps only the frames that decide who is charged, which is much faster.
	OnlyCharges bool
	// CountOnly resolves no address at all: every sample is at one unknown location.
	CountOnly bool

	// InOrder has a stream rendered by one printer, which may then remember what it has printed.
	InOrder bool

	// Itrace says which events to make of a hardware trace.
	// If it is nil, every instruction is a sample, with its callers.
	Itrace *Itrace

	OnlyCPUs  []int32
	OnlyTimes []TimeRange
	// AboutSamples, if not 0, takes evenly spread stretches of a longer recording, which have at least about so many.
	// A recording of several events is taken whole, since the stretches could miss a rare one.
	AboutSamples uint64
	// WithoutRunner leaves out the process that starts a benchmark's commands, and those until their exec.
	WithoutRunner bool

	// Watch, if set, hears a profile's progress in place of Options.Progress. If it returns false, the pass fails.
	Watch func(done, total int64) (goesOn bool)
}

// bucketsOver returns the start and the number of the buckets of a BucketWidth that cover a span.
func (q *Query) bucketsOver(first, last uint64) (start uint64, buckets int, err error) {
	const most = 1 << 22
	first = min(first, last)
	start = first - first%q.BucketWidth
	count := (last-start)/q.BucketWidth + 1
	if count > most {
		return 0, 0, fmt.Errorf("that makes %d spans of time, and the limit is %d; use a longer --time-quantum", count, most)
	}
	return start, int(count), nil
}

// TimeRange is a span of a recording, with both ends included.
type TimeRange = records.TimeRange

// ParseTimes reads perf's --time: "START,STOP" in seconds as script prints them, with either left out,
// "10%-20%", or "10%/2" for the second tenth. Spaces, or commas between percentages, separate several.
func ParseTimes(spec string) ([]TimeRange, error) {
	if strings.Contains(spec, "%") {
		spec = strings.ReplaceAll(spec, ",", " ")
	}
	var ranges []TimeRange
	for field := range strings.FieldsSeq(spec) {
		parse := parseSeconds
		if strings.Contains(field, "%") {
			parse = parseShares
		}
		span, err := parse(field)
		if err != nil {
			const advice = "write START,STOP in seconds as script prints them, 10%-20% or 10%/2"
			return nil, fmt.Errorf("--time %q: %w; %s", field, err, advice)
		}
		ranges = append(ranges, span)
	}
	return ranges, nil
}

func parseSeconds(field string) (TimeRange, error) {
	fromText, toText, _ := strings.Cut(field, ",")
	from, fromOK := parseNanoseconds(fromText, 0)
	to, toOK := parseNanoseconds(toText, math.MaxUint64)
	switch {
	case !fromOK || !toOK:
		return TimeRange{}, errors.New("a time is not a number of seconds")
	case from > to:
		return TimeRange{}, errors.New("it ends before it starts")
	}
	return TimeRange{From: from, To: to}, nil
}

// parseNanoseconds reads seconds digit by digit, since a float would lose the last nanoseconds.
func parseNanoseconds(text string, ifEmpty uint64) (uint64, bool) {
	if text == "" {
		return ifEmpty, true
	}
	seconds, fraction, _ := strings.Cut(text, ".")
	padded := (fraction + "000000000")[:9]
	ns, err := strconv.ParseUint(seconds+padded, 10, 64)
	return ns, err == nil && len(fraction) <= 9
}

func parseShares(field string) (TimeRange, error) {
	share := func(text string) float64 {
		number, isPercent := strings.CutSuffix(text, "%")
		percent, err := strconv.ParseFloat(number, 64)
		if err != nil || !isPercent {
			return math.NaN()
		}
		return percent / 100
	}
	span := TimeRange{Relative: true, ToShare: share(field)}
	if from, to, ok := strings.Cut(field, "-"); ok {
		span.FromShare, span.ToShare = share(from), share(to)
	} else if width, slice, ok := strings.Cut(field, "/"); ok {
		n, _ := strconv.Atoi(slice)
		span.FromShare, span.ToShare = share(width)*float64(n-1), share(width)*float64(n)
	}
	if !(0 <= span.FromShare && span.FromShare < span.ToShare && span.ToShare <= 1.000001) {
		return span, errors.New("it is not a part of the recording")
	}
	return span, nil
}

// selection is a query's choice of samples, with relative times worked out.
func (r *Recording) selection(q *Query) (records.Selection, error) {
	chosen := records.Selection{CPUs: q.OnlyCPUs, Times: slices.Clone(q.OnlyTimes)}
	if len(chosen.CPUs) > 0 && !r.file.SamplesHave(perfdata.SampleCPU) {
		return chosen, fmt.Errorf("the samples of %s do not say which CPU they are from", r.Name)
	}
	if len(chosen.Times) > 0 && !r.file.SamplesHave(perfdata.SampleTime) {
		return chosen, fmt.Errorf("the samples of %s have no times", r.Name)
	}
	for i := range chosen.Times {
		if span := &chosen.Times[i]; span.Relative {
			first, last := r.sampledSpan()
			length := float64(last - first)
			span.From = first + uint64(span.FromShare*length)
			span.To = first + uint64(span.ToShare*length)
			// Neighbouring slices share no sample, and the last one ends with the last sample.
			if span.ToShare >= 0.999999 {
				span.To = last
			} else if span.To > 0 {
				span.To--
			}
		}
	}
	return chosen, nil
}

func (r *Recording) newLocationTable(q *Query, budget *records.Budget) *resolve.Table {
	detail := resolve.Detail{UserLines: q.UserLines, WholeFunctions: q.WholeFunctions, ExactIn: q.ExactIn}
	return resolve.NewTable(&r.machine, detail, budget)
}
