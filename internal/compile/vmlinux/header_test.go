package vmlinux

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"hotbee/internal/testkit"
)

// fields lists the offset and width of every named member, through anonymous ones too.
func fields(t btf.Type, base btf.Bits) (list []string) {
	_, members, _ := composite(btf.UnderlyingType(t))
	for _, member := range members {
		size, _ := btf.Sizeof(member.Type)
		if member.Name != "" && !strings.HasPrefix(member.Name, "__hole") {
			list = append(list, fmt.Sprint(member.Name, base+member.Offset, member.BitfieldSize, size))
		}
		if member.Name == "" || btf.UnderlyingType(member.Type).TypeName() == "" {
			list = append(list, fields(member.Type, base+member.Offset)...)
		}
	}
	return list
}

// assertOffsets appends a static assertion for each member that is not a bit field, and reports whether any is.
func assertOffsets(source *[]byte, name string, t btf.Type, base btf.Bits) (hasBits bool) {
	_, members, _ := composite(btf.UnderlyingType(t))
	for _, member := range members {
		switch {
		case member.BitfieldSize > 0:
			hasBits = true
		case member.Name == "":
			hasBits = assertOffsets(source, name, member.Type, base+member.Offset) || hasBits
		default:
			const assertion = "_Static_assert(__builtin_offsetof(%s, %s) == %d, \"\");\n"
			*source = fmt.Appendf(*source, assertion, name, member.Name, (base + member.Offset).Bytes())
		}
	}
	return hasBits
}

// checkLayouts has clang lay out every named struct and union of the header. Bit fields have no
// offsetof, so for the small types that have some, it compares clang's BTF, which is slow to make, with the original.
func checkLayouts(t *testing.T, spec *btf.Spec) (checked int) {
	clang := testkit.NeedTool(t, "clang")
	source, err := Header(spec)
	if err != nil {
		t.Fatal(err)
	}
	var originals []btf.Type
	instances, seen := "union all {\n", map[string]int{}
	for original, err := range spec.All() {
		if err != nil {
			t.Fatal(err)
		}
		if keyword, _, ok := composite(original); ok && original.TypeName() != "" {
			name := keyword + " " + (&generator{}).unique(seen, original.TypeName())
			size, _ := btf.Sizeof(original)
			source = fmt.Appendf(source, "_Static_assert(sizeof(%s) == %d, \"\");\n", name, size)
			checked++
			if assertOffsets(&source, name, original, 0) && size <= 128 {
				instances += fmt.Sprintf("%s instance%d;\n", name, len(originals))
				originals = append(originals, original)
			}
		}
	}
	source = append(source, instances...)
	object := filepath.Join(t.TempDir(), "all.o")
	compile := exec.Command(clang, "-target", "bpf", "-g", "-Werror", "-x", "c", "-c", "-", "-o", object)
	compile.Stdin = bytes.NewReader(append(source, "} instances;\n"...))
	testkit.Succeed(t, compile)
	compiled, err := btf.LoadSpec(object)
	if err != nil {
		t.Fatal(err)
	}
	var all *btf.Union
	if err := compiled.TypeByName("all", &all); err != nil {
		t.Fatal(err)
	}
	for i, original := range originals {
		instance := all.Members[i]
		gotSize, _ := btf.Sizeof(instance.Type)
		wantSize, _ := btf.Sizeof(original)
		got, want := fields(instance.Type, 0), fields(original, 0)
		if gotSize != wantSize || !slices.Equal(got, want) {
			t.Errorf("%s has %d bytes, not %d, or other fields:\n got %q\nwant %q",
				original.TypeName(), gotSize, wantSize, got, want)
		}
	}
	return checked
}

func TestEveryKernelStructKeepsItsLayout(t *testing.T) {
	testkit.NeedLinux(t)
	spec, err := btf.LoadSpec("/sys/kernel/btf/vmlinux")
	if os.IsNotExist(err) {
		t.Skip("this kernel has no BTF")
	} else if err != nil {
		t.Fatal(err)
	}
	if n := checkLayouts(t, spec); n < 1000 {
		t.Errorf("only %d structs were checked", n)
	} else {
		t.Logf("%d structs and unions", n)
	}
}

func specOf(t testing.TB, types ...btf.Type) []byte {
	builder, err := btf.NewBuilder(types, nil)
	if err != nil {
		t.Fatal(err)
	}
	raw, err := builder.Marshal(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func awkwardTypes(t testing.TB) []byte {
	char, long := &btf.Int{Name: "char", Size: 1}, &btf.Int{Name: "long int", Size: 8, Encoding: btf.Signed}
	small := &btf.Enum{Size: 1, Values: []btf.EnumValue{{Name: "A", Value: 200}}}
	base := &btf.Struct{Name: "base", Size: 8, Members: []btf.Member{{Name: "inherited", Type: long}}}
	callback := &btf.FuncProto{Return: &btf.Pointer{Target: base}}
	callbacks := &btf.Array{Index: long, Nelems: 2, Type: &btf.Pointer{Target: callback}}
	return specOf(t,
		&btf.Struct{Name: "derived", Size: 32, Members: []btf.Member{
			{Type: base},
			{Name: "one", Type: small, Offset: 64},
			{Name: "two", Type: small, Offset: 72},
			{Name: "calls", Type: callbacks, Offset: 128},
		}},
		&btf.Struct{Name: "packed", Size: 9, Members: []btf.Member{
			{Name: "c", Type: char},
			{Name: "l", Type: long, Offset: 8},
		}},
		&btf.Struct{Name: "base", Size: 64, Members: []btf.Member{
			{Name: "bits", Type: long, Offset: 3, BitfieldSize: 2},
			{Name: "straddles", Type: long, Offset: 60, BitfieldSize: 9},
		}},
		&btf.Union{Name: "aligned", Size: 32, Members: []btf.Member{{Name: "c", Type: char}}})
}

func TestAwkwardLayouts(t *testing.T) {
	spec, err := btf.LoadSpecFromReader(bytes.NewReader(awkwardTypes(t)))
	if err != nil {
		t.Fatal(err)
	}
	checkLayouts(t, spec)
}

func FuzzHeader(f *testing.F) {
	f.Add(awkwardTypes(f))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if spec, err := btf.LoadSpecFromReader(bytes.NewReader(raw)); err == nil {
			header, err := Header(spec)
			if err == nil && bytes.Count(header, []byte("#")) != strings.Count(prologue+epilogue, "#") {
				t.Errorf("a name became a directive:\n%s", header)
			}
		}
	})
}
