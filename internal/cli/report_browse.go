package cli

import (
	"context"

	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/tui"
)

// browse is the interactive report. A long recording is read twice: for the first page, and behind that for the rest.
func (f *reportFlags) browse(a *app, set *replay.Set, query replay.Query) error {
	whole := query
	whole.Threads = true
	first := whole
	if allowsGlance(set, query, &f.selection.filter) {
		first = glanceOf(query)
	}
	p, err := f.overviewProfile(set, first)
	if err != nil {
		return err
	}
	if p.MainEvent().Samples == 0 {
		return printOverview(a, p, f.selection.filter)
	}
	recording := tui.Recording{Name: set.Name, Profile: p, Filter: f.selection.filter, Files: filesOf(set)}
	warnings := p.Warnings
	readAll := func(watch func(done, total int64) bool) (*profile.Profile, error) {
		whole.Watch = watch
		all, err := f.overviewProfile(set, whole)
		if err == nil {
			warnings = all.Warnings
		}
		return all, err
	}
	if first.OnlyCharges {
		err = tui.ReportEarly(context.Background(), a.stdin, a.stdout, recording, readAll)
	} else {
		err = tui.Report(context.Background(), a.stdin, a.stdout, recording)
	}
	// The screen is gone now, and these should outlast it.
	a.warn(warnings)
	return err
}
