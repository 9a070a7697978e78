package report

import (
	"slices"
	"strings"

	"hotbee/internal/profile"
)

// Arrangement is how tables are put together for the eye. The zero value leaves each event its flat table.
type Arrangement struct {
	// Groups sets the events of each recorded group side by side, or all events where none was recorded in one.
	Groups bool
	// Hierarchy has rows by the first key alone, under each those by the first two, and so on.
	Hierarchy bool
}

// Arrange is Tables in some arrangement.
func Arrange(p *profile.Profile, events []profile.Event, options Options, how Arrangement) (tables []Table) {
	if how == (Arrangement{}) {
		return Tables(p, events, options)
	}
	events = slices.DeleteFunc(slices.Clone(events), func(event profile.Event) bool { return !event.IsShown() })
	groups := slices.Collect(slices.Chunk(events, 1))
	if how.Groups {
		groups = groupsOf(p, events)
	}
	for _, group := range groups {
		if how.Hierarchy {
			tables = append(tables, hierarchy(p, group, options))
		} else {
			tables = append(tables, sideBySide(p, group, options))
		}
	}
	return tables
}

func groupsOf(p *profile.Profile, events []profile.Event) (groups [][]profile.Event) {
	if len(p.Header.Groups) == 0 && len(events) > 0 {
		return [][]profile.Event{events}
	}
	indexOf := map[uint32]int{} // by leader
	for _, event := range events {
		leader := uint32(event.Parts[0])
		for _, group := range p.Header.Groups {
			if uint32(event.Parts[0])-group.Leader < group.Length {
				leader = group.Leader
			}
		}
		if at, known := indexOf[leader]; known {
			groups[at] = append(groups[at], event)
		} else {
			indexOf[leader] = len(groups)
			groups = append(groups, []profile.Event{event})
		}
	}
	return groups
}

// identity is what a row is known by in another table of the same keys, or by its first few in one of fewer.
type identity struct {
	values string
	kind   profile.Kind
}

func (r *Row) identity(keys []Key) identity {
	id := identity{values: strings.Join(r.Values[:len(keys)], valueEnd)}
	if namesFunctions(keys) {
		id.kind = r.Kind()
	}
	return id
}

// sideBySide is the first event's table, with the others beside it. As in perf, the limit goes by the first alone.
func sideBySide(p *profile.Profile, events []profile.Event, options Options) Table {
	table := TableOf(p, events[0], options)
	if len(events) == 1 {
		return table
	}
	indexOf := map[identity]int{}
	for i := range table.Rows {
		table.Rows[i].Beside = make([]Row, len(events)-1)
		indexOf[table.Rows[i].identity(options.Keys)] = i
	}
	whole := options
	whole.MinPercent, whole.Graph = 0, nil
	for i, event := range events[1:] {
		other := TableOf(p, event, whole)
		for _, row := range other.Rows {
			id := row.identity(options.Keys)
			if _, known := indexOf[id]; !known && options.MinPercent == 0 {
				indexOf[id] = len(table.Rows)
				table.Rows = append(table.Rows, Row{Values: row.Values, Function: row.Function, Beside: make([]Row, len(events)-1)})
			}
			if at, known := indexOf[id]; known {
				table.Rows[at].Beside[i] = row
			}
		}
		other.Rows = nil
		table.Beside = append(table.Beside, other)
	}
	return table
}

// hierarchy sums each level by itself, since the totals of a row's parts do not add up to its own.
func hierarchy(p *profile.Profile, events []profile.Event, options Options) (table Table) {
	keys := options.Keys
	// below has each level's rows, by the row above them.
	below := make([]map[identity][]Row, len(keys))
	for depth := len(keys) - 1; depth >= 0; depth-- {
		options.Keys = keys[:depth+1]
		table = sideBySide(p, events, options)
		options.Graph = nil // only the innermost rows have them
		below[depth] = map[identity][]Row{}
		for _, row := range table.Rows {
			parent := row.identity(keys[:depth])
			below[depth][parent] = append(below[depth][parent], row)
		}
	}
	table.Rows = nil
	var add func(rows []Row, depth int)
	add = func(rows []Row, depth int) {
		for _, row := range rows {
			table.Rows = append(table.Rows, row)
			if depth+1 < len(keys) {
				add(below[depth+1][row.identity(keys[:depth+1])], depth+1)
			}
		}
	}
	add(below[0][identity{}], 0)
	return table
}
