package tracefmt

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
)

// printedSamples returns the text of each tracepoint sample in a recording, sorted.
func printedSamples(t *testing.T, path string) []string {
	file, err := perfdata.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var samples []perfdata.Sample
	err = file.Scan(func(_ *perfdata.Block, _ int, record perfdata.Record) error {
		if record.Type != perfdata.RecordSample {
			return nil
		}
		var sample perfdata.Sample
		err := file.Sample(record, &sample)
		sample.Raw = slices.Clone(sample.Raw)
		samples = append(samples, sample)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	data, err := ParseTracingData(file.Features[perfdata.FeatureTracingData])
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, sample := range samples {
		if attr := file.Events[sample.Event].Attr; attr.Type == perfdata.PMUTracepoint {
			format := data.ByID(attr.Config)
			if err := format.PrintError(); err != nil {
				t.Fatalf("%s: %v", format.FullName(), err)
			}
			lines = append(lines, strings.TrimSpace(string(format.AppendText(nil, sample.Raw, nil))))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestCorpusPrintsAsInPerf(t *testing.T) {
	corpus, perf := testkit.Corpus(t), testkit.NeedTool(t, "perf")
	for _, name := range []string{"awslabs+damo/perf.data", "KDAB+perfparser/probe.data.stream"} {
		path := filepath.Join(corpus, name)
		var want []string
		script := exec.Command(perf, "script", "-f", "-F", "trace:trace", "-i", path)
		for line := range strings.Lines(testkit.Succeed(t, script).Stdout) {
			want = append(want, strings.TrimSpace(line))
		}
		slices.Sort(want)
		if got := printedSamples(t, path); len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: got %d lines, perf %d:\n%.300q\n%.300q",
				name, len(got), len(want), strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	// Another program wrote this one, and perf 6.1 cannot read it.
	lines := printedSamples(t, filepath.Join(corpus, "microsoft+LinuxTracepoints/perf.data"))
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, " ==> next_comm=") }) {
		t.Errorf("no sched_switch among %d lines", len(lines))
	}
}
