package jsonview_test

import (
	"io"
	"testing"

	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/jsonview"
)

// runOf drives a program of a story at 80 ns a run.
func runOf(t *testing.T, s *story.Story, id uint32) document {
	t.Helper()
	round := annex.Round{
		End: 100, Program: annex.Timing{Runs: 10, Time: 1000}, Empty: annex.Timing{Runs: 10, Time: 200}, EmptyCalls: 350,
	}
	s.Annex(&annex.TestRun{Name: "prog.c", ProgramID: id, Rounds: []annex.Round{round, round}, Verdicts: []annex.Verdict{
		{Name: "XDP_PASS", Runs: 200, Timed: annex.Timing{Runs: 1, Time: 110}}, {Name: "XDP_DROP", Runs: 100},
	}})
	result, err := runcost.Summarize(runcost.VersionsOf("run.data", profileOf(t, s))[0])
	if err != nil {
		t.Fatal(err)
	}
	return printed(t, func(w io.Writer) error { return jsonview.Write(w, jsonview.NewRunResult(result)) })
}

func TestRun(t *testing.T) {
	runOf(t, newStory(), 1).expect(map[string]string{
		"file": `"prog.c"`, "prog": `"filter"`, "runs": "300", "ns_per_run": "80", "harness_ns_per_run": "35",
		"verdicts.0": `{"name":"XDP_PASS","runs":200,"percent":66.667,"ns_per_run":90}`,
		"verdicts.1": `{"name":"XDP_DROP","runs":100,"percent":33.333,"ns_per_run":null}`,
		"functions":  `[{"name":"filter","samples":8,"ns_per_run":80}]`,

		"source_functions.0.ns_per_run": "50", "source_functions.0.total.ns_per_run": "80",
		"source_functions.1.name": `"hash"`, "source_functions.1.ns_per_run": "30",

		"lines.0.calls":   `[{"helper":"htab_map_update_elem","map":null,"samples":4,"ns_per_run":40}]`,
		"lines.1.inlined": `[{"name":"hash","caller":{"file":"prog.c","line":11,"text":null}}]`,
		"notices.0.kind":  `"few_samples"`,
	})
}

func TestWithoutSamplesAFunctionsTimeIsNull(t *testing.T) {
	s := newStory()
	s.Load(unsampled("brief"), 7, 3)
	runOf(t, s, 2).expect(map[string]string{
		"ns_per_run": "80", "functions": `[{"name":"brief","samples":0,"ns_per_run":null}]`, "lines": "[]",
	})
}
