package cfi

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

func libc(t testing.TB, compiler string) string {
	testkit.NeedLinux(t)
	locate := exec.Command(testkit.NeedTool(t, compiler), "-print-file-name=libc.so.6")
	return strings.TrimSpace(testkit.Succeed(t, locate).Stdout)
}

func ehFrame(t testing.TB, path string) Section {
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	section := file.Section(".eh_frame")
	data, err := section.Data()
	if err != nil {
		t.Fatal(err)
	}
	return Section{Data: data, Addr: section.Addr, AddrSize: 8}
}

// spell writes a register's rule as readelf does. That prints "u" both for a lost register and for one not yet saved.
func spell(row *Row, column int) string {
	i := slices.IndexFunc(row.Rules, func(r Rule) bool { return int(r.Column) == column })
	if i < 0 {
		return "u"
	}
	switch rule := row.Rules[i]; rule.Kind {
	case AtOffset:
		return fmt.Sprintf("c%+d", rule.Offset)
	case IsOffset:
		return fmt.Sprintf("v%+d", rule.Offset)
	case InRegister:
		return fmt.Sprintf("r%d", rule.Register)
	case AtExpression:
		return "exp"
	case IsExpression:
		return "vexp"
	default:
		return "u"
	}
}

func TestRowsMatchReadelf(t *testing.T) {
	var arm []string
	for i := range 31 {
		arm = append(arm, "x"+strconv.Itoa(i))
	}
	for prefix, names := range map[string][]string{
		"x86_64-linux-gnu-":  strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip"),
		"aarch64-linux-gnu-": append(arm, "sp"),
	} {
		t.Run(prefix, func(t *testing.T) {
			path := libc(t, prefix+"gcc")
			table, err := Parse(ehFrame(t, path))
			if err != nil {
				t.Fatal(err)
			}
			dump := testkit.Succeed(t, exec.Command(testkit.NeedTool(t, "readelf"), "-wFN", path)).Stdout
			if compared := compareRows(t, table, dump, names); compared < 10000 {
				t.Errorf("only %d rows were compared", compared)
			}
		})
	}
}

func compareRows(t *testing.T, table *Table, dump string, names []string) (compared int) {
	var columns []string
	var end uint64
	lines := strings.Split(dump, "\n")
	for i, line := range lines {
		fields := slices.DeleteFunc(strings.Fields(line), func(f string) bool { return f[0] == '(' })
		switch {
		case len(fields) < 2:
			end = 0
			continue
		case strings.Contains(line, " FDE "):
			_, last, _ := strings.Cut(line, "..")
			end, _ = strconv.ParseUint(last, 16, 64)
			continue
		case fields[0] == "LOC":
			columns = fields[2:]
			continue
		}
		addr, err := strconv.ParseUint(fields[0], 16, 64)
		if err != nil || addr >= end || strings.HasPrefix(lines[i+1], fields[0]) {
			continue
		}
		row, err := table.Row(addr)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		got := []string{fields[0], "exp"}
		if row.CFA.Kind == InRegister {
			got[1] = fmt.Sprintf("%s%+d", names[row.CFA.Register], row.CFA.Offset)
		}
		for n, name := range columns {
			column := slices.Index(names, name)
			if name == "ra" {
				column = int(row.ReturnColumn)
			}
			if column < 0 || fields[2+n] == "s" { // a vector register, or one said to keep its value
				fields[2+n] = "u"
			}
			got = append(got, spell(row, column))
		}
		if !slices.Equal(got, fields) {
			t.Fatalf("got %v, want %v", got, fields)
		}
		compared++
	}
	return compared
}

func TestExpressions(t *testing.T) {
	// What linkers give the x86-64 PLT: rsp + 8, and 8 more once a stub has pushed its index at byte 11.
	const plt = "\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"
	for _, test := range []struct {
		name, code string
		pc, want   uint64
		ok         bool
	}{
		{"stub before its push", plt, 0x103a, 0x7008, true},
		{"stub after its push", plt, 0x103b, 0x7010, true},
		{"load", "\x77\x08\x06", 0, 0x1122334455, true},
		{"load of one byte", "\x77\x08\x94\x01", 0, 0x55, true},
		{"signed constant", "\x0b\xfe\xff\x35\x22", 0, 3, true},
		{"rotation", "\x31\x32\x33\x17\x1c\x1e", 0, 1<<64 - 3, true},
		{"branch taken", "\x37\x31\x28\x01\x00\x38", 0, 7, true},
		{"branch not taken", "\x37\x30\x28\x01\x00\x38", 0, 8, true},
		{"load beyond the copy", "\x77\x09\x06", 0, 0, false},
		{"unknown register", "\x70\x00", 0, 0, false},
		{"division by zero", "\x31\x30\x1b", 0, 0, false},
		{"empty stack", "\x22", 0, 0, false},
		{"endless loop", "\x2f\xfd\xff", 0, 0, false},
	} {
		var regs Registers
		regs.Set(7, 0x7000, true)
		regs.Set(16, test.pc, true)
		stack := Stack{Addr: 0x7000, Data: binary.LittleEndian.AppendUint64(make([]byte, 8), 0x1122334455)}
		row := Row{CFA: Rule{Kind: IsExpression, Expression: []byte(test.code)}}
		if got, ok := row.FrameAddress(&regs, &stack); ok != test.ok || ok && got != test.want {
			t.Errorf("%s: got %#x, %v", test.name, got, ok)
		}
	}
}

func TestDamageKeepsEarlierEntries(t *testing.T) {
	section := ehFrame(t, libc(t, "gcc"))
	whole, _ := Parse(section)
	section.Data = section.Data[:len(section.Data)/2|1]
	half, err := Parse(section)
	if err == nil || len(half.functions) < len(whole.functions)/4 {
		t.Errorf("kept %d of %d functions, with error %v", len(half.functions), len(whole.functions), err)
	}
}

func FuzzTable(f *testing.F) {
	for _, compiler := range []string{"gcc", "aarch64-linux-gnu-gcc"} {
		f.Add(ehFrame(f, libc(f, compiler)).Data[:600], false, []byte("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"))
	}
	f.Fuzz(func(t *testing.T, data []byte, debugFrame bool, expression []byte) {
		table, _ := Parse(Section{Data: data, Addr: 0x100000, DebugFrame: debugFrame, AddrSize: 8})
		rows := []*Row{{CFA: Rule{Kind: IsExpression, Expression: expression}}}
		for _, function := range table.functions[:min(len(table.functions), 32)] {
			if row, err := table.Row(function.start + function.size - 1); err == nil {
				rows = append(rows, row)
			}
		}
		for _, row := range rows {
			regs, stack := Registers{known: 1<<MaxRegisters - 1}, Stack{Data: data}
			cfa, _ := row.FrameAddress(&regs, &stack)
			row.Restore(&regs, cfa, &stack)
			if regs.known>>MaxRegisters != 0 {
				t.Errorf("registers %#x are known", regs.known)
			}
		}
	})
}
