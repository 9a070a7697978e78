package probeplan

import (
	"encoding/hex"
	"testing"

	"hotbee/internal/format/cfi"
	"hotbee/internal/format/isa"
)

func TestKeepsToFrame(t *testing.T) {
	var (
		atEntry   = cfi.Rule{Kind: cfi.InRegister, Register: dwarfRSP, Offset: 8}
		frameless = cfi.Rule{Kind: cfi.InRegister, Register: dwarfRSP, Offset: 0x28}
		framed    = cfi.Rule{Kind: cfi.InRegister, Register: dwarfRBP, Offset: 16}
		byR10     = cfi.Rule{Kind: cfi.InRegister, Register: 10, Offset: 0x28}
		computed  = cfi.Rule{Kind: cfi.IsExpression}
		unknown   = cfi.Rule{}
	)
	for _, c := range []struct {
		code, text string
		cfa        cfi.Rule
		want       bool
	}{
		// Prologues, epilogues and what leaves the stack alone need no unwind information.
		{"55", "push %rbp", unknown, true},
		{"4889e5", "mov %rsp,%rbp", unknown, true},
		{"4883ec20", "sub $0x20,%rsp", unknown, true},
		{"c9", "leave", unknown, true},
		{"4801d8", "add %rbx,%rax", unknown, true},
		{"f30f1efa", "endbr64", unknown, true},
		{"f30faee0", "ptwrite %eax", unknown, true},
		{"88e0", "mov %ah,%al", unknown, true},

		{"488b442418", "mov 0x18(%rsp),%rax", frameless, true},
		{"488b442420", "mov 0x20(%rsp),%rax", frameless, false},
		{"488b44241c", "mov 0x1c(%rsp),%rax", frameless, false},
		{"8b44241c", "mov 0x1c(%rsp),%eax", frameless, true},
		{"c5fe6f0424", "vmovdqu (%rsp),%ymm0", frameless, true},
		{"c5fe6f442408", "vmovdqu 0x8(%rsp),%ymm0", frameless, false},
		{"62f1fe486f442401", "vmovdqu64 0x40(%rsp),%zmm0", frameless, false},
		{"66480f38f6442420", "adcx 0x20(%rsp),%rax", frameless, false},
		{"488d442420", "lea 0x20(%rsp),%rax", frameless, false},
		{"ff742420", "push 0x20(%rsp)", frameless, false},
		{"488b4508", "mov 0x8(%rbp),%rax", frameless, true},
		{"4889e7", "mov %rsp,%rdi", frameless, true},
		{"4889e7", "mov %rsp,%rdi", atEntry, false},
		{"488b0424", "mov (%rsp),%rax", atEntry, false},
		{"488b4424f8", "mov -0x8(%rsp),%rax", atEntry, true},

		{"488b45f8", "mov -0x8(%rbp),%rax", framed, true},
		{"488b8500ffffff", "mov -0x100(%rbp),%rax", framed, true},
		{"488b4508", "mov 0x8(%rbp),%rax", framed, false},
		{"488b0428", "mov (%rax,%rbp,1),%rax", framed, false},
		{"4889e8", "mov %rbp,%rax", framed, false},

		{"5b", "pop %rbx", frameless, true},
		{"5b", "pop %rbx", atEntry, false},
		{"415c", "pop %r12", frameless, true},
		{"405d", "rex pop %rbp", framed, false},
		{"9d", "popf", atEntry, false},
		{"8f442418", "pop 0x18(%rsp)", frameless, false},

		// These can move to another stack.
		{"4889fc", "mov %rdi,%rsp", frameless, false},
		{"89fc", "mov %edi,%esp", frameless, false},
		{"4829c4", "sub %rax,%rsp", framed, false},
		{"5c", "pop %rsp", frameless, false},
		{"488727", "xchg %rsp,(%rdi)", frameless, false},
		{"480fc127", "xadd %rsp,(%rdi)", frameless, false},
		{"c8000001", "enter $0x0,$0x1", frameless, false},

		// What cannot be judged is refused.
		{"488b0424", "mov (%rsp),%rax", unknown, false},
		{"488b0424", "mov (%rsp),%rax", computed, false},
		{"488b0424", "mov (%rsp),%rax", byR10, false},
		{"d51889c0", ".byte 0xd5,0x18,0x89,0xc0", frameless, false},
	} {
		code, err := hex.DecodeString(c.code)
		if err != nil {
			t.Fatal(err)
		}
		if text := isa.AMD64.Text(code, 0); text != c.text {
			t.Errorf("%s is %q, not %q", c.code, text, c.text)
		}
		got := keepsToFrame(code, func() (cfi.Rule, bool) { return c.cfa, c.cfa.Kind != cfi.Unchanged })
		if got != c.want {
			t.Errorf("%s with the CFA at %+v: got %t", c.text, c.cfa, got)
		}
	}
}

func FuzzKeepsToFrame(f *testing.F) {
	f.Add([]byte{0x48, 0x8b, 0x44, 0x24, 0x18})
	f.Add([]byte{0x66, 0x0f, 0xae, 0x3c, 0x24})
	f.Fuzz(func(t *testing.T, code []byte) {
		withoutRules := keepsToFrame(code, func() (cfi.Rule, bool) { return cfi.Rule{}, false })
		atEntry := keepsToFrame(code, func() (cfi.Rule, bool) {
			return cfi.Rule{Kind: cfi.InRegister, Register: dwarfRSP, Offset: 8}, true
		})
		if withoutRules && !atEntry {
			t.Errorf("%x passes only when nothing is known of its frame", code)
		}
	})
}
