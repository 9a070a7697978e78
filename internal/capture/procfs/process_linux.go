package procfs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/perfdata"
)

func status(id int) map[string]string { return Fields(fmt.Sprintf("/proc/%d/status", id)) }

// ThreadName is "" for a thread that has ended.
func ThreadName(tid int) string { return status(tid)["Name"] }

// IsAlive counts a zombie as ended, unless it leads threads that run on.
func IsAlive(id int) bool {
	fields := status(id)
	state := fields["State"]
	if state == "" {
		return false
	}
	hasExited := state[0] == 'Z' || state[0] == 'X'
	return !hasExited || fields["Threads"] != "1"
}

// IsGone reports whether no process has this pid, not even a zombie. It is far quicker than IsAlive.
func IsGone(pid int) bool { return errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

// Children lists the processes that any thread of a process has started.
func Children(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)) // the pattern is well formed
	for _, list := range lists {
		text, _ := os.ReadFile(list) // a thread that has ended has none
		for field := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// CodeAt finds the file whose read-only code a process has at an address, and the offset in that file.
func CodeAt(pid int, addr uint64) (path string, offset uint64, err error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return "", 0, err
	}
	for line := range strings.Lines(string(maps)) {
		m, ok := parseMapping(line)
		if !ok || addr-m.Start >= m.Length {
			continue
		}
		isCode := m.Prot == unix.PROT_READ|unix.PROT_EXEC && m.Flags == unix.MAP_PRIVATE
		if isCode && m.Path != anonymous && filepath.IsAbs(m.Path) {
			return strings.TrimSuffix(m.Path, perfdata.DeletedSuffix), addr - m.Start + m.FileOffset, nil
		}
	}
	return "", 0, fmt.Errorf("process %d has no file's code at %#x", pid, addr)
}

// MayPreload reports whether a process may have libraries that its executable did not ask for.
// The pid 0 stands for a command that this process starts.
func MayPreload(pid int) bool {
	environment := []byte(strings.Join(os.Environ(), " "))
	root := ""
	if pid != 0 {
		theirs, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if err != nil {
			return true
		}
		environment = theirs
		root = fmt.Sprintf("/proc/%d/root", pid)
	}
	preloaded, _ := os.ReadFile(root + "/etc/ld.so.preload") // few systems have one
	return len(preloaded) > 0 || bytes.Contains(environment, []byte("LD_PRELOAD="))
}
