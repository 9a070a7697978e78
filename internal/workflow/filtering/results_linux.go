package filtering

import (
	"fmt"

	"hotbee/internal/capture/filter"
	"hotbee/internal/view/term"
)

// Results says how many events each filter saw and kept, and warns of those that none could see.
func Results(set *filter.Set, filters []*filter.Filter) (lines, warnings []string, err error) {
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
			warnings = append(warnings, fmt.Sprintf(
				"%s: the kernel skipped %s, of any task, because a BPF program was already running on that CPU",
				f.Event, term.Plural(counts.Missed, "hit")))
		}
		hasUserProbe = hasUserProbe || f.Probe != nil && f.Probe.User
	}
	if started := set.Unprobed(); hasUserProbe && started > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"user probes were not in the %s that the target forked meanwhile; -a probes every process",
			term.Plural(started, "task")))
	}
	return lines, warnings, nil
}
