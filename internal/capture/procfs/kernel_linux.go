package procfs

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"hotbee/internal/capture/host"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
)

// KernelSymbols reads /proc/kallsyms.
func KernelSymbols() (*kallsyms.Table, error) {
	if restriction, _ := host.Sysctl("kernel.kptr_restrict"); restriction >= 2 {
		return nil, kallsyms.ErrHidden
	}
	file, err := os.Open("/proc/kallsyms")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const usualSize = 12 << 20 // pages that stay untouched cost nothing
	text := bytes.NewBuffer(make([]byte, 0, usualSize))
	if _, err := text.ReadFrom(file); err != nil {
		return nil, err
	}
	return kallsyms.Parse(text.Bytes())
}

// KernelBuildID is that of the running kernel, or nil.
func KernelBuildID() []byte { return buildIDInNotes("/sys/kernel/notes") }

func buildIDInNotes(path string) []byte {
	notes, _ := os.ReadFile(path)
	return elffile.BuildIDFromNotes(notes)
}

func kernelMmap(path string, start, length uint64, buildID []byte) perfdata.Mmap {
	return perfdata.Mmap{
		Origin: perfdata.Origin{Pid: -1}, Misc: perfdata.ModeKernel, Pid: -1,
		Start: start, Length: length, Path: path, BuildID: buildID,
	}
}

// KernelMmap is the kernel's text. As in perf, its path ends in a symbol and its
// offset is that symbol's address, which tells a reader where the kernel was placed.
func KernelMmap(symbols *kallsyms.Table) (perfdata.Mmap, bool) {
	for _, reference := range []string{"_text", "_stext"} {
		start, hasStart := symbols.Address(reference)
		if end, hasEnd := symbols.Address("_etext"); hasStart && hasEnd {
			m := kernelMmap(annex.KernelPath+reference, start, end-start, KernelBuildID())
			m.FileOffset = start
			return m, true
		}
	}
	return perfdata.Mmap{}, false
}

// Module is a loaded kernel module.
type Module struct {
	Name        string
	Start, Size uint64
}

// Modules lists the modules whose addresses this process may see.
func Modules() []Module {
	text, _ := os.ReadFile("/proc/modules")
	return parseModules(string(text))
}

// parseModules reads lines such as "dummy 16384 0 - Live 0xffffffffc0000000 (E)".
func parseModules(text string) []Module {
	var modules []Module
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 6 {
			size, _ := strconv.ParseUint(fields[1], 10, 64)
			if start, _ := strconv.ParseUint(fields[5], 0, 64); start != 0 {
				modules = append(modules, Module{fields[0], start, size})
			}
		}
	}
	return modules
}

// Mmap is the module's mapping, under the name that perf gives a module whose file it did not find.
func (m Module) Mmap() perfdata.Mmap {
	return kernelMmap("["+m.Name+"]", m.Start, m.Size, buildIDInNotes("/sys/module/"+m.Name+"/notes/.note.gnu.build-id"))
}
