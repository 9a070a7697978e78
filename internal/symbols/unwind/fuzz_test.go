package unwind_test

import (
	"encoding/binary"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/unwind"
	"hotbee/internal/testkit"
)

// FuzzUnwind lets one input be the registers and the stack, and another replace a real program's .eh_frame.
func FuzzUnwind(f *testing.F) {
	program := testkit.ReadFile(f, testkit.CompileC(f, "testdata/chain.c", "-s"))
	original := must(binaries.OpenBytes("chain", program))(f)
	frames, text := original.File().Section(".eh_frame"), original.File().Section(".text")
	var seed []byte
	for i := range uint64(96) {
		seed = binary.LittleEndian.AppendUint64(seed, []uint64{text.Offset + 7*i%text.Size, 8 * i}[i%2])
	}
	f.Add(program[frames.Offset:][:frames.Size], seed, false)
	f.Add(program[frames.Offset:][:frames.Size], seed, true)
	unwinders := map[bool]*unwind.Unwinder{false: must(unwind.New("x86_64"))(f), true: must(unwind.New("aarch64"))(f)}

	f.Fuzz(func(t *testing.T, ehFrame, state []byte, arm bool) {
		changed := append([]byte(nil), program...)
		copy(changed[frames.Offset:][:frames.Size], ehFrame)
		b := must(binaries.OpenBytes("chain", changed))(t)
		sample := perfdata.Sample{UserRegs: perfdata.Regs{ABI: 2}}
		for ; len(state) >= 8 && len(sample.UserRegs.Values) < 33; state = state[8:] {
			sample.UserRegs.Values = append(sample.UserRegs.Values, binary.LittleEndian.Uint64(state))
		}
		sample.UserStack = state
		stack, _ := unwinders[arm].Append(nil, &sample, 1<<33-1, func(addr uint64) (*binaries.Binary, uint64, bool) {
			if addr < b.Size() {
				return b, addr, true
			}
			return nil, 0, addr%2 == 0
		})
		if len(stack) > unwind.MaxFrames {
			t.Errorf("%d frames", len(stack))
		}
	})
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
