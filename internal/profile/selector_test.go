package profile_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

func TestEverySpellingOfALoad(t *testing.T) {
	load := keptLoad(t, 42, function("filter_incoming_packets", 8), function("parse", 8), function("parse", 4))
	load.Code.Raw.Name = "filter_incoming"
	load.Code.Funcs[0].Tag = "00000000000000a0"
	load.Code.Funcs[1].Tag = "00000000000000a1"
	load.Code.Funcs[2].Tag = "00000000000000a2"
	load.Symbols = []string{
		"bpf_prog_00000000000000b0_filter_incoming_packets",
		"bpf_prog_00000000000000b1_parse",
		"bpf_prog_00000000000000b2_parse",
	}
	load.Owners = []annex.Owner{{Pid: 7, Comm: "agent"}, {Pin: "/sys/fs/bpf/filter"}}
	load.Source = inlining("hash")

	for _, c := range []struct {
		selector    profile.Selector
		match       profile.Match
		subprograms []int
	}{
		{"42", profile.Whole, nil},
		{builtTag, profile.Whole, nil},
		{"/sys/fs/bpf/filter", profile.Whole, nil},
		{"filter_incoming", profile.Whole, nil}, // as the kernel cuts it
		{"filter_incoming_packets", profile.Whole, []int{0}},
		{"bpf_prog_00000000000000a0_filter_incoming_packets", profile.Whole, []int{0}},
		{"bpf_prog_00000000000000b0_filter_incoming_packets", profile.Whole, []int{0}},
		{"00000000000000b0", profile.Whole, []int{0}},

		{"parse", profile.ByFunction, []int{1, 2}},
		{"parse#2", profile.ByFunction, []int{2}},
		{"bpf_prog_00000000000000a1_parse", profile.ByFunction, []int{1}},
		{"bpf_prog_00000000000000b2_parse", profile.ByFunction, []int{2}},
		{"00000000000000a1", profile.ByFunction, []int{1}},
		{"hash", profile.ByFunction, nil},

		{"", profile.NoMatch, nil},
		{"4", profile.NoMatch, nil},
		{"4294967338", profile.NoMatch, nil}, // 42 in the low 32 bits
		{"filter", profile.NoMatch, nil},
		{"Parse", profile.NoMatch, nil},
		{"agent", profile.NoMatch, nil},
		{"/sys/fs/bpf", profile.NoMatch, nil},
	} {
		match := c.selector.Match(load)
		subprograms := c.selector.Subprograms(load)
		if match != c.match || !slices.Equal(subprograms, c.subprograms) {
			t.Errorf("%q has match %d and subprograms %v, want %d and %v",
				c.selector, match, subprograms, c.match, c.subprograms)
		}
	}
}

func TestALoadWithoutCodeGoesByItsSymbols(t *testing.T) {
	load := missedLoad(0, "brief")
	load.Symbols = []string{
		"bpf_prog_00000000000000b0_brief", "bpf_prog_00000000000000b1_parse", "bpf_prog_00000000000000b2_F",
	}
	for selector, want := range map[profile.Selector]profile.Match{
		"brief":                           profile.Whole,
		"bpf_prog_00000000000000b0_brief": profile.Whole,
		"00000000000000b0":                profile.Whole,
		"parse":                           profile.ByFunction,
		"bpf_prog_00000000000000b2_F":     profile.ByFunction,
		// Neither is a name: they stand where the kernel has none.
		"F": profile.NoMatch,
		"0": profile.NoMatch,
	} {
		if got := selector.Match(load); got != want {
			t.Errorf("%q has match %d, want %d", selector, got, want)
		}
	}
}

func TestAProgramsNameComesBeforeAFunctions(t *testing.T) {
	calls := keptLoad(t, 1, function("ingress", 8), function("parse", 8), function("hash", 8))
	inlines := keptLoad(t, 3, function("egress", 8))
	inlines.Source = inlining("parse", "hash")
	loads := []*profile.Load{calls, keptLoad(t, 2, function("parse", 8)), inlines, missedLoad(4, "parse")}
	for selector, want := range map[profile.Selector][]uint32{"parse": {2, 4}, "hash": {1, 3}, "3": {3}, "quux": nil} {
		if got := idsOf(selector.Loads(loads)); !slices.Equal(got, want) {
			t.Errorf("%q chooses %v, want %v", selector, got, want)
		}
	}
}

func TestNamesOfFunctions(t *testing.T) {
	load := keptLoad(t, 1, function("filter", 8), function("parse", 8))
	load.Code.Funcs[1].Tag = "00000000000000a1"
	inlined := subprogram(load, 1)
	inlined.Name = "hash"
	inlined.Symbol = "hash"
	inlined.Inlined = true
	functions := []*profile.Function{
		{Name: "work", Symbol: "_Z4worki", Signature: "work(int)", Object: server},
		{Name: "work", Symbol: "_Z4workd", Signature: "work(double)", Object: server},
		{Name: "0x1234", Object: server},
		subprogram(load, 1),
		inlined,
	}
	for selector, want := range map[profile.Selector][]string{
		"work":                            {"work(int)", "work(double)"},
		"work(int)":                       {"work(int)"},
		"_Z4workd":                        {"work(double)"},
		"parse":                           {"parse"},
		"bpf_prog_00000000000000a1_parse": {"parse"},
		"00000000000000a1":                {"parse"},
		"hash":                            {"hash"},
		"filter":                          nil,
		"":                                nil,
	} {
		var got []string
		for _, f := range functions {
			if selector.Names(f) {
				got = append(got, f.Label())
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q names %q, want %q", selector, got, want)
		}
	}
}

func TestHintsKnowEveryFunction(t *testing.T) {
	load := keptLoad(t, 1, function("filter", 8), function("parse", 8))
	load.Source = inlining("mix", "hash", "mix")
	names := profile.NamesIn([]*profile.Load{load, missedLoad(2, "brief")})
	slices.Sort(names)
	if diff := cmp.Diff([]string{"brief", "filter", "hash", "mix", "parse"}, slices.Compact(names)); diff != "" {
		t.Error(diff)
	}
}
