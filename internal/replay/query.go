package replay

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/format/perfdata"
)

// Query says which samples a pass takes, and what it keeps of them. Each detail costs time and memory.
type Query struct {
	Stacks  bool // callers; attribution to programs needs them
	Threads bool // pids and tids; names are always kept
	CPUs    bool
	// Buckets, if not 0, keeps time in at most this many equal buckets.
	Buckets int
	// UserLines reads the source lines and inlined calls of user code from its binaries.
	UserLines bool
	// WholeFunctions gives each function outside BPF one location, which is much faster. UserLines overrides it.
	WholeFunctions bool
	// CountOnly resolves no address at all: every sample is at one unknown location.
	CountOnly bool

	// Itrace says which events to make of a hardware trace. If it is nil, every instruction is a sample, with its callers.
	Itrace *Itrace

	OnlyCPUs  []int32
	OnlyTimes []TimeRange
}

// TimeRange is a span of a recording, with both ends included.
type TimeRange struct {
	// From and To are nanoseconds on the events' clock.
	From, To uint64
	// Relative says that the span is given by FromShare and ToShare instead, which go from 0 to 1.
	Relative           bool
	FromShare, ToShare float64
}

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
			return nil, fmt.Errorf("--time %q: %w; write START,STOP in seconds as script prints them, 10%%-20%% or 10%%/2", field, err)
		}
		ranges = append(ranges, span)
	}
	return ranges, nil
}

func parseSeconds(field string) (TimeRange, error) {
	from, to, _ := strings.Cut(field, ",")
	span := TimeRange{To: math.MaxUint64}
	for text, ns := range map[*string]*uint64{&from: &span.From, &to: &span.To} {
		if *text == "" {
			continue
		}
		seconds, fraction, _ := strings.Cut(*text, ".")
		var err error
		if *ns, err = strconv.ParseUint(seconds+(fraction + "000000000")[:9], 10, 64); err != nil || len(fraction) > 9 {
			return span, errors.New("a time is not a number of seconds")
		}
	}
	if span.From > span.To {
		return span, errors.New("it ends before it starts")
	}
	return span, nil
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
type selection struct {
	cpus  []int32
	times []TimeRange
}

func (r *Recording) selection(q *Query) (selection, error) {
	chosen := selection{q.OnlyCPUs, slices.Clone(q.OnlyTimes)}
	if len(chosen.cpus) > 0 && !r.samplesHave(perfdata.SampleCPU) {
		return chosen, fmt.Errorf("the samples of %s do not say which CPU they are from", r.Name)
	}
	if len(chosen.times) > 0 && !r.samplesHave(perfdata.SampleTime) {
		return chosen, fmt.Errorf("the samples of %s have no times", r.Name)
	}
	for i := range chosen.times {
		if span := &chosen.times[i]; span.Relative {
			index, err := r.sampleTimes()
			if err != nil {
				return chosen, err
			}
			length := float64(index.last - index.first)
			span.From, span.To = index.first+uint64(span.FromShare*length), index.first+uint64(span.ToShare*length)
			// Neighbouring slices share no sample, and the last one ends with the last sample.
			if span.ToShare >= 0.999999 {
				span.To = index.last
			} else if span.To > 0 {
				span.To--
			}
		}
	}
	return chosen, nil
}

func (r *Recording) samplesHave(field perfdata.SampleType) bool {
	return slices.ContainsFunc(r.File.Events, func(e perfdata.Event) bool { return e.Attr.SampleType&field != 0 })
}

func (s *selection) keeps(origin *perfdata.Origin) bool {
	if len(s.cpus) > 0 && !slices.Contains(s.cpus, origin.CPU) {
		return false
	}
	for _, span := range s.times {
		if span.From <= origin.Time && origin.Time <= span.To {
			return true
		}
	}
	return len(s.times) == 0
}
