package tui

import (
	"strings"
	"testing"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit/story"
)

func browseThreads(t *testing.T) user {
	return browse(t, hostStory().Profile(t, replay.Query{Stacks: true, Threads: true}), profile.Filter{}).press("tab")
}

func TestThreadsAndObjectsAsColumnsAndZooms(t *testing.T) {
	u := browseThreads(t)
	u.press("s").sees("functions by thread", "> 45.00% 25.00% 7:agent filter", "5.00% 5.00% 8:x filter")
	u.press("enter").sees("filter: 9 samples, 45.00% of the recording").press("esc")
	u.press("t").sees("functions of 7:agent", "> 45.00% 25.00% filter").seesNo("brief").press("esc")
	u.press("s").sees("threads", "> 85.00% 85.00% 7:agent", "15.00% 15.00% 8:x")
	u.press("down", "enter").sees("> 10.00% 10.00% brief").seesNo("htab_update").press("esc")
	u.press("s").sees("shared objects", "> 85.00% 45.00% [kernel.kallsyms]")
	u.press("enter").sees("functions of [kernel.kallsyms]", "20.00% 20.00% htab_update").seesNo("main")
}

func TestCallersUnfoldInTheList(t *testing.T) {
	u := browseThreads(t).sees("> 50.00% 30.00% filter").seesNo("←")
	u.press("+").sees("> 50.00% 30.00% filter", "50.00% ← bpf_trace_run2", "45.00% ← ├ main", "20.00% bpf_spin_unlock")
	u.seesNo("← filter")
	u.press("down", "enter").seesNo("├ main")
	u.press("-").sees("> 50.00% 30.00% filter").seesNo("←")
}

func TestMethodsOfOneTemplateLookDifferent(t *testing.T) {
	const template = "db::Table<std::basic_string<char, std::char_traits<char>, std::allocator<char> >, db::Hasher>::"
	s := story.New()
	s.Exec(7, 1, "worker")
	s.Map(7, 1, 0x1000, "/nowhere/a.so", template+"insert")
	s.Map(7, 1, 0x2000, "/nowhere/b.so", template+"find")
	for range 3 {
		s.Sample(7, 10, 0x2010, 0x1010)
	}
	s.Sample(7, 10, 0x1010)
	u := browse(t, profileOf(t, s), profile.Filter{})
	u.sees("> 75.00% 75.00% db::Table<…>::find", "100.00% 25.00% db::Table<…>::insert")
	u.press("+").sees("75.00% ← >::insert").press("-")
	u.press("c").sees("db::Table<…>::find: 75.00% with its callees, 75.00% without", "75.00% >::insert").press("esc")
	// The whole name can still be sought, and read.
	u.press("/", "char_traits", "enter").sees("db::Table<…>::find")
	u.press(">").sees("std::basic_string<char,").seesNo("<…>")
}

func TestCodeOrder(t *testing.T) {
	u := browseHost(t).press("enter", "enter", "tab", "tab", "o")
	u.sees("source › code", "1 hash();", "> 60.00% 60.00% +0x0", "2 update();")
	u.press("tab").sees("> 40.00% +0x1e").press("esc").seesNo("› code")
}

func TestArrows(t *testing.T) {
	natives := make([]annotate.Native, 7)
	for i := range natives {
		natives[i].Addr = uint64(100 + i)
	}
	for from, to := range map[int]uint64{0: 106, 2: 106, 4: 101, 5: 999} {
		natives[from].Inst = isa.Inst{Class: isa.CondJump, Target: to}
	}
	a := newArrows(natives)
	var got []string
	for i := range natives {
		got = append(got, strings.TrimRight(a.beside(i), " "))
	}
	const want = "┌──↓\n│┌▸\n├│─↓\n││\n│└─↑\n│\n└─▸"
	if drawn := strings.Join(got, "\n"); drawn != want {
		t.Errorf("got\n%s\nwant\n%s", drawn, want)
	}
}
