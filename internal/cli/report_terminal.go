package cli

import (
	"context"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/tui"
)

func init() { browseReport = browseInTerminal }

func browseInTerminal(a *app, r *replay.Recording, p *profile.Profile, filter profile.Filter) error {
	if !tui.Possible(a.stdin, a.stdout) || p.Events[p.MainEvent()].Samples == 0 {
		return printOverview(a, p, filter)
	}
	err := tui.Report(context.Background(), a.stdin, a.stdout, tui.Recording{
		Name: r.Name, Profile: p, Filter: filter, Files: annotate.Disk{Open: r.Binary, SymFS: r.SymFS()},
	})
	// The screen is gone now, and these should outlast it.
	a.warn(p.Warnings)
	return err
}
