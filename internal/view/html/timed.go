package html

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// timed is a period that the page can cut to a span of the timeline.
type timed struct {
	Total uint64 `json:"total,omitempty"`
	// Over has pairs of a bucket and its period. It is left out if there is no timeline.
	Over []uint64 `json:"over,omitempty"`
}

func newTimed(total profile.Weight, series cost.Series) timed {
	t := timed{Total: total.Period}
	for bucket, weight := range series {
		if weight.Period > 0 {
			t.Over = append(t.Over, uint64(bucket), weight.Period)
		}
	}
	return t
}

// bucketsOf is 0 for an account without a timeline: its samples have no times, or stand for exact counts.
func bucketsOf(account *cost.Account) int {
	p := account.Profile
	if p.BucketWidth == 0 || p.End <= p.Start || account.Event.Unit().IsExact() {
		return 0
	}
	return Buckets
}

// tally sums samples into a timed.
type tally struct {
	total  profile.Weight
	series cost.Series
}

func newTally(account *cost.Account) *tally {
	return &tally{series: make(cost.Series, bucketsOf(account))}
}

func (t *tally) add(s *profile.Sample) {
	t.total.Add(s)
	if len(t.series) > 0 {
		t.series[s.Bucket].Add(s)
	}
}

func (t *tally) timed() timed { return newTimed(t.total, t.series) }

// wholeOf is what shares are of.
func wholeOf(account *cost.Account, options Options) timed {
	whole := newTally(account)
	if options.Subject != "" {
		for _, entry := range account.Entries {
			whole.add(entry.Sample)
		}
		return whole.timed()
	}
	for i := range account.Profile.Samples {
		if s := &account.Profile.Samples[i]; account.Event.Has(s) {
			whole.add(s)
		}
	}
	return whole.timed()
}

// helperRow is a row of 'report --sort helper,map'.
type helperRow struct {
	timed
	Name string `json:"name"`
	Map  string `json:"map"`
}

func helpersOf(account *cost.Account) (rows []helperRow) {
	tallies := map[[2]string]*tally{}
	for _, entry := range account.Entries {
		if entry.Charge.Load == nil {
			continue
		}
		callee := account.Helper(entry)
		key := [2]string{callee.Label(), callee.Map}
		if key[0] == "" {
			continue
		}
		if tallies[key] == nil {
			tallies[key] = newTally(account)
		}
		tallies[key].add(entry.Sample)
	}
	for key, sum := range tallies {
		rows = append(rows, helperRow{sum.timed(), key[0], key[1]})
	}
	slices.SortFunc(rows, func(a, b helperRow) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Map, b.Map))
	})
	return rows
}

type threadRow struct {
	timed
	Name string `json:"name"`
}

// threadLanes is how many threads the timeline shows apart.
const threadLanes = 6

// threadsOf has the costliest threads, and then one row for all others.
func threadsOf(account *cost.Account) []threadRow {
	if bucketsOf(account) == 0 {
		return nil
	}
	threads := account.Profile.Threads
	names := make([]string, len(threads))
	for id := range threads {
		names[id] = threadName(&threads[id])
	}
	weights := make([]profile.Weight, len(threads))
	for _, entry := range account.Entries {
		weights[entry.Thread].Add(entry.Sample)
	}
	periods := map[string]uint64{}
	for id, weight := range weights {
		if weight.Count > 0 {
			periods[names[id]] += weight.Period
		}
	}
	ranked := slices.SortedFunc(maps.Keys(periods), func(a, b string) int {
		return cmp.Or(cmp.Compare(periods[b], periods[a]), cmp.Compare(a, b))
	})
	if rest := len(ranked) - threadLanes; rest > 1 {
		ranked = append(ranked[:threadLanes], term.Plural(rest, "more thread"))
	}
	lanes := make([]*tally, len(ranked))
	for i := range lanes {
		lanes[i] = newTally(account)
	}
	laneOf := make([]int, len(threads))
	for id, name := range names {
		laneOf[id] = slices.Index(ranked, name)
		if laneOf[id] < 0 {
			laneOf[id] = len(ranked) - 1
		}
	}
	for _, entry := range account.Entries {
		lanes[laneOf[entry.Thread]].add(entry.Sample)
	}
	rows := make([]threadRow, len(ranked))
	for i, name := range ranked {
		rows[i] = threadRow{lanes[i].timed(), name}
	}
	return rows
}

func threadName(thread *profile.Thread) string {
	if thread.Tid < 0 {
		return thread.Comm
	}
	return fmt.Sprintf("%s(%d)", thread.Comm, thread.Tid)
}
