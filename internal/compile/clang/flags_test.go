package clang

import (
	"slices"
	"strings"
	"testing"
)

func TestFlagsAreSplitAsByAShell(t *testing.T) {
	got, err := SplitFlags(` -O1  -I 'my headers' -DA=\"x\" "" -DB='$C\'`)
	want := []string{"-O1", "-I", "my headers", `-DA="x"`, "", `-DB=$C\`}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := SplitFlags(`-I 'open`); err == nil {
		t.Error("an open quote passed")
	}
}

func TestOnlyPathsAreMapped(t *testing.T) {
	got := MapPaths([]string{"-Ia", "-O1", "-include", "b.h", "-Dc"}, strings.ToUpper)
	if want := []string{"-IA", "-O1", "-include", "B.H", "-Dc"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzSplitFlags(f *testing.F) {
	f.Add(`-I 'a b' -DX=\"y\"`)
	f.Fuzz(func(t *testing.T, line string) {
		words, err := SplitFlags(line)
		if err != nil {
			return
		}
		quoted := ""
		for _, word := range words {
			quoted += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		if again, err := SplitFlags(quoted); err != nil || !slices.Equal(again, words) {
			t.Errorf("%q became %q: %v", words, again, err)
		}
	})
}
