package jsonview_test

import (
	"io"
	"testing"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/view/jsonview"
)

func TestAnnotateHasFunctionsAsCompiledAndAsWritten(t *testing.T) {
	compiled, written, err := annotate.BothWays(cost.Main(profileOf(t, newStory())), annotate.Options{}, "filter")
	if err != nil {
		t.Fatal(err)
	}
	d := printed(t, func(w io.Writer) error { return jsonview.Annotate(w, compiled, written, nil) })
	d.expect(map[string]string{
		"samples": "8", "position": "null", "warnings": "[]",
		"source_functions.0.own": "5", "source_functions.1.name": `"hash"`, "source_functions.1.own": "3",
	})
	d.at("functions.0").expect(map[string]string{
		"name": `"filter"`, "prog_ids": "[1]", "dso": "null", "signature": "null", "addr": `"0xffffffffc0000000"`,
		"self": "4", "own": "8", "total": "8",
	})
}
