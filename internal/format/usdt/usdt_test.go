package usdt

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "hotbee/internal/testkit" // seeds the property tests
)

func appendNote(data []byte, n note) []byte {
	var body []byte
	for _, address := range []uint64{n.address, n.base, n.semaphore} {
		body = binary.LittleEndian.AppendUint64(body, address)
	}
	body = fmt.Appendf(body, "%s\x00%s\x00%s\x00", n.provider, n.name, n.arguments)
	for _, word := range []int{len(noteOwner), len(body), noteType} {
		data = binary.LittleEndian.AppendUint32(data, uint32(word))
	}
	return slices.Concat(data, []byte(noteOwner), body, make([]byte, -len(body)&3))
}

func TestNotesRoundTripAndAreNeverReadInPart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ -~]{0,9}`)
		var notes []note
		var data []byte
		for range rapid.IntRange(1, 4).Draw(t, "notes") {
			n := note{address: rapid.Uint64().Draw(t, "address"), semaphore: rapid.Uint64().Draw(t, "semaphore")}
			n.provider = text.Draw(t, "provider")
			n.name = text.Draw(t, "name")
			n.arguments = text.Draw(t, "arguments")
			notes = append(notes, n)
			data = appendNote(data, n)
		}
		if got, err := parseNotes(data); err != nil || !slices.Equal(got, notes) {
			t.Fatalf("got %v, %v; want %v", got, err, notes)
		}
		if got, err := parseNotes(data[:len(data)-rapid.IntRange(4, 30).Draw(t, "cut")]); err == nil {
			t.Fatalf("cut notes read as %v", got)
		}
	})
}

func counterIsNear(symbol string) (int64, bool) { return 0x1000, symbol == "counter" }

func TestOperands(t *testing.T) {
	for machine, cases := range map[elf.Machine]map[string]Operand{
		elf.EM_X86_64: {
			"-4@%edi":            {Location: InRegister, Register: 112, Size: 4, IsSigned: true},
			"8@-24(%rbp)":        {Location: InMemory, Register: 32, Value: -24, Size: 8},
			"2@(%rsp)":           {Location: InMemory, Register: 152, Size: 2},
			"-1@$-7":             {Location: InConstant, Value: -7, Size: 1, IsSigned: true},
			"8@counter(%rip)":    {Location: InMemory, Register: 128, Value: 0x1000, Size: 8},
			"8@16+counter(%rip)": {Location: InMemory, Register: 128, Value: 0x1010, Size: 8},
			"8@counter-16(%rip)": {Location: InMemory, Register: 128, Value: 0xff0, Size: 8},
			"8@4(%rax,%rbx,8)":   {Location: InMemory, Register: 80, Index: 40, Scale: 8, Value: 4, Size: 8},
			"8@(%rax,%rbx)":      {Location: InMemory, Register: 80, Index: 40, Scale: 1, Size: 8},
			"8f@%rax":            {Location: InRegister, Register: 80, Size: 8, IsFloat: true},
			"8@stripped(%rip)":   {Size: 8},
			"8@16(%rip)":         {Size: 8},
			"8@counter(%rax)":    {Size: 8},
			"1@%ah":              {Size: 1},
			"8f@%xmm0":           {Size: 8, IsFloat: true},
			"3@%eax":             {},
			"%eax":               {},
		},
		elf.EM_AARCH64: {
			"8@x19":              {Location: InRegister, Register: 152, Size: 8},
			"4@[sp, 12]":         {Location: InMemory, Register: 248, Value: 12, Size: 4},
			"8@[x1, x2, lsl 3]":  {Location: InMemory, Register: 8, Index: 16, Scale: 8, Size: 8},
			"8@5":                {Location: InConstant, Value: 5, Size: 8},
			"8@[x1, w2, sxtw 3]": {Size: 8},
		},
	} {
		for text, want := range cases {
			site := Site{Arguments: text, Operands: parseOperands(text, machine, counterIsNear)}
			if !slices.Equal(site.Operands, []Operand{want}) {
				t.Errorf("%s: got %+v, want %+v", text, site.Operands, want)
			}
			// libbpf's header knows no index.
			if _, err := site.Spec(); (err != nil) != (want.Location == Elsewhere || want.Scale != 0) {
				t.Errorf("%s: its spec gives %v", text, err)
			}
		}
	}
}

func TestAnArgumentsTypeHoldsWhatAnySiteGives(t *testing.T) {
	var sites []Site
	for _, text := range []string{"-4@%edi 2@%si 8@%rdx", "4@%esi 2@$3"} {
		sites = append(sites, Site{Operands: parseOperands(text, elf.EM_X86_64, counterIsNear)})
	}
	var got []string
	for _, argument := range Probes(sites)[0].Arguments() {
		got = append(got, fmt.Sprint(argument.Type(), " ", argument.IsReadable()))
	}
	if want := []string{"s64 true", "u16 true", "u64 false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzNotes(f *testing.F) {
	const arguments = "-4@%edi 8@16(%rsp,%rax,2) 4@8+counter(%rip) 4@[sp, 12] 8@x1"
	f.Add(appendNote(nil, note{provider: "app", name: "call", arguments: arguments}))
	f.Fuzz(func(t *testing.T, data []byte) {
		notes, _ := parseNotes(data)
		for _, n := range notes {
			for machine := range syntaxes {
				site := Site{Arguments: n.arguments, Operands: parseOperands(n.arguments, machine, counterIsNear)}
				if spec, err := site.Spec(); err == nil && spec[countAt] > maxArguments {
					t.Fatalf("%q has %d arguments", n.arguments, spec[countAt])
				}
			}
		}
	})
}
