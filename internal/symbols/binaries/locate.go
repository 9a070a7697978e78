package binaries

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/wire"
)

// Scope is the process in which a binary's name is meant. Both fields may be empty.
type Scope struct {
	Pid        int    // a running process
	Executable string // a command that has yet to start
}

// Locate finds the file that a user means by "./app", "libc", "libssl.so.3" or "bash". What a running
// process has mapped comes first, in whatever mount namespace. The path then leads through /proc.
func Locate(name string, scope Scope) (string, error) {
	if scope.Pid != 0 {
		if path, ok := locateMapped(name, scope.Pid); ok {
			return path, nil
		}
	}
	var candidates []string
	root := ""
	if scope.Pid != 0 {
		root = procPath(int32(scope.Pid), "root")
		scope.Executable = procPath(int32(scope.Pid), "exe")
	}
	switch {
	case filepath.IsAbs(name):
		candidates = []string{root + name, name}
	case strings.Contains(name, "/"):
		candidates = []string{name}
	default:
		if scope.Executable != "" && filepath.Base(scope.Executable) == name {
			candidates = append(candidates, scope.Executable)
		}
		if strings.HasPrefix(name, "lib") || strings.HasPrefix(name, "ld-") {
			candidates = append(candidates, libraries(name, root, scope.Executable)...)
		}
		candidates = append(candidates, name)
		if command, err := exec.LookPath(name); err == nil {
			candidates = append(candidates, command)
		}
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path, nil
		}
	}
	if strings.Contains(name, "/") {
		return "", fmt.Errorf("%s: %w", name, ErrNotFound)
	}
	return "", fmt.Errorf("%s: %w among libraries and commands; give its path", name, ErrNotFound)
}

// namesFile says whether a short name such as libc stands for libc.so.6 or libc-2.31.so, and not for libcap.so.
func namesFile(name, base string) bool {
	rest, ok := strings.CutPrefix(base, name)
	return ok && (rest == "" || strings.HasPrefix(rest, ".so") ||
		len(rest) > 1 && (rest[0] == '-' || rest[0] == '.') && rest[1] >= '0' && rest[1] <= '9')
}

func locateMapped(name string, pid int) (string, bool) {
	maps, _ := os.ReadFile(procPath(int32(pid), "maps")) // a process that has gone maps nothing
	for line := range strings.Lines(string(maps)) {
		at := strings.IndexByte(line, '/')
		if at < 0 {
			continue
		}
		path := strings.TrimSuffix(strings.TrimSuffix(line[at:], "\n"), perfdata.DeletedSuffix)
		if path != name && !namesFile(name, filepath.Base(path)) {
			continue
		}
		for _, candidate := range mappedFiles(Ref{Path: path, Pid: int32(pid)}) {
			if _, err := os.Stat(candidate); err == nil {
				return candidate, true
			}
		}
	}
	return "", false
}

// libraries lists the libraries of a name that a program could load, in the dynamic linker's order.
func libraries(name, root, executable string) []string {
	var own *elffile.File
	var needed, before, after []string
	if file, err := elffile.Open(executable); err == nil {
		defer file.Close()
		own = file
		resolved, _ := filepath.EvalSymlinks(executable) // it was just opened
		origin := strings.NewReplacer("$ORIGIN", filepath.Dir(resolved), "${ORIGIN}", filepath.Dir(resolved))
		needed = dynamicStrings(file, elf.DT_NEEDED)
		before = filepath.SplitList(origin.Replace(strings.Join(dynamicStrings(file, elf.DT_RPATH), ":")))
		after = filepath.SplitList(origin.Replace(strings.Join(dynamicStrings(file, elf.DT_RUNPATH), ":")))
	}
	for _, soname := range needed {
		if namesFile(name, soname) {
			name = soname
		}
	}
	fromEnvironment := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	standard := []string{"/lib64", "/usr/lib64", "/lib", "/usr/lib"}
	folders := slices.Concat(before, fromEnvironment, after, configuredFolders(root), standard)
	var found []string
	for _, folder := range folders {
		entries, _ := os.ReadDir(root + folder) // most do not exist
		for _, entry := range entries {
			if path := filepath.Join(root+folder, entry.Name()); namesFile(name, entry.Name()) && loadableBeside(path, own) {
				found = append(found, path)
			}
		}
	}
	return found
}

// loadableBeside rules out linker scripts such as libc.so, and libraries of another architecture.
func loadableBeside(path string, executable *elffile.File) bool {
	file, err := elffile.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if executable == nil {
		return file.Is64
	}
	return file.Machine == executable.Machine && file.Is64 == executable.Is64
}

func configuredFolders(root string) (folders []string) {
	files, _ := filepath.Glob(root + "/etc/ld.so.conf.d/*.conf") // the pattern is well formed
	for _, file := range append(files, root+"/etc/ld.so.conf") {
		text, _ := os.ReadFile(file) // musl has none
		for line := range strings.Lines(string(text)) {
			if strings.HasPrefix(line, "/") {
				folders = append(folders, strings.TrimSpace(line))
			}
		}
	}
	return folders
}

// Needed lists the libraries that the dynamic linker loads for the binary.
func (b *Binary) Needed() []string { return dynamicStrings(b.file, elf.DT_NEEDED) }

// dynamicStrings returns the values of a tag in the dynamic section.
func dynamicStrings(file *elffile.File, tag elf.DynTag) (values []string) {
	table, _ := file.Data(file.Section(".dynamic")) // without them, the default folders are still searched
	names, _ := file.Data(file.Section(".dynstr"))
	for r := wire.NewReader(table, file.BigEndian); r.Len() >= 2*file.AddrSize(); {
		kind := r.Uint(file.AddrSize())
		at := r.Uint(file.AddrSize())
		if kind == uint64(tag) && at < uint64(len(names)) {
			value, _, _ := strings.Cut(string(names[at:]), "\x00")
			values = append(values, value)
		}
	}
	return values
}
