package filtering

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"hotbee/internal/capture/filter"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// Results says how many events each filter saw and kept, and warns of those that none could see.
func Results(set *filter.Set, filters []*filter.Filter) (lines []string, warnings []profile.Notice, err error) {
	hasUserProbe := false
	for _, f := range filters {
		counts, err := f.Counts()
		if err != nil {
			return nil, nil, err
		}
		if f.HasTest() {
			name := "--filter"
			if f.Program != nil {
				name = f.Program.Name
			}
			seen := term.Plural(counts.Seen, "event")
			lines = append(lines, fmt.Sprintf("%s: %s saw %s and kept %s", f.Event, name, seen, term.Count(counts.Kept)))
		}
		if counts.Missed > 0 {
			warnings = append(warnings, profile.Notice{Kind: profile.HitsSkipped, Event: f.Event, Count: counts.Missed})
		}
		if counts.Unreadable > 0 {
			notice := profile.Notice{Kind: profile.ArgumentsUnreadable, Event: f.Event, Count: counts.Unreadable}
			warnings = append(warnings, notice)
		}
		hasUserProbe = hasUserProbe || f.Probe != nil && f.Probe.User
	}
	if !hasUserProbe {
		return lines, warnings, nil
	}
	for _, pid := range slices.Sorted(maps.Keys(set.StandIns)) {
		names := []string{strconv.Itoa(pid), strconv.Itoa(set.StandIns[pid])}
		warnings = append(warnings, profile.Notice{Kind: profile.UprobesNeedLeader, Names: names})
	}
	if started := set.Unprobed(); started > 0 {
		warnings = append(warnings, profile.Notice{Kind: profile.TasksUnprobed, Count: started})
	}
	return lines, warnings, nil
}
