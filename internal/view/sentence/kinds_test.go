package sentence

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/profile"
)

type declaredKind struct {
	constant string
	kind     profile.NoticeKind
}

// declaredKinds parses package profile, so that no list has to be kept by hand.
func declaredKinds(t *testing.T) (kinds []declaredKind) {
	t.Helper()
	paths, err := filepath.Glob("../../profile/*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.CONST {
				kinds = append(kinds, kindsIn(t, group)...)
			}
		}
	}
	if len(kinds) == 0 {
		t.Fatal("found no kind of notice")
	}
	return kinds
}

// kindsIn takes a whole group for kinds if one constant is, so that it also finds one that lacks its type.
func kindsIn(t *testing.T, group *ast.GenDecl) (kinds []declaredKind) {
	t.Helper()
	hasKinds := false
	for node := range ast.Preorder(group) {
		if name, ok := node.(*ast.Ident); ok && name.Name == "NoticeKind" {
			hasKinds = true
		}
	}
	if !hasKinds {
		return nil
	}
	for _, spec := range group.Specs {
		constants := spec.(*ast.ValueSpec)
		for i, name := range constants.Names {
			literal, ok := constants.Values[i].(*ast.BasicLit)
			if !ok {
				t.Fatalf("%s must be a plain string", name)
			}
			text, err := strconv.Unquote(literal.Value)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			kinds = append(kinds, declaredKind{name.Name, profile.NoticeKind(text)})
		}
	}
	return kinds
}

func TestEveryKindHasASentence(t *testing.T) {
	for _, declared := range declaredKinds(t) {
		// Some sentences are their cause and no more.
		text := Of(profile.Notice{Kind: declared.kind, Cause: "it failed"})
		if text == string(declared.kind) {
			t.Errorf("%s has no sentence", declared.constant)
		}
		if strings.Contains(text, "%!") || strings.HasSuffix(text, ".") {
			t.Errorf("%s is malformed: %s", declared.constant, text)
		}
	}
}

func TestNoTwoKindsAreSpelledAlike(t *testing.T) {
	constants := map[profile.NoticeKind]string{}
	for _, declared := range declaredKinds(t) {
		if other := constants[declared.kind]; other != "" {
			t.Errorf("%s and %s are both %q", other, declared.constant, declared.kind)
		}
		constants[declared.kind] = declared.constant
	}
}
