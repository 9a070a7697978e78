package agreement

import (
	"bytes"
	"encoding/json"
	"testing"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/jsonview"
)

type jsonLine struct {
	File           string
	Line           int
	Samples, Total uint64
}

func overviewJSON(t *testing.T, s subject) facts {
	type document struct {
		Programs []struct {
			Name            string
			Samples, Runs   uint64
			SourceFunctions []struct {
				Name           string
				Samples, Total uint64
				Lines          []jsonLine
			} `json:"source_functions"`
		}
	}
	got := facts{}
	for _, program := range testkit.JSON[document](t, s.args("report", "--json")...).Programs {
		got.add(inProgram, program.Name, "", program.Samples)
		got.add(runsOf, program.Name, "", program.Runs)
		for _, function := range program.SourceFunctions {
			got.add(ownOf, program.Name, function.Name, function.Samples)
			got.add(totalOf, program.Name, function.Name, function.Total)
			for _, line := range function.Lines {
				got.add(onLine, program.Name, place(line.File, line.Line), line.Samples)
			}
		}
	}
	return got
}

func tablesJSON(t *testing.T, s subject) facts {
	type document struct {
		Events []struct {
			Rows []struct {
				tableRow
				Srcline string
			}
		}
	}
	read := func(key string) (table []tableRow) {
		args := s.args("report", "--inline", "--json", "--sort", "prog,"+key)
		for _, row := range testkit.JSON[document](t, args...).Events[0].Rows {
			row.Line = row.Srcline
			table = append(table, row.tableRow)
		}
		return table
	}
	return factsOfTables(read("func"), read("srcline"))
}

func annotateJSON(t *testing.T, s subject) facts {
	type document struct {
		Samples         uint64
		SourceFunctions []struct {
			Name       string
			Own, Total uint64
			Lines      []jsonLine
		} `json:"source_functions"`
	}
	got := facts{}
	for program := range runs {
		annotation := testkit.JSON[document](t, s.args("annotate", "--json", program)...)
		got.add(inProgram, program, "", annotation.Samples)
		for _, function := range annotation.SourceFunctions {
			got.add(ownOf, program, function.Name, function.Own)
			got.add(totalOf, program, function.Name, function.Total)
			for _, line := range function.Lines {
				got.add(throughLine, program, place(line.File, line.Line), line.Total)
			}
		}
	}
	return got
}

func diffJSON(t *testing.T, s subject) facts {
	type row struct{ Costs []struct{ Value float64 } }
	type document struct {
		Programs []struct {
			row
			Name   string
			Counts []struct{ Runs uint64 }
		}
		SourceFunctions []struct {
			row
			Name, Prog string
			Total      row
			Lines      []struct {
				row
				Sources []jsonLine
			}
		} `json:"source_functions"`
	}
	comparison := testkit.JSON[document](t, s.args("diff", "--json")...)
	got := facts{}
	counted := map[string]uint64{}
	samples := func(program string, r row) uint64 { return samplesIn(r.Costs[1].Value * float64(counted[program])) }
	for _, program := range comparison.Programs {
		counted[program.Name] = program.Counts[1].Runs
		got.add(runsOf, program.Name, "", counted[program.Name])
		got.add(inProgram, program.Name, "", samples(program.Name, program.row))
	}
	for _, function := range comparison.SourceFunctions {
		got.add(ownOf, function.Prog, function.Name, samples(function.Prog, function.row))
		got.add(totalOf, function.Prog, function.Name, samples(function.Prog, function.Total))
		for _, line := range function.Lines {
			got.add(onLine, function.Prog, place(line.Sources[1].File, line.Sources[1].Line), samples(function.Prog, line.row))
		}
	}
	return got
}

// replayed is for the live commands, which read their own recordings from memory.
func (s subject) replayed(t *testing.T, told *story.Story) *profile.Profile {
	t.Helper()
	times, err := replay.ParseTimes(s.time)
	if err != nil {
		t.Fatal(err)
	}
	recording, err := replay.OpenBytes("the story", told.Bytes(t), replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer recording.Close()
	p, err := recording.Profile(replay.Query{Stacks: true, Buckets: runcost.Buckets, OnlyTimes: times})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func decode[T any](t *testing.T, text []byte) (document T) {
	t.Helper()
	if err := json.Unmarshal(text, &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func topJSON(t *testing.T, s subject) facts {
	type document struct {
		Programs []struct {
			Name          string
			Samples, Runs uint64
		}
	}
	var out bytes.Buffer
	interval := new(activity.History).Next(s.replayed(t, record()))
	if err := jsonview.Top(&out, interval, activity.ByCPU); err != nil {
		t.Fatal(err)
	}
	got := facts{}
	for _, load := range decode[document](t, out.Bytes()).Programs {
		got.add(inProgram, load.Name, "", load.Samples)
		got.add(runsOf, load.Name, "", load.Runs)
	}
	return got
}

// runJSON makes a test run of the recording. Its time per run is such that a nanosecond is a sample.
func runJSON(t *testing.T, s subject) facts {
	told := record()
	samples := s.want[string(inProgram)+": egress"]
	round := annex.Round{Program: annex.Timing{Runs: 1, Time: samples}, Empty: annex.Timing{Runs: 1}}
	told.Annex(&annex.TestRun{ProgramID: egressID, Rounds: []annex.Round{round}})
	summary, err := runcost.Summarize(runcost.VersionsOf("the story", s.replayed(t, told))[0])
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := jsonview.Write(&out, jsonview.NewRunResult(summary)); err != nil {
		t.Fatal(err)
	}
	type share struct {
		Time float64 `json:"ns_per_run"`
	}
	type document struct {
		share
		SourceFunctions []struct {
			share
			Name  string
			Total share
		} `json:"source_functions"`
		Lines []struct {
			share
			File string
			Line int
		}
	}
	result := decode[document](t, out.Bytes())
	got := facts{}
	got.add(inProgram, "egress", "", uint64(result.Time))
	for _, function := range result.SourceFunctions {
		got.add(ownOf, "egress", function.Name, uint64(function.Time))
		got.add(totalOf, "egress", function.Name, uint64(function.Total.Time))
	}
	for _, line := range result.Lines {
		got.add(onLine, "egress", place(line.File, line.Line), uint64(line.Time))
	}
	return got
}
