package top

import (
	"hotbee/internal/capture/runstats"
	"hotbee/internal/format/annex"
	"hotbee/internal/workflow/record"
)

// countRuns polls the kernel's run statistics once at the end of each window. It holds no program, so it
// delays no unload. It keeps idle programs listed: one that a window's statistics lack was gone by its end.
func countRuns() *record.Extension {
	var poller *runstats.Poller
	return &record.Extension{
		Plan: func(*record.Plan) (err error) {
			poller, err = runstats.NewPoller()
			return err
		},
		Program: func(_ *record.Stream, program *annex.Program, _ int, _ bool) error {
			poller.Watch(program.ID)
			return nil
		},
		Started: func(*record.Stream) error {
			poller.Begin()
			return nil
		},
		End: func(stream *record.Stream, _ bool) error {
			stats, _ := poller.Poll() // the runs that it could not read come with a later window
			stream.Annex(stats)
			return nil
		},
		Close: func() {
			if poller != nil {
				poller.Close()
			}
		},
	}
}
