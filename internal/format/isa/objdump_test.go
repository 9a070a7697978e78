package isa_test

import (
	"bufio"
	"debug/elf"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/format/isa"
	"hotbee/internal/testkit"
)

// reference is an instruction as objdump sees it.
type reference struct {
	addr uint64
	code []byte
	text string
}

var objdumps = map[isa.Arch][2]string{
	isa.AMD64: {"x86_64-linux-gnu-objdump", "i386:x86-64"},
	isa.I386:  {"x86_64-linux-gnu-objdump", "i386"},
	isa.ARM64: {"aarch64-linux-gnu-objdump", "aarch64"},
}

func objdump(t *testing.T, arch isa.Arch, code []byte, addr uint64, flags ...string) []reference {
	t.Helper()
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	tool := objdumps[arch]
	start := "--adjust-vma=" + strconv.FormatUint(addr, 10)
	args := []string{"-D", "-z", "-b", "binary", "-m", tool[1], "--insn-width=16", start, path}
	args = append(args, flags...)
	if arch == isa.AMD64 {
		args = append(args, "-Mintel64")
	}
	var list []reference
	listing := testkit.Succeed(t, exec.Command(testkit.NeedTool(t, tool[0]), args...)).Stdout
	output := bufio.NewScanner(strings.NewReader(listing))
	for output.Scan() {
		fields := strings.SplitN(output.Text(), "\t", 3)
		at, err := strconv.ParseUint(strings.Trim(fields[0], " :"), 16, 64)
		if err != nil || len(fields) < 3 {
			continue
		}
		bytes, err := hex.DecodeString(strings.ReplaceAll(fields[1], " ", ""))
		if err != nil {
			t.Fatalf("objdump printed %q", output.Text())
		}
		text, _, _ := strings.Cut(fields[2], "//")
		if arch != isa.ARM64 {
			text, _, _ = strings.Cut(text, "#")
		}
		list = append(list, reference{at, code[at-addr:][:len(bytes)], strings.Join(strings.Fields(text), " ")})
	}
	if len(list) == 0 {
		t.Fatal("objdump printed no instructions")
	}
	return list
}

func (r reference) valid() bool {
	return !strings.Contains(r.text, "(bad)") && !strings.Contains(r.text, "{bad}") && r.text[0] != '.'
}

var x86Prefix = regexp.MustCompile(`^((lock|rep[nz]*|bnd|notrack|data(16|32)|addr(16|32)|[c-gs]s|rex[.WRXB]*|` +
	`xacquire|xrelease|\{\w+\})( |$))+`)

var classes = []struct {
	arm64   bool
	pattern *regexp.Regexp
	class   isa.Class
}{
	{false, regexp.MustCompile(`^ljmp`), isa.FarJump},
	{false, regexp.MustCompile(`^(lcall|syscall|sysenter|int[13o]?\b|icebp|vmcall)`), isa.FarCall},
	{false, regexp.MustCompile(`^(lret|u?iret|sysret|sysexit|vmlaunch|vmresume|rsm|eret)`), isa.FarReturn},
	{false, regexp.MustCompile(`^jmp\w? \*`), isa.IndirectJump},
	{false, regexp.MustCompile(`^call\w? \*`), isa.IndirectCall},
	{false, regexp.MustCompile(`^jmp`), isa.Jump},
	{false, regexp.MustCompile(`^call`), isa.Call},
	{false, regexp.MustCompile(`^(j|loop)`), isa.CondJump},
	{false, regexp.MustCompile(`^ret`), isa.Return},
	{true, regexp.MustCompile(`^b `), isa.Jump},
	{true, regexp.MustCompile(`^bl `), isa.Call},
	{true, regexp.MustCompile(`^(bc?\.|[ct]bn?z )`), isa.CondJump},
	{true, regexp.MustCompile(`^br(a[ab]z?)? `), isa.IndirectJump},
	{true, regexp.MustCompile(`^blr`), isa.IndirectCall},
	{true, regexp.MustCompile(`^ret`), isa.Return},
	{true, regexp.MustCompile(`^(eret|drps)`), isa.FarReturn},
	{true, regexp.MustCompile(`^(svc|hvc|smc|brk) `), isa.FarCall},
	{true, regexp.MustCompile(`^isb`), isa.Barrier},
	{true, regexp.MustCompile(`^wf[ei]`), isa.Wait},
}

// outline reads from objdump's text what Decode must give.
func (r reference) outline(arch isa.Arch) isa.Inst {
	want, text := isa.Inst{Len: uint8(len(r.code))}, r.text
	if arch != isa.ARM64 {
		text = x86Prefix.ReplaceAllString(text, "")
	}
	for _, rule := range classes {
		if rule.arm64 == (arch == isa.ARM64) && rule.pattern.MatchString(text) {
			want.Class = rule.class
			break
		}
	}
	if want.Class.IsDirect() {
		want.Target, _ = strconv.ParseUint(text[strings.LastIndex(text, " ")+1:], 0, 64)
	}
	return want
}

func textSection(t *testing.T, path string) ([]byte, uint64) {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		testkit.Lacks(t, path)
	}
	defer file.Close()
	section := file.Section(".text")
	code, err := section.Data()
	if err != nil {
		t.Fatal(err)
	}
	return code, section.Addr
}

// mismatches reports the first failure for each mnemonic.
type mismatches struct {
	t    *testing.T
	seen map[string]bool
}

func (m mismatches) report(r reference, got string) {
	m.t.Helper()
	if mnemonic, _, _ := strings.Cut(r.text, " "); !m.seen[mnemonic] {
		m.seen[mnemonic] = true
		m.t.Errorf("% x: got %s, and objdump says %q", r.code, got, r.text)
	}
}
