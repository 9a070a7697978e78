package binaries

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/jitdump"
)

// JITRef says whose generated code is to be named.
type JITRef struct {
	Pid int32
	// Dump is the path of the jitdump file that the process mapped, or "".
	Dump string
	// IsMonotonic says that the recording has the clock of such a file. Otherwise its times are of no use.
	IsMonotonic bool
}

// JITFiles are a process's perf map and jitdump. Once open, they stay readable after it and its container are gone.
// The zero value has none open.
type JITFiles struct {
	ref           JITRef
	perfMap, dump *os.File
}

// JITNames reads what a process has written. The names are never nil, and with an error have all that could be read.
func (f *Finder) JITNames(ref JITRef) (*JITNames, error) {
	var files JITFiles
	defer files.Close()
	openErr := f.OpenJITFiles(&files, ref)
	names, readErr := files.Read()
	return names, errors.Join(openErr, readErr)
}

// OpenJITFiles opens those that files lacks. It is no error that there are none, since most programs write none.
func (f *Finder) OpenJITFiles(files *JITFiles, ref JITRef) error {
	files.ref = ref
	var mapErr, dumpErr error
	if files.perfMap == nil {
		// A process in a container writes it in its own /tmp, under the ID that it has there.
		name := func(pid int32) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }
		files.perfMap, mapErr = f.openWrittenBy(ref.Pid, name(innermostPid(ref.Pid)), name(ref.Pid))
	}
	if files.dump == nil && ref.Dump != "" {
		files.dump, dumpErr = f.openWrittenBy(ref.Pid, ref.Dump, ref.Dump)
	}
	return errors.Join(mapErr, dumpErr)
}

// openWrittenBy tries a path inside a live process, and then one on the host. It returns nil if neither exists.
func (f *Finder) openWrittenBy(pid int32, inside, onHost string) (*os.File, error) {
	if f.options.SymFS == "" {
		if file, err := openMap(procPath(pid, "root"), inside); err == nil {
			return file, nil
		}
	}
	file, err := openMap(f.options.SymFS, onHost)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return file, err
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
func (j *JITFiles) Read() (*JITNames, error) {
	mapped, mapErr := j.readPerfMap()
	dumped, dumpErr := j.readDump()
	return NewJITNames(append(mapped, dumped...)), errors.Join(mapErr, dumpErr)
}

func (j *JITFiles) readPerfMap() ([]annex.Symbol, error) {
	if j.perfMap == nil {
		return nil, nil
	}
	text, err := readOpen(j.perfMap)
	if err != nil {
		return nil, err
	}
	return parsePerfMap(j.perfMap.Name(), string(text))
}

func (j *JITFiles) readDump() (symbols []annex.Symbol, err error) {
	if j.dump == nil {
		return nil, nil
	}
	info, err := j.dump.Stat()
	if err != nil {
		return nil, err
	}
	functions, err := jitdump.Read(io.NewSectionReader(j.dump, 0, info.Size()))
	for _, function := range functions {
		symbol := annex.Symbol{Start: function.Start, Size: function.Size, Name: function.Name}
		if j.ref.IsMonotonic {
			symbol.Since = function.Since
		}
		symbols = append(symbols, symbol)
	}
	if err != nil {
		return symbols, fmt.Errorf("%s: %w", j.ref.Dump, err)
	}
	return symbols, nil
}

// Close releases the files, which were only read.
func (j *JITFiles) Close() {
	for _, file := range []*os.File{j.perfMap, j.dump} {
		if file != nil {
			_ = file.Close()
		}
	}
	j.perfMap, j.dump = nil, nil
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

const maxMapLines = 4 << 20

// parsePerfMap passes over lines that are not "START SIZE NAME", since the writer may have been killed in one.
func parsePerfMap(path, text string) ([]annex.Symbol, error) {
	count := strings.Count(text, "\n") + 1
	if count > maxMapLines {
		return nil, fmt.Errorf("%s is over the limit of %d lines", path, maxMapLines)
	}
	symbols := make([]annex.Symbol, 0, count)
	for line := range strings.Lines(text) {
		start, rest, startOK := cutHex(line)
		size, rest, sizeOK := cutHex(rest)
		if startOK && sizeOK {
			symbols = append(symbols, annex.Symbol{Start: start, Size: size, Name: strings.TrimSpace(rest)})
		}
	}
	return symbols, nil
}

func cutHex(text string) (value uint64, rest string, ok bool) {
	field, rest, _ := strings.Cut(strings.TrimLeft(text, " "), " ")
	value, err := strconv.ParseUint(strings.TrimPrefix(field, "0x"), 16, 64)
	return value, rest, err == nil
}
