package script

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestHexAgreesWithFmt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Uint64().Draw(t, "n")
		for shift := range 65 {
			got := string(appendHex(appendAddress(nil, n>>shift), n>>shift))
			if want := fmt.Sprintf("%16x%[1]x", n>>shift); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}
