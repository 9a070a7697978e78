package cli

import (
	"fmt"
	"io"

	"hotbee/internal/analysis/runcost"
	"hotbee/internal/replay"
	"hotbee/internal/view/html"
)

// exportRunPage leaves the harness out of the page of one program, so that its shares are those that run prints.
func (a *app) exportRunPage(path string, recording *replay.Recording, run *runcost.TestRun) error {
	if path == "" || len(run.Attached) > 1 {
		return a.exportPage(path, recording)
	}
	flags := exportFlags{output: path}
	filter := &flags.selection.filter
	for _, load := range run.Program.Loads {
		filter.Programs = append(filter.Programs, fmt.Sprint(load.ID))
	}
	format := htmlFormat
	format.write = func(w io.Writer, job *exportJob) error {
		options := pageOptions(job)
		options.Subject = run.Program.Name
		options.Runs = []*runcost.TestRun{run}
		return html.Report(w, job.account, options)
	}
	return flags.export(a, replay.SetOf(recording), format)
}
