package cost_test

import (
	"testing"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

func kindsOf(notices []profile.Notice) (kinds []profile.NoticeKind) {
	for _, notice := range notices {
		kinds = append(kinds, notice.Kind)
	}
	return kinds
}

func TestALockIsNotedOnlyWhereItMisleads(t *testing.T) {
	notices := func(underLock int) []profile.Notice {
		filter := newFilter(1)
		s := newScene(filter)
		s.sample(100-underLock, filter.At(loops))
		s.sample(underLock, s.Kernel("bpf_spin_unlock"), after(filter, unlocks))
		a := cost.Main(s.profile(t))
		return a.LockNotice(a.Programs[0].Program, a.Programs[0].Breakdown())
	}
	expect(t, "at 1%", kindsOf(notices(1)), nil)
	got := notices(25)
	if len(got) != 1 || got[0].Kind != profile.UnderLock {
		t.Fatalf("at 25%%, got %v", got)
	}
	expect(t, "the share", got[0].Percent, 25)
	expect(t, "the place", got[0].Names, []string{"bpf_spin_unlock", "prog.c:14"})
}

func TestInliningIsNotedOnlyWhereNothingNamesIt(t *testing.T) {
	withoutObject := newFilter(2)
	withoutObject.Funcs[0].Name = "egress"
	withoutObject.Inlined = nil
	loads := newScene(newFilter(1), withoutObject, oneLiner(3, "plain")).profile(t).Loads
	expect(t, "with its object", kindsOf(cost.InliningNotice(loads[0])), nil)
	expect(t, "without", kindsOf(cost.InliningNotice(loads[1])), []profile.NoticeKind{profile.NoInlinedCalls})
	expect(t, "all in one file", kindsOf(cost.InliningNotice(loads[2])), nil)
}

func TestLinesAreMissedOnlyInCodeThatWasKept(t *testing.T) {
	load := newScene(oneLiner(1, "plain")).profile(t).Loads[0]
	expect(t, "with lines", kindsOf(cost.LinesNotice(load)), nil)
	load.Code.Raw.LineInfo = nil
	expect(t, "without lines", kindsOf(cost.LinesNotice(load)), []profile.NoticeKind{profile.NoLines})
	load.Code = nil
	expect(t, "without code", kindsOf(cost.LinesNotice(load)), nil)
}
