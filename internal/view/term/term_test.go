package term

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"plain":        "plain",
		"größe":        "größe",
		"\x1b[2Jx\n":   `\x1b[2Jx\x0a`,
		"a\u009b\xffb": `a\u009b\xffb`,
		"a\u202eb":     `a\u202eb`,
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCleanLeavesNoControlCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		got := Clean(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestNumbers(t *testing.T) {
	for got, want := range map[string]string{
		Count(1234567):      "1,234,567",
		Count(-123):         "-123",
		Plural(1, "sample"): "1 sample",
		Duration(999.7):     "1.00 µs",
		Duration(45600):     "45.6 µs",
		Duration(2e12):      "2000 s",
		Bytes(208_000_000):  "208 MB",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTableAlignsCleansAndFits(t *testing.T) {
	table := Table{Columns: []Column{{"N", true}, {"Name", false}}}
	table.Add("100", "a\x1bb")
	table.Add("2", "a name that is too long")
	var out strings.Builder
	if err := table.Write(&out, Style{Width: 16}); err != nil {
		t.Fatal(err)
	}
	if want := "  N  Name\n100  a\\x1bb\n  2  a name tha…\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestMarkedCells(t *testing.T) {
	table := Table{Indent: "  ", Columns: []Column{{Title: "Runs", Right: true}, {Title: "Name"}}}
	table.Add("", "no\tmark\vhere")
	var out strings.Builder
	if err := table.Write(&out, Style{MarksCells: true}); err != nil {
		t.Fatal(err)
	}
	if want := "\vRuns\tName\n\v\tno mark\\x0bhere\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
