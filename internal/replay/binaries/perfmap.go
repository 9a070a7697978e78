package binaries

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"

	"hotbee/internal/format/annex"
)

// PerfMap names the code that a JIT compiler listed in /tmp/perf-PID.map. Goroutines may share it.
type PerfMap struct {
	// Path is the map's name as perf shows it.
	Path    string
	symbols []annex.Symbol // by address; lines of one address in the order of the file
	lines   []int          // the place of each symbol in the file
	reach   []uint64       // the highest end among the symbols up to each one
}

// PerfMap reads a process's map. A process in a container writes it in its own /tmp, under the ID it has there.
func (f *Finder) PerfMap(pid int32) (*PerfMap, error) {
	name := func(pid int32) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }
	candidates := []string{under(f.options.SymFS, name(pid))}
	if f.options.SymFS == "" {
		candidates = slices.Insert(candidates, 0, under(procPath(pid, "root"), name(innermostPid(pid))))
	}
	var err error
	for _, candidate := range candidates {
		var text []byte
		if text, err = readText(candidate); err == nil {
			return parsePerfMap(name(pid), string(text)), nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", name(pid), ErrNotFound)
	}
	return nil, err
}

// innermostPid returns the ID that a process has in its own PID namespace.
func innermostPid(pid int32) int32 {
	status, _ := os.ReadFile(procPath(pid, "status")) // one that has gone keeps the ID given
	for line := range strings.Lines(string(status)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "NSpid:" {
			if inner, err := strconv.ParseInt(fields[len(fields)-1], 10, 32); err == nil {
				return int32(inner)
			}
		}
	}
	return pid
}

// parsePerfMap passes over lines that are not "START SIZE NAME", since the writer may have been killed in one.
func parsePerfMap(path, text string) *PerfMap {
	var listed []annex.Symbol
	for line := range strings.Lines(text) {
		start, rest, startOK := cutHex(line)
		size, rest, sizeOK := cutHex(rest)
		if name := strings.TrimSpace(rest); startOK && sizeOK && name != "" && start+size > start {
			listed = append(listed, annex.Symbol{Start: start, Size: size, Name: name})
		}
	}
	m := &PerfMap{Path: path, lines: make([]int, len(listed))}
	for i := range m.lines {
		m.lines[i] = i
	}
	slices.SortFunc(m.lines, func(a, b int) int { return cmp.Or(cmp.Compare(listed[a].Start, listed[b].Start), a-b) })
	var reach uint64
	for _, line := range m.lines {
		reach = max(reach, listed[line].Start+listed[line].Size)
		m.symbols, m.reach = append(m.symbols, listed[line]), append(m.reach, reach)
	}
	return m
}

func cutHex(text string) (value uint64, rest string, ok bool) {
	field, rest, _ := strings.Cut(strings.TrimLeft(text, " "), " ")
	value, err := strconv.ParseUint(strings.TrimPrefix(field, "0x"), 16, 64)
	return value, rest, err == nil
}

// maxOverlap bounds the lines that one lookup compares.
const maxOverlap = 4096

// Symbol returns the function at a runtime address. The map has no times, so where code
// was replaced the latest line wins.
func (m *PerfMap) Symbol(addr uint64) (annex.Symbol, bool) {
	next := sort.Search(len(m.symbols), func(i int) bool { return m.symbols[i].Start > addr })
	best := -1
	for i := next - 1; i >= max(0, next-maxOverlap) && m.reach[i] > addr; i-- {
		if s := m.symbols[i]; addr-s.Start < s.Size && (best < 0 || m.lines[i] > m.lines[best]) {
			best = i
		}
	}
	if best < 0 {
		return annex.Symbol{}, false
	}
	return m.symbols[best], true
}
