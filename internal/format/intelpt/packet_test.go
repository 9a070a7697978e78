package intelpt_test

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	. "hotbee/internal/format/intelpt"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/tracetest"
)

func drawPacket(t *rapid.T, kind Kind) Packet {
	bits := func(count int) uint64 { return rapid.Uint64().Draw(t, "value") &^ (^uint64(0) << count) }
	between := func(low, high uint16) uint16 { return rapid.Uint16Range(low, high).Draw(t, "extra") }
	p, flag := Packet{Kind: kind}, between(0, 1)
	switch kind {
	case TNT, LongTNT:
		p.Extra = between(1, map[Kind]uint16{TNT: 6, LongTNT: 47}[kind])
		p.Value = bits(int(p.Extra))
	case TIP, PGE, PGD, FUP:
		p.Extra = rapid.SampledFrom([]uint16{Suppressed, Update16, Update32, Extend48, Update48, Full}).Draw(t, "compression")
		p.Value = bits([]int{0, 16, 32, 48, 48, 0, 64}[p.Extra])
	case PIP:
		p.Value, p.Extra = bits(47)<<5, flag
	case TMA:
		p.Value, p.Extra = bits(16), between(0, 511)
	case VMCS:
		p.Value = bits(40) << 12
	case PTW:
		p.Value = bits(32 << flag)
		p.Extra = flag
		p.HasFUP = between(0, 1) == 1
	case ExStop, BEP:
		p.HasFUP = flag == 1
	case PwrE:
		p.Value = bits(8) << 8
	case BBP:
		p.Value, p.Extra = bits(5), flag
	case CFE:
		p.Value = bits(8)
		p.Extra = between(0, 31)
		p.HasFUP = flag == 1
	case EVD:
		p.Value, p.Extra = bits(64), between(0, 63)
	case Trig:
		p.Value = bits(8 + 16*int(flag))
		p.Extra = flag << 6
		p.HasFUP = between(0, 1) == 1
	default:
		widths := map[Kind]int{ModeExec: 2, ModeTSX: 2, TSC: 56, MTC: 8, CYC: 60, CBR: 8, MNT: 64, MWait: 64, PwrX: 8}
		p.Value = bits(widths[kind])
	}
	return p
}

func TestPacketsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var packets []Packet
		for kind := PAD; kind <= Trig; kind++ {
			if kind == BIP {
				packets = append(packets, Packet{Kind: BIP, Value: 0x1234, Extra: 5})
			} else {
				packets = append(packets, drawPacket(t, kind))
			}
		}
		var e Encoder
		var parser Parser
		for _, want := range packets {
			e.Data = e.Data[:0]
			e.Put(want)
			for size := range len(e.Data) {
				if _, _, err := parser.Parse(e.Data[:size]); !errors.Is(err, ErrTruncated) {
					t.Fatalf("%v cut to %d bytes: %v", want, size, err)
				}
			}
			if got, size, err := parser.Parse(e.Data); got != want || size != len(e.Data) || err != nil {
				t.Fatalf("% x is %v of %d bytes (%v), want %v", e.Data, got, size, err, want)
			}
		}
	})
}

func libipt(t *testing.T) func(args ...string) string {
	tool := testkit.CompileC(t, "testdata/libipt.c", "-lipt")
	return func(args ...string) string { return testkit.Succeed(t, exec.Command(tool, args...)).Stdout }
}

func checkPackets(t *testing.T, reference func(...string) string, trace []byte) (count int) {
	t.Helper()
	var got []string
	var parser Parser
	for at := bytes.Index(trace, SyncPattern); ; {
		p, size, err := parser.Parse(trace[at:])
		if errors.Is(err, ErrTruncated) {
			break
		} else if err != nil {
			t.Fatalf("offset %#x: %v", at, err)
		}
		got = append(got, fmt.Sprintf("%x %v %x %x", at, p.Kind, p.Value, p.Extra))
		at += size
	}
	listing := reference("packets", tracetest.WriteFile(t, t.TempDir(), "trace", trace))
	want := strings.Split(strings.TrimSpace(listing), "\n")
	if !slices.Equal(want, got) {
		t.Errorf("-libipt +ours:\n%.2000s", cmp.Diff(want, got))
	}
	return len(got)
}

func TestPacketsAgreeWithLibipt(t *testing.T) {
	reference := libipt(t)
	var e Encoder
	e.Put(Packet{Kind: PSB})
	rapid.Check(t, func(t *rapid.T) {
		// The later kinds are newer than libipt 2.0.
		for kind := PAD; kind < BBP; kind++ {
			e.Put(drawPacket(t, kind))
		}
	})
	checkPackets(t, reference, e.Data)
}

func TestHardwarePacketsAgreeWithLibipt(t *testing.T) {
	corpus := testkit.Corpus(t)
	reference := libipt(t)
	count := 0
	for _, name := range []string{"wrapped/pt-hello.perf.data", "google+perf_data_converter/perf.data.intel_pt-4.14"} {
		for _, trace := range tracetest.Payloads(t, filepath.Join(corpus, name)) {
			count += checkPackets(t, reference, trace)
		}
	}
	t.Logf("%d packets", count)
}
