package cpulist

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "hotbee/internal/testkit" // seeds rapid
)

func TestCPUListsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cpus := rapid.SliceOfDistinct(rapid.IntRange(0, 40), rapid.ID).Draw(t, "cpus")
		slices.Sort(cpus)
		got, err := Parse(Format(cpus) + "\n")
		if err != nil || !slices.Equal(got, cpus) {
			t.Fatalf("%q gave %v, %v", Format(cpus), got, err)
		}
	})
	if got, _ := Parse("8,0-3,2"); Format(got) != "0-3,8" {
		t.Errorf("got %v", got)
	}
	for _, bad := range []string{"a", "3-1", "1,,2", "-1", "1-", "0-4000000000"} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
