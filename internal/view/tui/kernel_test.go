package tui

import (
	"testing"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

func TestLineLeadsIntoItsHelper(t *testing.T) {
	s := hostStory()
	s.KeepKernelCode("htab_update")
	r, err := replay.OpenBytes("test.data", s.Bytes(t), replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	p, err := r.Profile(replay.Query{Stacks: true})
	if err != nil {
		t.Fatal(err)
	}
	files := annotate.Disk{Open: r.Binary, OpenKernel: r.KernelCode}
	u := user{t, newReport(term.Style{}, Recording{Name: r.Name, Profile: p, Files: files})}
	u.press("enter", "end", "enter", "down").sees("> 40.00% ↳ htab_update")
	u.press("enter").sees("htab_update: 4 samples", "> 100.00% 100.00% +0x80 nop")
	u.press("esc").sees("> 40.00% ↳ htab_update")
	u.press("esc", "esc", "tab", "/", "htab", "enter", "enter").sees("> 100.00% 100.00% +0x80 nop")
}
