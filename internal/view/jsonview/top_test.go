package jsonview_test

import (
	"bytes"
	"io"
	"testing"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/format/annex"
	"hotbee/internal/view/jsonview"
)

func TestTopTellsIdleFromUncounted(t *testing.T) {
	s := newStory()
	s.Annex(&annex.Start{SystemWide: true})
	s.Keep(unsampled("idle"))
	count(s, annex.ProgramRuns{ID: 2})
	var history activity.History
	interval := history.Next(profileOf(t, s))
	d := printed(t, func(w io.Writer) error { return jsonview.Top(w, interval, activity.ByCPU) })
	if lines := bytes.Count(d.text, []byte("\n")); lines != 1 {
		t.Errorf("an interval takes %d lines", lines)
	}
	d.at("programs.0").expect(map[string]string{
		"name": `"filter"`, "owner": `"agent(7)"`, "samples": "8", "sampled_percent": "8",
		"cpu_percent": "null", "runs": "null", "run_time": "null", "runs_per_second": "null", "ns_per_run": "null",
	})
	d.at("programs.1").expect(map[string]string{
		"name": `"idle"`, "owner": "null", "attach": "null", "cpu_percent": "0", "runs": "0", "ns_per_run": "null",
	})
}
