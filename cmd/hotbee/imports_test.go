package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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

// source is a Go file that is not a test.
type source struct {
	name  string // relative to internal
	layer string
	file  *ast.File
}

func (s source) imports() (paths []string) {
	for _, spec := range s.file.Imports {
		paths = append(paths, strings.Trim(spec.Path.Value, `"`))
	}
	return paths
}

// readSources parses the files itself, so that it sees every platform's.
func readSources(t *testing.T) (sources []source) {
	t.Helper()
	const internal = "../../internal"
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
		path := filepath.Join(internal, name)
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		layer, _, _ := strings.Cut(name, "/")
		sources = append(sources, source{name, layer, file})
		return err
	})
	if err != nil || len(sources) == 0 {
		t.Fatalf("read %d files: %v", len(sources), err)
	}
	return sources
}

func TestImportOrder(t *testing.T) {
	checked := 0
	for _, s := range readSources(t) {
		if s.layer != "testkit" && !slices.Contains(layers, s.layer) {
			t.Errorf("internal/%s is in no layer", s.name)
		}
		for _, path := range s.imports() {
			target, ours := strings.CutPrefix(path, "hotbee/internal/")
			if !ours {
				continue
			}
			checked++
			to, _, _ := strings.Cut(target, "/")
			if !mayImport(s.layer, to) {
				t.Errorf("internal/%s imports %s, but %s may not import %s", s.name, target, s.layer, to)
			}
		}
	}
	if checked == 0 {
		t.Error("no import was checked")
	}
}

// kernelPackages exist to make system calls. The rest of cilium/ebpf also describes programs, which any layer may do.
var kernelPackages = []string{
	"golang.org/x/sys/unix",
	"os/signal",
	"syscall",
	"github.com/cilium/ebpf/features",
	"github.com/cilium/ebpf/link",
	"github.com/cilium/ebpf/perf",
	"github.com/cilium/ebpf/pin",
	"github.com/cilium/ebpf/ringbuf",
	"github.com/cilium/ebpf/rlimit",
}

// The functions of package ebpf that load something, and the others that reach the kernel.
var (
	loadsBPF   = regexp.MustCompile(`^New(Program|Map|Collection)(WithOptions)?$`)
	reachesBPF = regexp.MustCompile(`^(New\w+From(ID|FD)|LoadPinned\w+|LoadCollection|\w+GetNextID|EnableStats)$`)
)

// ebpfNames lists what a file uses of package ebpf.
func (s source) ebpfNames() (names []string) {
	for node := range ast.Preorder(s.file) {
		selector, ok := node.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		if from, ok := selector.X.(*ast.Ident); ok && from.Name == "ebpf" {
			names = append(names, selector.Sel.Name)
		}
	}
	return names
}

func TestSystemCallsStayInCapture(t *testing.T) {
	for _, s := range readSources(t) {
		if s.layer == "capture" || s.layer == "base" || s.layer == "testkit" {
			continue
		}
		for _, path := range s.imports() {
			if slices.Contains(kernelPackages, path) {
				t.Errorf("internal/%s imports %s; move that job to capture or base", s.name, path)
			}
		}
		for _, name := range s.ebpfNames() {
			if reachesBPF.MatchString(name) {
				t.Errorf("internal/%s calls ebpf.%s; move that job to capture", s.name, name)
			}
		}
	}
}

func TestOnlyTheLoaderLoadsBPF(t *testing.T) {
	loads := 0
	for _, s := range readSources(t) {
		for _, name := range s.ebpfNames() {
			switch {
			case !loadsBPF.MatchString(name) || s.layer == "testkit":
			case strings.HasPrefix(s.name, "capture/loader/"):
				loads++
			default:
				t.Errorf("internal/%s calls ebpf.%s; use capture/loader", s.name, name)
			}
		}
	}
	if loads == 0 {
		t.Error("not even the loader's own loads were found")
	}
}
