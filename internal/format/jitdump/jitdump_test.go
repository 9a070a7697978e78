package jitdump_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/format/jitdump"
)

type builder struct {
	order binary.AppendByteOrder
	data  []byte
}

func newBuilder(order binary.AppendByteOrder, flags uint64) *builder {
	b := &builder{order: order}
	for _, word := range []uint32{0x4a695444, 1, 40, 62, 0, 7} {
		b.data = order.AppendUint32(b.data, word)
	}
	b.data = order.AppendUint64(order.AppendUint64(b.data, 1), flags)
	return b
}

func (b *builder) record(kind uint32, time uint64, tail string, words ...uint64) {
	b.data = b.order.AppendUint32(b.data, kind)
	b.data = b.order.AppendUint32(b.data, uint32(16+8*len(words)+len(tail)))
	for _, word := range append([]uint64{time}, words...) {
		b.data = b.order.AppendUint64(b.data, word)
	}
	b.data = append(b.data, tail...)
}

func (b *builder) load(f jitdump.Function, index uint64) {
	b.record(0, f.Since, f.Name+"\x00"+strings.Repeat("\x90", int(f.Size)), 0, f.Start, f.Start, f.Size, index)
}

func TestAnyPrefixGivesTheFunctionsSoFar(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		orders := []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian}
		b := newBuilder(rapid.SampledFrom(orders).Draw(t, "order"), 0)
		var want []jitdump.Function
		for i := range rapid.Uint64Range(0, 5).Draw(t, "functions") {
			f := jitdump.Function{
				Name:  rapid.StringMatching(`[ -~]{0,40}`).Draw(t, "name"),
				Start: rapid.Uint64().Draw(t, "start"), Size: rapid.Uint64Range(0, 100_000).Draw(t, "size"), Since: i + 1,
			}
			b.record(2, i, "lines")
			b.load(f, i)
			want = append(want, f)
			if rapid.Bool().Draw(t, "moves") {
				b.record(1, 9, "", 0, f.Start+64, f.Start, f.Start+64, f.Size, i)
				want = append(want, jitdump.Function{Name: f.Name, Start: f.Start + 64, Size: f.Size, Since: 9})
			}
		}
		if got, err := jitdump.Read(bytes.NewReader(b.data)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		got, err := jitdump.Read(bytes.NewReader(b.data[:rapid.IntRange(0, len(b.data)).Draw(t, "cut")]))
		if err != nil || !slices.Equal(got, want[:len(got)]) {
			t.Fatalf("cut short, got %v, %v; want a start of %v", got, err, want)
		}
	})
}

func TestTimesOfTheProcessorsClockAreLeftOut(t *testing.T) {
	b := newBuilder(binary.LittleEndian, 1)
	b.load(jitdump.Function{Name: "f", Start: 16, Size: 4, Since: 99}, 0)
	got, err := jitdump.Read(bytes.NewReader(b.data))
	if err != nil || !slices.Equal(got, []jitdump.Function{{Name: "f", Start: 16, Size: 4}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestDamageIsNamedWithItsOffset(t *testing.T) {
	b := newBuilder(binary.LittleEndian, 0)
	b.load(jitdump.Function{Name: "f", Start: 16, Size: 6}, 0)
	got, err := jitdump.Read(bytes.NewReader(append(b.data, make([]byte, 16)...)))
	if len(got) != 1 || err == nil || err.Error() != "at offset 104: a record of 0 bytes is too short" {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	b := newBuilder(binary.LittleEndian, 0)
	b.load(jitdump.Function{Name: "f", Start: 16, Size: 4}, 0)
	b.record(1, 9, "", 0, 32, 16, 32, 4, 0)
	f.Add(b.data)
	f.Fuzz(func(t *testing.T, data []byte) {
		const smallestRecord = 56
		if functions, _ := jitdump.Read(bytes.NewReader(data)); len(functions) > len(data)/smallestRecord {
			t.Errorf("%d bytes gave %d functions", len(data), len(functions))
		}
	})
}
