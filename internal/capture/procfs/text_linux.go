package procfs

import (
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
)

// replacedText gives the mapping that a program's text had, if the program has put a copy in its place, as some do to
// get huge pages. A reader then names the copy as it would have, had the recording begun earlier.
func replacedText(tid int, mappings []perfdata.Mmap) []perfdata.Mmap {
	isCopy := func(m perfdata.Mmap) bool {
		isFileless := m.Path == anonymous || strings.HasSuffix(m.Path, perfdata.DeletedSuffix)
		return isFileless && m.BuildID == nil && m.Prot&unix.PROT_EXEC != 0
	}
	if !slices.ContainsFunc(mappings, isCopy) {
		return nil
	}
	text, ok := textOf(tid)
	isOverText := func(m perfdata.Mmap) bool {
		return isCopy(m) && m.Path != text.Path && m.Start < text.Start+text.Length && text.Start < m.Start+m.Length
	}
	if !ok || !slices.ContainsFunc(mappings, isOverText) {
		return nil
	}
	return []perfdata.Mmap{text}
}

// textOf places the program's last executable segment, whose end the kernel remembers.
func textOf(tid int) (text perfdata.Mmap, ok bool) {
	link := fmt.Sprintf("/proc/%d/exe", tid)
	path, err := os.Readlink(link)
	if err != nil {
		return text, false
	}
	file, err := elffile.Open(link)
	if err != nil {
		return text, false
	}
	defer file.Close()
	end := endOfCode(tid)
	text = perfdata.Mmap{Misc: perfdata.ModeUser, Prot: unix.PROT_READ | unix.PROT_EXEC, Flags: unix.MAP_PRIVATE}
	text.Path = path
	if id := file.BuildID(); len(id) <= perfdata.MaxBuildID {
		text.BuildID = id
	}
	for _, segment := range file.Segments {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 && segment.FileSize <= end {
			text.Start = end - segment.FileSize
			text.Length = segment.FileSize
			text.FileOffset = segment.Offset
		}
	}
	return text, text.Length > 0
}

// endOfCode is the field endcode of proc_pid_stat(5), or 0.
func endOfCode(tid int) uint64 {
	const afterName = 27 - 3
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", tid)) // one that has ended has no fields
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= afterName {
		return 0
	}
	end, _ := strconv.ParseUint(fields[afterName], 10, 64)
	return end
}
