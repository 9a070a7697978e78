package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/cli"
	"hotbee/internal/testkit"
)

func TestReferenceIsCurrent(t *testing.T) {
	if diff := cmp.Diff(string(testkit.ReadFile(t, "../../docs/commands.md")), reference(cli.Tree())); diff != "" {
		t.Errorf("run 'make docs' (-committed +help):\n%s", diff)
	}
}

func TestRoffKeepsTextAsText(t *testing.T) {
	got := roff(".c files\n'a' \\n --json\n")
	want := `\&.c files` + "\n" + `\(aqa\(aq \en \-\-json`
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
