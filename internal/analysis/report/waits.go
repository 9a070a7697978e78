package report

import (
	"cmp"
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// Waits says who waited for what. Both lists have the longest first.
type Waits struct {
	States []WaitRow // with only their State
	Rows   []WaitRow
}

// WaitRow is the time that one function spent in one state and place.
type WaitRow struct {
	WaitPlace
	Weight profile.Weight
}

// WaitPlace is what tells WaitRows apart.
type WaitPlace struct {
	State profile.State
	Comm  string
	// Function is the one that Profile.Waiters gives. In is where its wait began, or "" if that is unknown.
	Function, In string
}

// WaitsOf arranges the account of an event that HasWaits.
func WaitsOf(a *cost.Account) Waits {
	p := a.Profile
	waiter := p.Waiters()
	states := map[WaitPlace]profile.Weight{}
	places := map[WaitPlace]profile.Weight{}
	for _, entry := range a.Entries {
		thread := &p.Threads[entry.Thread]
		place := WaitPlace{State: thread.State}
		states[place] = states[place].Plus(entry.Weight())

		frame := waiter(entry.Sample)
		place.Comm = thread.Comm
		place.Function = FrameName(p.FunctionAt(entry.Sample, frame))
		// A thread runs, and is preempted, in too many places for each to be worth a row.
		if frame > 0 && thread.State != profile.Running && thread.State != profile.Runnable {
			place.In = FrameName(p.FunctionAt(entry.Sample, 0))
		}
		places[place] = places[place].Plus(entry.Weight())
	}
	return Waits{States: longestFirst(states), Rows: longestFirst(places)}
}

func longestFirst(weights map[WaitPlace]profile.Weight) (rows []WaitRow) {
	for place, weight := range weights {
		rows = append(rows, WaitRow{place, weight})
	}
	slices.SortFunc(rows, func(a, b WaitRow) int {
		return cmp.Or(
			cmp.Compare(b.Weight.Period, a.Weight.Period), cmp.Compare(a.State, b.State),
			cmp.Compare(a.Comm, b.Comm), cmp.Compare(a.Function, b.Function), cmp.Compare(a.In, b.In),
		)
	})
	return rows
}
