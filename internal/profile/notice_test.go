package profile_test

import (
	"testing"

	"hotbee/internal/profile"
)

func TestANoticeIsAddedOnce(t *testing.T) {
	about := func(program *profile.Program, percent float64, unlock string) profile.Notice {
		programs := []*profile.Program{program}
		return profile.Notice{Kind: profile.UnderLock, Programs: programs, Percent: percent, Names: []string{unlock}}
	}
	filter := &profile.Program{Name: "filter"}
	first := about(filter, 10, "unlock")
	for name, c := range map[string]struct {
		later          profile.Notice
		added, repeats bool
	}{
		"the same":           {about(filter, 10, "unlock"), false, true},
		"other figures":      {about(filter, 20, "unlock"), true, true},
		"a namesake":         {about(&profile.Program{Name: "filter"}, 10, "unlock"), true, true},
		"another program":    {about(&profile.Program{Name: "probe"}, 10, "unlock"), true, false},
		"another function":   {about(filter, 10, "restore"), true, false},
		"of another subject": {profile.Notice{Kind: profile.NoLines, Programs: first.Programs}, true, false},
	} {
		added := len(profile.AddNotice([]profile.Notice{first}, c.later)) == 2
		if added != c.added || c.later.Repeats(first) != c.repeats {
			t.Errorf("%s: added %v, repeats %v", name, added, c.later.Repeats(first))
		}
	}
}

func TestANoticeAppliesToItsProgramsOrToAll(t *testing.T) {
	filter := &profile.Program{Name: "filter"}
	namesake := &profile.Program{Name: "filter"}
	particular := profile.Notice{Kind: profile.NoLines, Programs: []*profile.Program{filter}}
	if !particular.AppliesTo(filter) || particular.AppliesTo(namesake) {
		t.Error("a notice about a program must apply to that one alone")
	}
	if general := (profile.Notice{Kind: profile.NoStacks}); !general.AppliesTo(filter) {
		t.Error("a notice about no program in particular must apply to any")
	}
}
