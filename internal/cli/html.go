package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/loadcost"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/base/wording"
	"hotbee/internal/replay"
	"hotbee/internal/view/html"
)

// htmlFlag is how the commands whose -o keeps a recording name a page.
const htmlFlag = "html"

var htmlFormat = exportFormat{
	name: "html", extensions: []string{".html", ".htm"}, hasAllEvents: true, hasTotals: true,
	refine: func(q *replay.Query) {
		q.Buckets = html.Buckets
		q.Threads = true
	},
	exactIn: html.ExactIn,
	write:   writeReportPage,
}

func pageOptions(job *exportJob) html.Options {
	return html.Options{Title: filepath.Base(job.set.Name), Files: filesOf(job.set), ExactIn: job.exactIn}
}

func writeReportPage(w io.Writer, job *exportJob) error {
	options := pageOptions(job)
	options.Filter = job.flags.spellFilter()
	// A test run's result is of all its samples, so it does not go with a part of them.
	if len(job.account.Profile.TestRuns) > 0 && options.Filter == "" {
		if err := addResults(&options, job.set); err != nil {
			return err
		}
	}
	return html.Report(w, job.account, options)
}

func addResults(options *html.Options, set *replay.Set) error {
	versions, err := versionsInSet(set, replay.Query{})
	if err != nil {
		return err
	}
	var files []string
	for _, version := range versions {
		if version.IsVerified() {
			options.Verified = append(options.Verified, loadcost.Of(version.Profile, version.TestRun))
			files = append(files, version.TestRun.Name)
		} else if run, err := runcost.Summarize(version); err == nil { // or else the samples are all that is left
			options.Runs = append(options.Runs, run)
		}
	}
	if len(files) > 0 {
		const shown = 4
		options.Title = wording.List(files, shown)
	}
	return nil
}

// spellFilter gives the flags that choose among an event's samples.
func (f *exportFlags) spellFilter() string {
	filter := &f.selection.filter
	var words []string
	for _, flag := range [][2]string{
		{"--prog", commaList(filter.Programs)},
		{"--symbols", commaList(filter.Symbols)},
		{"--dsos", commaList(filter.Objects)},
		{"--comms", commaList(filter.Comms)},
		{"--pid", commaList(filter.Pids)},
		{"--tid", commaList(filter.Tids)},
		{"--cpu", f.selection.cpus},
		{"--time", f.selection.times},
		{"--since", momentFlag{&f.selection.period.Since}.String()},
		{"--until", momentFlag{&f.selection.period.Until}.String()},
		{"--state", commaList(f.event.states)},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	return strings.Join(words, " ")
}

func commaList[T string | int32](values []T) string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = fmt.Sprint(value)
	}
	return strings.Join(words, ",")
}

// exportPage writes a recording's HTML report, if a path is given.
func (a *app) exportPage(path string, recording *replay.Recording) error {
	if path == "" {
		return nil
	}
	flags := exportFlags{output: path}
	return flags.export(a, replay.SetOf(recording), htmlFormat)
}

// exportDiffPage writes a comparison as HTML, if a path is given.
func (a *app) exportDiffPage(path string, result *diff.Result) error {
	if path == "" {
		return nil
	}
	write := func(w io.Writer) error { return html.Diff(w, result) }
	if err := a.writeOutput(path, write); err != nil {
		return err
	}
	a.note("wrote the comparison to " + path)
	return nil
}
