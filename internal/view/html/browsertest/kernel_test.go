package browsertest

import "testing"

func TestACallLeadsIntoItsHelper(t *testing.T) {
	s := twoPrograms("hash();", 0)
	s.KeepKernelCode("update")
	p := openPage(t, export(t, save(t, s)))
	p.expect("#source .call .link", "↳ update")
	p.click("#source .call .link")
	p.expect("#source option", "update  30.00%")
	p.expect(`#source .insn[style*="--heat"]:has(.share:not(:empty))`, "30.00% +0x80 nop")
}
