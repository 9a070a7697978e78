package diff

import (
	"testing"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

// steadyRounds take so many nanoseconds per run.
func steadyRounds(perRun uint64) (rounds []annex.Round) {
	const runs, clock = 1000, 20
	for i := range uint64(testIntervals) {
		rounds = append(rounds, annex.Round{
			End:     (i + 1) * intervalTime,
			Program: annex.Timing{Runs: runs, Time: runs * (perRun + clock)},
			Empty:   annex.Timing{Runs: runs, Time: runs * clock},
		})
	}
	return rounds
}

// tested costs 1000 ns in its steady state. A first pass of 0 is that of a program without state.
func tested(firstPass uint64) *profile.Profile {
	p := original()
	verdicts := []annex.Verdict{{Name: "XDP_PASS", Runs: 1000}}
	run := &annex.TestRun{ProgramID: p.Loads[0].ID, Rounds: steadyRounds(1000), Verdicts: verdicts}
	run.Stateless = firstPass == 0
	if !run.Stateless {
		run.FirstPass = annex.Passes{Rounds: steadyRounds(firstPass), Verdicts: verdicts}
	}
	p.TestRuns = []*annex.TestRun{run}
	return p
}

func TestTheGateSeesTheFirstPass(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after uint64
		fails         bool
	}{
		{"new flows cost more", 3000, 3200, true},
		{"new flows cost the same", 3000, 3000, false},
		{"new flows cost less", 3000, 2000, false},
		{"state is new", 0, 3000, true},
		{"like the steady state, and barely above the limit", 1000, 1060, false},
		{"like the steady state, and plainly above the limit", 1000, 1150, true},
	} {
		found := compare(t, tested(c.before), tested(c.after)).Regressions(5)
		if fails := len(found) == 1 && found[0].InFirstPass; fails != c.fails || len(found) > 1 {
			t.Errorf("%s: regressions %+v", c.name, found)
		}
	}
}

func TestWithoutStateThereIsNoFirstPassToCompare(t *testing.T) {
	if first := compare(t, tested(0), tested(0)).Programs[0].FirstPass; first != nil {
		t.Errorf("the first pass is %+v", first)
	}
}
