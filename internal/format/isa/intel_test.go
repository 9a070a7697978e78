package isa_test

import (
	"strconv"
	"testing"

	"hotbee/internal/format/isa"
	"hotbee/internal/testkit"
)

func compareIntel(t *testing.T, code []byte, addr uint64) {
	t.Helper()
	failures, seen := mismatches{t, map[string]bool{}}, map[string]bool{}
	for _, r := range objdump(t, isa.AMD64, code, addr, "-Mintel") {
		if !r.valid() || seen[string(r.code)] {
			continue
		}
		seen[string(r.code)] = true
		line := isa.AMD64.Disassemble(r.code, r.addr, nil)[0]
		if got := isa.AMD64.InIntelSyntax(&line); got != r.text {
			failures.report(r, strconv.Quote(got))
		}
	}
}

func TestIntelSyntaxMatchesObjdump(t *testing.T) {
	t.Parallel()
	compareIntel(t, testkit.ReadFile(t, "testdata/jit_amd64.bin"), 0x10000000000)
	const ofKernels = "\x65\x48\x8b\x04\x25\x28\x00\x00\x00\x3e\x0f\xb1\x17\x0f\x01\x3b\x0f\xae\x3b\x0f\x01\xc8" +
		"\x48\xcb\xf0\x48\x0f\xc7\x0e\xee\x66\x4d\x0f\x38\xf6\x20"
	compareIntel(t, []byte(ofKernels), 0x1000)
	code, addr := textSection(t, "/usr/lib/x86_64-linux-gnu/libc.so.6")
	compareIntel(t, code, addr)
}
