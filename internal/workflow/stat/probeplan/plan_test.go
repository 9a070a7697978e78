package probeplan

import (
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"hotbee/internal/capture/percall"
	"hotbee/internal/format/isa"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/testkit"
)

func open(t *testing.T, path string) (*binaries.Binary, *Plan) {
	t.Helper()
	b, err := binaries.OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	plan, err := New(b)
	if err != nil {
		t.Fatal(err)
	}
	return b, plan
}

func TestSplit(t *testing.T) {
	for spec, want := range map[string][2]string{
		"parse": {"", "parse"}, "./app:parse": {"./app", "parse"}, "shop::price": {"", "shop::price"},
		"libshop:shop::price(std::string)": {"libshop", "shop::price(std::string)"},
		"name[abi:cxx11]":                  {"", "name[abi:cxx11]"},
	} {
		if file, function := Split(spec); [2]string{file, function} != want {
			t.Errorf("%s gives %q and %q", spec, file, function)
		}
	}
}

func TestOnlyHarmlessFunctionsAreSealed(t *testing.T) {
	testkit.NeedLinux(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86 seals functions")
	}
	for _, optimisation := range []string{"-O0", "-O2"} {
		b, plan := open(t, testkit.CompileC(t, "../testdata/shapes.c", optimisation))
		plan.MaySeal = TameProgram(b, binaries.Scope{})
		for name, want := range map[string]bool{
			"touch": true, "counted_loop": true, "two_loops": true,
			"own_caller": false, "switch_stack": false, "plunge": false,
			"suspend": false, "jump_by_pointer": false, "starts_with_loop": false,
		} {
			entry, err := plan.Add(b.Functions(name)[0], 0)
			if sealed := entry.Roles&percall.Sealed != 0; err != nil || sealed != want {
				t.Errorf("%s at %s: sealed is %t (%v)", name, optimisation, sealed, err)
			}
		}
	}
}

func TestProgramsThatMayHaveHandlersAreNotTame(t *testing.T) {
	testkit.NeedLinux(t)
	for _, path := range []string{
		testkit.CompileC(t, "../testdata/shapes.c", "-Wl,-u,sigaction"),
		testkit.CompileC(t, "../testdata/shapes.c", "-static"),
		testkit.CompileC(t, "../testdata/throws.cc", "-lstdc++"),
		testkit.Workload(t, "gocalls"),
	} {
		if b, _ := open(t, path); TameProgram(b, binaries.Scope{Executable: path}) {
			t.Errorf("%s passes for tame", path)
		}
	}
}

// A probe anywhere but at the start of an instruction would corrupt the target.
func TestSitesInLibcAreInstructionsToObjdump(t *testing.T) {
	testkit.NeedLinux(t)
	path, err := binaries.Locate("libc", binaries.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	b, plan := open(t, path)
	functions, err := Find(b, "*")
	if err != nil {
		t.Fatal(err)
	}
	var escaping Callees
	for i, f := range functions {
		if entry, err := plan.Add(f, i); err == nil && entry.Roles&percall.Escapes != 0 {
			escaping.Addrs = append(escaping.Addrs, f.Addr)
		}
	}
	plan.AddCallers(escaping, 1<<20)
	objdump := exec.Command(testkit.NeedTool(t, "objdump"), "-d", "--no-show-raw-insn", path)
	listing := testkit.Succeed(t, objdump).Stdout
	mnemonics := map[uint64]string{}
	instructionLine := regexp.MustCompile(`(?m)^ *([0-9a-f]+):\t(?:repz |bnd )?(\S+)`)
	for _, match := range instructionLine.FindAllStringSubmatch(listing, -1) {
		addr, _ := strconv.ParseUint(match[1], 16, 64) // the pattern has only hex digits
		mnemonics[addr] = match[2]
	}
	var seen percall.Role
	for _, site := range plan.Sites() {
		seen |= site.Roles
		addr := b.Address(site.Offset)
		mnemonic := mnemonics[addr]
		if mnemonic == "" || site.Roles&percall.Return != 0 && mnemonic != "ret" {
			t.Errorf("objdump has %q at %#x, where there is a site with the roles %#b", mnemonic, addr, site.Roles)
		}
	}
	if all := percall.Entry | percall.Return | percall.Landing; seen&all != all || len(plan.Sites()) < 3000 {
		t.Errorf("%d sites with the roles %#b are too few to tell", len(plan.Sites()), seen)
	}
}

func FuzzDecodeBody(f *testing.F) {
	f.Add([]byte{0x8b, 0x00, 0xc3, 0xc3, 0xc3}, true)
	f.Add([]byte{0xe8, 0, 0, 0, 0, 0x74, 0x01, 0xf0, 0xff, 0x00, 0xc3}, true)
	f.Add([]byte{0xc0, 0x03, 0x5f, 0xd6, 1}, false)
	f.Fuzz(func(t *testing.T, code []byte, isX86 bool) {
		arch := map[bool]isa.Arch{true: isa.AMD64, false: isa.ARM64}[isX86]
		instructions := decodeBody(arch, code, 0x1000, 0).instructions
		for i, in := range instructions {
			canProbe(arch, in)
			overlaps := i > 0 && instructions[i-1].offset+uint64(instructions[i-1].Len) > in.offset
			if overlaps || !slices.Equal(in.code, code[in.offset:][:in.Len]) {
				t.Fatalf("the instruction at %d overlaps another, or is not the code's", in.offset)
			}
		}
	})
}
