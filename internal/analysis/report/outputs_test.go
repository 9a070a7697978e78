package report

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/profile"
)

func TestHeaviestOutputsAreTheFirstOfAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sums []outputSum
		for _, text := range rapid.SliceOfDistinct(rapid.String(), rapid.ID).Draw(t, "texts") {
			sums = append(sums, outputSum{text, profile.Weight{Count: 1, Period: rapid.Uint64Range(1, 3).Draw(t, "period")}})
		}
		most := rapid.IntRange(0, len(sums)).Draw(t, "most")
		all := heaviestOutputs(slices.Clone(sums), len(sums))
		if got := heaviestOutputs(sums, most); !slices.Equal(got, all[:most]) {
			t.Fatalf("got %v of %v", got, all)
		}
	})
}
