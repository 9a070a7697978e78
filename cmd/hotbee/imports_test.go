package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers are the folders of internal. Each may import only itself and those after it.
var layers = []string{
	"cli", "workflow", "view", "analysis", "replay", "symbols", "profile", "capture", "compile", "format", "base",
}

func mayImport(from, to string) bool {
	switch {
	case from == to || from == "testkit":
		return true
	case to == "capture":
		return from == "workflow"
	}
	above := slices.Index(layers, from)
	return above >= 0 && above < slices.Index(layers, to)
}

// TestImportOrder reads the sources itself, so that it sees every platform's files.
func TestImportOrder(t *testing.T) {
	const internal = "../../internal"
	checked := 0
	err := fs.WalkDir(os.DirFS(internal), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "testdata" {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		from, _, _ := strings.Cut(name, "/")
		if from != "testkit" && !slices.Contains(layers, from) {
			t.Errorf("internal/%s is in no layer", name)
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(internal, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if target, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "hotbee/internal/"); ours {
				checked++
				if to, _, _ := strings.Cut(target, "/"); !mayImport(from, to) {
					t.Errorf("internal/%s imports %s, but %s may not import %s", name, target, from, to)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
