package jsonview_test

import (
	"io"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	_ "hotbee/internal/testkit" // seeds rapid
	"hotbee/internal/view/jsonview"
)

func actsOnTerminal(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

func TestEscaping(t *testing.T) {
	for text, want := range map[string]string{
		"vector<int>&":    `"vector<int>&"`,
		"哈希 é":            `"哈希 é"`,
		"\"\\\n":          `"\"\\\n"`,
		"\x1b[2J\x7f":     `"\u001b[2J\u007f"`,
		"\u009b\u202e é":  `"\u009b\u202e é"`,
		"not UTF-8: \x9b": `"not UTF-8: \ufffd"`,
	} {
		got := printed(t, func(w io.Writer) error { return jsonview.Write(w, text) })
		if string(got.text) != want+"\n" {
			t.Errorf("%q: got %s, want %s", text, got.text, want)
		}
	}
}

func TestAnyTextComesBackFromOneHarmlessLine(t *testing.T) {
	runes := rapid.OneOf(rapid.Rune(), rapid.RuneFrom(nil, unicode.Cc, unicode.Bidi_Control))
	rapid.Check(t, func(rt *rapid.T) {
		text := rapid.StringOf(runes).Draw(rt, "text")
		out, err := jsonview.AppendLine([]byte("before"), text)
		if err != nil {
			rt.Fatal(err)
		}
		line, isAppended := strings.CutPrefix(string(out), "before")
		line, isEnded := strings.CutSuffix(line, "\n")
		if !isAppended || !isEnded || strings.ContainsFunc(line, actsOnTerminal) {
			rt.Fatalf("got %q", out)
		}
		if got := decode[string](document{t, []byte(line)}); got != text {
			rt.Fatalf("%q came back as %q", text, got)
		}
	})
}

func TestNullsEmptyListsAndAddresses(t *testing.T) {
	value := struct {
		Unknown, Known *int
		List           []int
		Addr           jsonview.Address
	}{jsonview.Known(0), jsonview.Known(3), jsonview.List[int](nil), 0xffffffffc0000010}
	printed(t, func(w io.Writer) error { return jsonview.Write(w, value) }).expect(map[string]string{
		"Unknown": "null", "Known": "3", "List": "[]", "Addr": `"0xffffffffc0000010"`,
	})
}
