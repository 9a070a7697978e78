package cost

import "hotbee/internal/profile"

// BreakdownOfAll is BreakdownOf for all functions, as far as a comparison needs it: functions have their Own and
// Total, and lines only their Own. So a caller's frame takes a few steps through small tables, which is many times
// faster. The detail must have Slices.
func (a *Account) BreakdownOfAll(detail Detail) *Breakdown {
	t := &allCode{
		builder: a.newBuilder(detail),
		places:  make([]placeInAll, len(a.Profile.Locations)),
		numbers: map[*Function]int32{},
	}
	for _, entry := range a.Entries {
		if t.begin(entry) {
			t.add(entry.Sample)
		}
	}
	t.shareOutOwn()
	for number, function := range t.functions {
		function.TotalSeries = t.totals[number*detail.Slices:][:detail.Slices:detail.Slices]
		function.Total = function.TotalSeries.sum()
	}
	return t.finish()
}

type allCode struct {
	*builder
	places []placeInAll // by location
	// around has, place after place, the numbers of the functions that it is inside.
	around  []int32
	numbers map[*Function]int32

	// These go by a function's number, and totals then by slice.
	functions []*Function
	last      []*profile.Sample
	totals    []profile.Weight
	// own has the series of the places with samples, one after another.
	own []profile.Weight
}

// placeInAll has a range of around, which is empty until the place is met, and the end of its series in own, or 0.
type placeInAll struct{ start, end, ownEnd int32 }

func (t *allCode) add(s *profile.Sample) {
	t.breakdown.Weight.Add(s)
	t.addTo(&t.breakdown.Series)
	for _, id := range s.Stack {
		place := &t.places[id]
		if place.end == 0 {
			t.meet(place, t.siteOf(id))
		}
		for _, number := range t.around[place.start:place.end] {
			// Recursion counts once.
			if t.last[number] != s {
				t.last[number] = s
				t.totals[int(number)*t.detail.Slices+t.slice].Add(s)
			}
		}
	}
	leaf := &t.places[s.Stack[0]]
	if leaf.ownEnd == 0 {
		t.own = append(t.own, make(Series, t.detail.Slices)...)
		leaf.ownEnd = int32(len(t.own))
	}
	t.ownSeries(leaf)[t.slice].Add(s)
}

func (t *allCode) ownSeries(place *placeInAll) Series {
	return t.own[int(place.ownEnd)-t.detail.Slices : place.ownEnd]
}

func (t *allCode) meet(place *placeInAll, at *site) {
	place.start = int32(len(t.around))
	t.around = append(t.around, t.numberOf(at.compiled.Function))
	for _, line := range at.written {
		t.around = append(t.around, t.numberOf(line.Function))
	}
	place.end = int32(len(t.around))
}

func (t *allCode) numberOf(function *Function) int32 {
	number, known := t.numbers[function]
	if !known {
		number = int32(len(t.functions))
		t.numbers[function] = number
		t.functions = append(t.functions, function)
		t.last = append(t.last, nil)
		t.totals = append(t.totals, make(Series, t.detail.Slices)...)
	}
	return number
}

func (t *allCode) shareOutOwn() {
	for id := range t.places {
		if t.places[id].ownEnd == 0 {
			continue
		}
		series := t.ownSeries(&t.places[id])
		at := t.siteOf(profile.LocationID(id))
		at.own = series.sum().Period
		for _, line := range []*Line{at.compiled, at.written[0]} {
			line.addOwn(series)
			line.Function.addOwn(series)
			if at.outweighs(line.costliest) {
				line.costliest = at
			}
		}
	}
}

func (p *Part) addOwn(series Series) {
	p.OwnSeries = p.OwnSeries.Plus(series)
	p.Own = p.OwnSeries.sum()
	p.Self = p.Own
}

func (s Series) sum() (all profile.Weight) {
	for _, weight := range s {
		all = all.Plus(weight)
	}
	return all
}
