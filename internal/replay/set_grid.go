package replay

import (
	"cmp"
	"slices"
	"sort"

	"hotbee/internal/profile"
)

// pairedCells is how many stretches of time a merged profile keeps its counted runs in. Twelve slices share it evenly.
const pairedCells = 240

// grid is the buckets of a merged profile, on the wall clock. Its width is 0 if time is not kept.
//
// Hosts count runs in intervals that overlap, and a recorder may count for only some of the time, so time alone does
// not say which samples go with which runs. For a query that pairs them, buckets therefore come in cells of two. The
// first has the runs and the samples of the intervals whose middles are in the cell. The second has uncounted samples.
type grid struct {
	profile.Span
	width   uint64
	buckets int
	paired  bool
}

func (s *Set) newGrid(q *Query) (_ *grid, err error) {
	g := &grid{buckets: q.Buckets, paired: q.PairsRuns}
	if q.Buckets == 0 && q.BucketWidth == 0 {
		return g, nil
	}
	for _, m := range s.choose() {
		m.measure()
		if m.fault == nil && s.period.meets(m.span) {
			g.Span = g.Join(m.span)
		}
	}
	g.Start = max(g.Start, s.period.span().Start)
	g.End = max(min(g.End, s.period.span().End), g.Start)
	if q.BucketWidth != 0 {
		g.width = q.BucketWidth
		g.Start, g.buckets, err = q.bucketsOver(g.Start, g.End)
		return g, err
	}
	if g.paired {
		g.buckets = 2 * pairedCells
	}
	g.width = (g.End-g.Start)/uint64(g.buckets) + 1
	return g, nil
}

func (g *grid) bucketAt(wall uint64) int32 {
	return int32(min((max(wall, g.Start)-g.Start)/g.width, uint64(g.buckets-1)))
}

func (g *grid) edge(bucket int32) uint64 { return g.Start + uint64(bucket)*g.width }

// place has a member's query keep time by the grid, and tells its part what the buckets of that query stand for.
func (g *grid) place(m *openMember, q *Query, part *profile.Part) {
	if g.width == 0 {
		return
	}
	var counted []profile.Span
	if g.paired {
		byEnd := func(a, b profile.Span) int { return cmp.Compare(a.End, b.End) }
		counted = slices.SortedFunc(slices.Values(m.scanned.Intervals), byEnd)
	}
	edges := []uint64{m.covers.Start}
	last := g.bucketAt(m.covers.End + m.offset)
	for bucket := g.bucketAt(m.covers.Start+m.offset) + 1; bucket <= last; bucket++ {
		edges = append(edges, g.edge(bucket)-m.offset)
	}
	for _, interval := range counted {
		edges = append(edges, interval.Start, interval.End)
	}
	slices.Sort(edges)
	q.Buckets, q.BucketWidth = 0, 0
	q.Edges = slices.Compact(edges)
	for _, edge := range q.Edges {
		part.Buckets = append(part.Buckets, g.bucketOf(edge, m.offset, counted))
	}
	if g.paired {
		part.CountedIn = func(end uint64) profile.Span {
			bucket := g.bucketOf(end-1, m.offset, counted) &^ 1
			return profile.Span{Start: g.edge(bucket), End: g.edge(bucket + 1)}
		}
	}
}

// bucketOf takes a time and the counted intervals on a member's clock.
func (g *grid) bucketOf(time, offset uint64, counted []profile.Span) int32 {
	if !g.paired {
		return g.bucketAt(time + offset)
	}
	i := sort.Search(len(counted), func(i int) bool { return counted[i].End > time })
	if i == len(counted) || time < counted[i].Start {
		return g.bucketAt(time+offset) | 1
	}
	middle := counted[i].Start + (counted[i].End-counted[i].Start)/2
	return g.bucketAt(middle+offset) &^ 1
}
