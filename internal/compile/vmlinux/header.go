// Package vmlinux writes a kernel's BTF as the C header that BPF programs include as vmlinux.h.
// The header needs no compiler flags, and lays out every struct as the kernel does.
package vmlinux

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// libbpf's headers look for __VMLINUX_H__. The attribute makes each field access a CO-RE relocation.
const (
	prologue = `#ifndef __VMLINUX_H__
#define __VMLINUX_H__

#ifndef BPF_NO_PRESERVE_ACCESS_INDEX
#pragma clang attribute push (__attribute__((preserve_access_index)), apply_to = record)
#endif

`
	epilogue = `#ifndef BPF_NO_PRESERVE_ACCESS_INDEX
#pragma clang attribute pop
#endif

#endif
`
)

// maxDepth stops BTF whose types contain themselves.
const maxDepth = 200

type generator struct {
	out   bytes.Buffer
	names map[btf.Type]string
	// C has one name space for tags, and another for typedefs and enumerators.
	tags, identifiers map[string]int
	written           map[btf.Type]bool
	layouts           map[btf.Type]layout
	depth, pads       int
	err               error
}

// Header returns the C declarations of all types in a spec.
func Header(spec *btf.Spec) ([]byte, error) {
	var types []btf.Type
	for t, err := range spec.All() {
		if err != nil {
			return nil, err
		}
		if number, ok := t.(*btf.Int); ok && number.Name == "long int" && number.Size != 8 {
			return nil, errors.New("it describes a 32-bit kernel, whose layouts BPF's 64-bit types cannot match")
		}
		types = append(types, t)
	}
	g := &generator{
		names: map[btf.Type]string{}, tags: map[string]int{}, identifiers: map[string]int{},
		written: map[btf.Type]bool{}, layouts: map[btf.Type]layout{},
	}
	g.out.WriteString(prologue)
	g.declareNames(types)
	for _, t := range types {
		switch t.(type) {
		case *btf.Struct, *btf.Union, *btf.Typedef:
			if t.TypeName() != "" {
				g.require(t, true)
			}
		}
	}
	g.out.WriteString(epilogue)
	return g.out.Bytes(), g.err
}

// declareNames writes what depends on nothing: every enum, and the tag of every struct and union.
func (g *generator) declareNames(types []btf.Type) {
	declared := map[string]bool{}
	declare := func(t btf.Type, keyword string) {
		g.names[t] = keyword + " " + g.unique(g.tags, t.TypeName())
		declared[g.names[t]] = true
		g.out.WriteString(g.names[t] + ";\n")
	}
	for _, t := range types {
		if keyword, _, ok := composite(t); ok && t.TypeName() != "" {
			declare(t, keyword)
		}
	}
	for id, t := range types {
		switch t := t.(type) {
		case *btf.Fwd:
			g.names[t] = t.Kind.String() + " " + t.Name
			if !declared[g.names[t]] {
				declare(t, t.Kind.String())
			}
		case *btf.Typedef:
			if strings.HasPrefix(t.Name, "__builtin_") {
				g.identifiers[t.Name]++ // clang has its own, of another size
			}
			g.names[t] = g.unique(g.identifiers, t.Name)
		case *btf.Enum:
			g.writeEnum(t, id)
		}
	}
}

// unique marks a repeated name with ___2, ___3 and so on, which CO-RE ignores.
func (g *generator) unique(taken map[string]int, name string) string {
	taken[g.identifier(name)]++
	if taken[name] > 1 {
		return name + "___" + strconv.Itoa(taken[name])
	}
	return name
}

// identifier keeps a name in a BTF file from being anything but a name in the header.
func (g *generator) identifier(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && r != '$' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}) {
		g.fail(fmt.Errorf("%q is not a name in C", name))
	}
	return name
}

func (g *generator) fail(err error) {
	if g.err == nil {
		g.err = err
	}
}

// enter reports whether to go on into a type. Defer leave in either case.
func (g *generator) enter() bool {
	g.depth++
	if g.depth > maxDepth {
		g.fail(errors.New("a type contains itself"))
	}
	return g.err == nil
}

func (g *generator) leave() { g.depth-- }

// writeEnum gives even an anonymous enum a tag, since several fields may share it.
func (g *generator) writeEnum(enum *btf.Enum, id int) {
	name := enum.Name
	if name == "" {
		name = "__anonymous_enum_" + strconv.Itoa(id)
	}
	g.names[enum] = "enum " + g.unique(g.tags, name)
	g.out.WriteString(g.names[enum])
	if enum.Size != 4 || len(enum.Values) == 0 {
		g.out.WriteString(" : " + integerName(enum.Size, enum.Signed))
	}
	if len(enum.Values) == 0 {
		g.out.WriteString(";\n\n")
		return
	}
	g.out.WriteString(" {\n")
	unused := 64 - 8*min(enum.Size, 8)
	for _, value := range enum.Values {
		number := strconv.FormatUint(value.Value<<unused>>unused, 10) + "U"
		if enum.Signed {
			number = strconv.FormatInt(int64(value.Value<<unused)>>unused, 10)
		}
		g.out.WriteString("\t" + g.unique(g.identifiers, value.Name) + " = " + number + ",\n")
	}
	g.out.WriteString("};\n\n")
}

// require writes what must stand before a use of a type: its name, or if complete, also its size.
func (g *generator) require(t btf.Type, complete bool) {
	defer g.leave()
	if !g.enter() {
		return
	}
	switch t := btf.QualifiedType(t).(type) {
	case *btf.Pointer:
		g.require(t.Target, false)
	case *btf.Array:
		g.require(t.Type, true)
	case *btf.FuncProto:
		g.require(t.Return, false)
		for _, parameter := range t.Params {
			g.require(parameter.Type, false)
		}
	case *btf.Typedef:
		if !g.written[t] {
			g.require(t.Type, false)
			g.define(t, func() string { return "typedef " + g.declaration(t.Type, g.names[t], "") })
		}
		if complete {
			g.require(t.Type, true)
		}
	case *btf.Struct, *btf.Union:
		if t.TypeName() == "" {
			g.requireMembers(t)
		} else if complete && !g.written[t] {
			g.requireMembers(t)
			g.define(t, func() string { return g.body(t, g.names[t], "") })
		}
	}
}

func (g *generator) requireMembers(t btf.Type) {
	_, members, _ := composite(t)
	for _, member := range members {
		g.require(member.Type, true)
	}
}

// define writes a definition, unless what it required has led to it already.
func (g *generator) define(t btf.Type, text func() string) {
	if !g.written[t] {
		g.written[t] = true
		g.out.WriteString(text() + ";\n\n")
	}
}

func composite(t btf.Type) (keyword string, members []btf.Member, ok bool) {
	switch t := t.(type) {
	case *btf.Struct:
		return "struct", t.Members, true
	case *btf.Union:
		return "union", t.Members, true
	}
	return "", nil, false
}
