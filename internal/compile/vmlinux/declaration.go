package vmlinux

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// declaration spells a variable of a type, wrapping its name from the inside out as C does.
func (g *generator) declaration(t btf.Type, declarator, indent string) string {
	defer g.leave()
	if !g.enter() {
		return ""
	}
	qualifiers := ""
	qualify := func(word string) {
		if !strings.Contains(qualifiers, word) {
			qualifiers += word + " "
		}
	}
	bind := func() {
		if strings.HasPrefix(declarator, "*") {
			declarator = "(" + declarator + ")"
		}
	}
	for range maxDepth {
		switch wrapper := t.(type) {
		case *btf.Const:
			qualify("const")
			t = wrapper.Type
		case *btf.Volatile:
			qualify("volatile")
			t = wrapper.Type
		case *btf.Restrict:
			t = wrapper.Type
		case *btf.TypeTag:
			t = wrapper.Type
		case *btf.Pointer:
			t = wrapper.Target
			declarator = "*" + qualifiers + declarator
			qualifiers = ""
		case *btf.Array:
			bind()
			t, declarator = wrapper.Type, fmt.Sprintf("%s[%d]", declarator, wrapper.Nelems)
		case *btf.FuncProto:
			bind()
			t = wrapper.Return
			declarator = declarator + "(" + g.parameters(wrapper, indent) + ")"
			qualifiers = ""
		default:
			return strings.TrimSuffix(qualifiers+g.baseName(t, indent)+" "+declarator, " ")
		}
	}
	g.fail(fmt.Errorf("the type of %s contains itself", declarator))
	return ""
}

func (g *generator) parameters(function *btf.FuncProto, indent string) string {
	var list []string
	for i, parameter := range function.Params {
		if _, isVoid := parameter.Type.(*btf.Void); !isVoid {
			list = append(list, g.declaration(parameter.Type, "", indent))
		} else if i > 0 {
			list = append(list, "...")
		}
	}
	return cmp.Or(strings.Join(list, ", "), "void")
}

func (g *generator) baseName(t btf.Type, indent string) string {
	if name, ok := g.names[t]; ok {
		return name
	}
	switch t := t.(type) {
	case *btf.Int:
		switch t.Name {
		case "char", "_Bool", "long long int", "long long unsigned int", "long long", "unsigned long long":
			return t.Name // distinct in C from the other types of their size
		}
		return integerName(t.Size, t.Encoding == btf.Signed)
	case *btf.Float:
		// BPF has no wider floats, so the others only keep their size.
		return cmp.Or(map[uint32]string{4: "float", 8: "double"}[t.Size], integerName(t.Size, false))
	}
	if keyword, _, ok := composite(t); ok {
		return g.body(t, keyword, indent)
	}
	return "void"
}

func integerName(size uint32, signed bool) string {
	name := cmp.Or(map[uint32]string{1: "char", 2: "short", 8: "long", 16: "__int128"}[size], "int")
	switch {
	case !signed:
		return "unsigned " + name
	case size == 1:
		return "signed char"
	}
	return name
}
