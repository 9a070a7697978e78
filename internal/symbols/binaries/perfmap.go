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

	"hotbee/internal/base/regularfile"
	"hotbee/internal/format/annex"
)

// PerfMap names the code that a JIT compiler listed in /tmp/perf-PID.map. Goroutines may share it.
type PerfMap struct {
	// Path is the map's name as perf shows it.
	Path  string
	lines []mapLine // by address
}

type mapLine struct {
	start, end uint64
	reach      uint64 // the highest end among the lines up to this one
	number     int
	name       string
}

// PerfMap reads a process's map.
func (f *Finder) PerfMap(pid int32) (*PerfMap, error) {
	file, err := f.OpenPerfMap(pid)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Read()
}

// PerfMapFile is an open map, which stays readable after its process and that one's container are gone.
type PerfMapFile struct {
	path string
	file *os.File
}

// OpenPerfMap finds a process's map. One in a container writes it in its own /tmp, under the ID it has there.
func (f *Finder) OpenPerfMap(pid int32) (*PerfMapFile, error) {
	name := func(pid int32) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }
	type place struct{ root, path string }
	candidates := []place{{f.options.SymFS, name(pid)}}
	if f.options.SymFS == "" {
		candidates = slices.Insert(candidates, 0, place{procPath(pid, "root"), name(innermostPid(pid))})
	}
	var err error
	for _, candidate := range candidates {
		var file *os.File
		file, err = openMap(candidate.root, candidate.path)
		if err == nil {
			return &PerfMapFile{name(pid), file}, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", name(pid), ErrNotFound)
	}
	return nil, err
}

// openMap allows for a map that is a link: whoever made that must be able to read what it leads to.
func openMap(root, path string) (*os.File, error) {
	entry, err := os.Lstat(under(root, path))
	if err != nil {
		return nil, err
	}
	return regularfile.OpenNamedBy(entry, root, path)
}

// Read parses all that has been written so far.
func (m *PerfMapFile) Read() (*PerfMap, error) {
	text, err := readOpen(m.file)
	if err != nil {
		return nil, err
	}
	return parsePerfMap(m.path, string(text))
}

// Close releases the file.
func (m *PerfMapFile) Close() error { return m.file.Close() }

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

const maxMapLines = 4 << 20

// parsePerfMap passes over lines that are not "START SIZE NAME", since the writer may have been killed in one.
func parsePerfMap(path, text string) (*PerfMap, error) {
	count := strings.Count(text, "\n") + 1
	if count > maxMapLines {
		return nil, fmt.Errorf("%s is over the limit of %d lines", path, maxMapLines)
	}
	lines := make([]mapLine, 0, count)
	for line := range strings.Lines(text) {
		start, rest, startOK := cutHex(line)
		size, rest, sizeOK := cutHex(rest)
		if name := strings.TrimSpace(rest); startOK && sizeOK && name != "" && start+size > start {
			lines = append(lines, mapLine{start: start, end: start + size, number: len(lines), name: name})
		}
	}
	slices.SortFunc(lines, func(a, b mapLine) int { return cmp.Or(cmp.Compare(a.start, b.start), a.number-b.number) })
	var reach uint64
	for i := range lines {
		reach = max(reach, lines[i].end)
		lines[i].reach = reach
	}
	return &PerfMap{path, lines}, nil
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
	next := sort.Search(len(m.lines), func(i int) bool { return m.lines[i].start > addr })
	best := mapLine{number: -1}
	for i := next - 1; i >= max(0, next-maxOverlap) && m.lines[i].reach > addr; i-- {
		if line := m.lines[i]; addr < line.end && line.number > best.number {
			best = line
		}
	}
	return annex.Symbol{Start: best.start, Size: best.end - best.start, Name: best.name}, best.number >= 0
}
