// Package procfs reads what runs on this machine. It also describes what was there before a recording began,
// processes and kernel alike, as the records that the kernel would have written. Their time is 0.
package procfs

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
)

func numbersIn(dir string) ([]int, error) {
	entries, err := os.ReadDir(dir)
	var numbers []int
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Processes lists every pid.
func Processes() ([]int, error) { return numbersIn("/proc") }

// Threads lists the threads of a process.
func Threads(pid int) ([]int, error) {
	tids, err := numbersIn(fmt.Sprintf("/proc/%d/task", pid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no process %d", pid)
	}
	return tids, err
}

// ProcessOf finds the process that a thread belongs to.
func ProcessOf(tid int) (int, error) {
	pid, err := strconv.Atoi(status(tid)["Tgid"])
	if err != nil {
		return 0, fmt.Errorf("there is no thread %d", tid)
	}
	return pid, nil
}

// Fields reads a file's "name: value" lines up to the first blank one, which in /proc/cpuinfo ends the first CPU.
func Fields(path string) map[string]string {
	fields := map[string]string{}
	file, err := os.Open(path)
	if err != nil {
		return fields
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan() && lines.Text() != ""; {
		name, value, _ := strings.Cut(lines.Text(), ":")
		fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return fields
}

// Describer describes processes, and reads each binary's build ID once. Its zero value is ready.
type Describer struct {
	Data       bool // also describe mappings that are not executable
	NoBuildIDs bool

	buildIDs map[fileKey][]byte
}

type fileKey struct {
	major, minor uint32
	inode        uint64
}

// AppendProcess encodes a COMM for each thread and an MMAP2 for each executable mapping.
// A process that has ended gives nothing. The error is that of mappings that may not be read.
func (d *Describer) AppendProcess(dst []byte, pid int, attr *perfdata.Attr) ([]byte, error) {
	tids, _ := Threads(pid)
	for _, tid := range tids {
		if name, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/comm", pid, tid)); err == nil {
			comm := perfdata.Comm{Pid: int32(pid), Tid: int32(tid), Name: strings.TrimSuffix(string(name), "\n")}
			comm.Origin.Pid, comm.Origin.Tid = comm.Pid, comm.Tid
			dst = comm.Append(dst, attr)
		}
	}
	// A main thread that has exited shows no mappings, while the others still do.
	for _, tid := range tids[:min(len(tids), 2)] {
		maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", tid))
		if errors.Is(err, fs.ErrPermission) {
			return dst, err
		}
		var mappings []perfdata.Mmap
		for line := range strings.Lines(string(maps)) {
			if m, ok := parseMapping(line); ok && (d.Data || m.Misc&perfdata.MiscMmapData == 0) {
				m.BuildID = d.buildID(tid, &m)
				mappings = append(mappings, m)
			}
		}
		for _, m := range append(replacedText(tid, mappings), mappings...) {
			m.Pid, m.Tid = int32(pid), int32(pid)
			m.Origin.Pid, m.Origin.Tid = m.Pid, m.Tid
			if d.NoBuildIDs {
				m.BuildID = nil
			}
			dst = m.Append(dst, attr)
		}
		if len(maps) > 0 {
			break
		}
	}
	return dst, nil
}

// anonymous is the path that the kernel's records give to memory that has no file.
const anonymous = "//anon"

// parseMapping reads a line such as "55d0-55e0 r-xp 00002000 fe:01 1234   /bin/sh".
func parseMapping(line string) (m perfdata.Mmap, ok bool) {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
	if len(fields) < 5 || len(fields[1]) != 4 {
		return m, false
	}
	ok = true
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return n
	}
	start, end, _ := strings.Cut(fields[0], "-")
	major, minor, _ := strings.Cut(fields[3], ":")
	m.Misc = perfdata.ModeUser
	m.Flags = unix.MAP_PRIVATE
	m.Path = anonymous
	m.Start = number(start, 16)
	m.Length = number(end, 16) - m.Start
	m.FileOffset = number(fields[2], 16)
	m.Major, m.Minor = uint32(number(major, 16)), uint32(number(minor, 16))
	m.Inode = number(fields[4], 10)
	for i, protection := range [...]uint32{unix.PROT_READ, unix.PROT_WRITE, unix.PROT_EXEC} {
		if fields[1][i] != '-' {
			m.Prot |= protection
		}
	}
	if m.Prot&unix.PROT_EXEC == 0 {
		m.Misc |= perfdata.MiscMmapData
	}
	if fields[1][3] == 's' {
		m.Flags = unix.MAP_SHARED
	}
	if path := strings.TrimLeft(strings.Join(fields[5:], ""), " "); path != "" && !strings.HasPrefix(path, "[anon:") {
		m.Path = path
	}
	return m, ok
}

// buildID reads the very file that is mapped, even if it was deleted or lies in another mount namespace.
func (d *Describer) buildID(tid int, m *perfdata.Mmap) []byte {
	key := fileKey{m.Major, m.Minor, m.Inode}
	if id, ok := d.buildIDs[key]; ok || m.Inode == 0 {
		return id
	}
	id, err := elffile.ReadBuildID(fmt.Sprintf("/proc/%d/map_files/%x-%x", tid, m.Start, m.Start+m.Length))
	if err != nil { // map_files needs CAP_SYS_ADMIN
		id, err = elffile.ReadBuildID(fmt.Sprintf("/proc/%d/root%s", tid, m.Path))
	}
	if err != nil {
		return nil
	}
	if len(id) > perfdata.MaxBuildID {
		id = nil
	}
	if d.buildIDs == nil {
		d.buildIDs = map[fileKey][]byte{}
	}
	d.buildIDs[key] = id
	return id
}
