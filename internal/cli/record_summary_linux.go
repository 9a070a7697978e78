package cli

import (
	"fmt"
	"slices"

	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/workflow/record"
)

func recordSummary(s *record.Summary, flags *recordFlags) []string {
	where := flags.output
	if flags.output == "-" {
		where = "the pipe"
	} else if flags.switchOutput != "" {
		where = term.Plural(s.Windows, "file")
	}
	what := term.Plural(s.Samples, "sample")
	if slices.ContainsFunc(s.Events, record.IsTrace) {
		what = term.Bytes(s.TraceBytes) + " of hardware trace, " + what
	}
	lines := []string{fmt.Sprintf("recorded %s and %s in %s to %s (%s)", what,
		term.Plural(s.Programs, "BPF program"), term.Duration(float64(s.Duration)), where, term.Bytes(s.Bytes))}
	lines = append(lines, s.Lines...)
	lines = append(lines, recordLosses(s)...)
	if s.Throttled > 0 {
		times := term.Plural(s.Throttled, "time")
		lines = append(lines, "the kernel throttled sampling "+times+", which leaves gaps; lower the rate with -F or -c")
	}
	return lines
}

func recordLosses(s *record.Summary) (lines []string) {
	if s.Lost > 0 {
		lines = append(lines, fmt.Sprintf("lost %s (%s); try a lower rate (-F), larger rings (-m) or a faster disk",
			term.Plural(s.Lost, "sample"), term.Percent(100*float64(s.Lost)/float64(s.Lost+s.Samples))))
	}
	if s.TraceGaps > 0 {
		gaps := term.Plural(s.TraceGaps, "gap")
		lines = append(lines, "the hardware trace has "+gaps+" where its buffer was full; "+
			"try a larger one (-m ,SIZE), --filter or --snapshot")
	}
	if s.MissedPrograms > 0 {
		programs := term.Plural(s.MissedPrograms, "BPF program")
		lines = append(lines, "missed the code of "+programs+", of which only the name is kept")
	}
	if s.LostProgramEvents > 0 {
		records := term.Plural(s.LostProgramEvents, "record")
		lines = append(lines, "lost "+records+" of BPF loads and unloads, so some programs may lack even a name")
	}
	return lines
}

type recordJSON struct {
	Path              string   `json:"path"`
	Files             int      `json:"files"`
	Bytes             int64    `json:"bytes"`
	Duration          int64    `json:"duration"`
	Events            []string `json:"events"`
	Samples           uint64   `json:"samples"`
	Lost              uint64   `json:"lost"`
	Throttled         uint64   `json:"throttled"`
	Programs          uint64   `json:"programs"`
	MissedPrograms    uint64   `json:"missed_programs"`
	LostProgramEvents uint64   `json:"lost_program_events"`
	TraceBytes        int64    `json:"trace_bytes"`
	TraceGaps         uint64   `json:"trace_gaps"`
	Status            *int     `json:"status"`
	Warnings          []string `json:"warnings"`
	Details           []string `json:"details"`
}

func newRecordJSON(s *record.Summary, hasCommand bool) recordJSON {
	document := recordJSON{
		Path: s.Last.Path, Files: s.Windows, Bytes: s.Bytes, Duration: s.Duration.Nanoseconds(), Events: s.Events,
		Samples: s.Samples, Lost: s.Lost, Throttled: s.Throttled, TraceBytes: s.TraceBytes, TraceGaps: s.TraceGaps,
		Programs: s.Programs, MissedPrograms: s.MissedPrograms, LostProgramEvents: s.LostProgramEvents,
		Warnings: jsonview.List(s.Notes), Details: jsonview.List(s.Lines),
	}
	if hasCommand {
		document.Status = &s.Status
	}
	return document
}
