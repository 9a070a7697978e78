package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hotbee/internal/capture/auxtrace"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
)

// codeFinder finds what an address filter names.
type codeFinder struct {
	plan   *Plan
	kernel *kallsyms.Table
}

func (f *codeFinder) Path(file string) (string, error) {
	if f.plan.SystemWide {
		return "", errors.New("the kernel filters by file only for a command or process, not under -a or -C")
	}
	scope := binaries.Scope{Executable: f.plan.Executable}
	if !f.plan.samplesWorkload() {
		scope = binaries.Scope{Pid: f.plan.Pids[0]}
	}
	path, err := binaries.Locate(file, scope)
	if err != nil {
		return "", err
	}
	// perf's decoder compares the filter's path with those of the mappings,
	// so avoid the way through /proc where it can be.
	if direct, ok := strings.CutPrefix(path, fmt.Sprintf("/proc/%d/root", scope.Pid)); ok && sameFile(direct, path) {
		path = direct
	}
	return filepath.Abs(path)
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (f *codeFinder) Find(name, path string) (auxtrace.Span, error) {
	spans, err := f.findAll(name, path)
	where := cmp.Or(path, "the kernel and the loaded BPF programs")
	switch {
	case err != nil:
		return auxtrace.Span{}, err
	case len(spans) == 0:
		return auxtrace.Span{}, fmt.Errorf("there is no function %s in %s", name, where)
	case len(spans) > 1:
		return auxtrace.Span{}, fmt.Errorf("%d functions in %s are named %s; give an address, such as %#x/%#x",
			len(spans), where, name, spans[0].Start, spans[0].Size)
	}
	return spans[0], nil
}

func (f *codeFinder) findAll(name, path string) ([]auxtrace.Span, error) {
	if path != "" {
		return findInFile(name, path)
	}
	if spans := findLoaded(profile.Selector(name)); len(spans) > 0 {
		return spans, nil
	}
	return f.findInKernel(name)
}

func findInFile(name, path string) (spans []auxtrace.Span, _ error) {
	if name == "*" {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		return []auxtrace.Span{{Size: uint64(info.Size())}}, nil
	}
	binary, err := binaries.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	for _, function := range binary.Functions(name) {
		spans = append(spans, auxtrace.Span{Start: function.FileOffset, Size: function.Size})
	}
	return spans, nil
}

func (f *codeFinder) findInKernel(name string) (_ []auxtrace.Span, err error) {
	if f.kernel == nil {
		f.kernel, err = procfs.KernelSymbols()
		if err != nil {
			return nil, err
		}
	}
	addr, _ := f.kernel.Address(name)
	if symbol, found := f.kernel.Lookup(addr); found {
		return []auxtrace.Span{{Start: symbol.Start, Size: symbol.Size}}, nil
	}
	return nil, nil
}

// findLoaded finds the BPF functions that have native code.
func findLoaded(selector profile.Selector) (spans []auxtrace.Span) {
	for _, id := range loadedIDs() {
		raw, err := bpfinfo.ProgramByID(id)
		if err != nil {
			continue
		}
		code, err := parseLoaded(raw)
		if err != nil {
			continue
		}
		for _, function := range selector.Funcs(profile.LoadOf(code)) {
			if function.Addr != 0 && function.Size != 0 {
				spans = append(spans, spanOf(function))
			}
		}
	}
	return spans
}

// spanOf takes an entry function for all from its program's first function to its last.
func spanOf(function *bpfprog.Func) auxtrace.Span {
	start := function.Addr
	end := start + uint64(function.Size)
	for _, other := range function.Program.Funcs {
		if function.Index == 0 && other.Addr != 0 {
			start = min(start, other.Addr)
			end = max(end, other.Addr+uint64(other.Size))
		}
	}
	return auxtrace.Span{Start: start, Size: end - start}
}
