package binaries

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"hotbee/internal/base/ownmemory"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
)

const vdsoPath = "[vdso]"

func procPath(pid int32, name string) string { return "/proc/" + strconv.Itoa(int(pid)) + "/" + name }

// findMapping returns where a live process maps a path, even if the file has been deleted since.
func findMapping(mapsFile, path string) (start, end uint64, ok bool) {
	maps, _ := os.ReadFile(mapsFile) // a process that has gone maps nothing
	path = " " + strings.TrimSuffix(path, perfdata.DeletedSuffix)
	for line := range strings.Lines(string(maps)) {
		if strings.HasSuffix(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), perfdata.DeletedSuffix), path) {
			if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil {
				return start, end, true
			}
		}
	}
	return 0, 0, false
}

// mappedFiles returns paths to the very file that a live process maps, whatever its mount namespace.
// The first needs privileges.
func mappedFiles(ref Ref) []string {
	start, end, ok := findMapping(procPath(ref.Pid, "maps"), ref.Path)
	if !ok {
		return nil
	}
	paths := []string{procPath(ref.Pid, fmt.Sprintf("map_files/%x-%x", start, end))}
	exe := procPath(ref.Pid, "exe")
	target, err := os.Readlink(exe)
	wanted := strings.TrimSuffix(ref.Path, perfdata.DeletedSuffix)
	if err == nil && strings.TrimSuffix(target, perfdata.DeletedSuffix) == wanted {
		paths = append(paths, exe)
	}
	return append(paths, under(procPath(ref.Pid, "root"), ref.Path))
}

// openVDSO takes perf's copy, or else the one that the kernel gave this process, if that is the recorded one.
func (f *Finder) openVDSO(ref Ref) (*Binary, error) {
	for _, candidate := range f.cached(ref.BuildID, "vdso") {
		if file, err := openMatching(candidate, ref); err == nil {
			return f.newBinary(file, candidate, ref), nil
		}
	}
	notFound := fmt.Errorf("%s: %w", ref.Path, ErrNotFound)
	if ref.BuildID == nil {
		is32Bit := ref.Addr != 0 && ref.Addr <= math.MaxUint32
		sameKernel := f.options.Live || ref.Release != "" && ref.Release == runningKernelRelease()
		if is32Bit || f.options.SymFS != "" || !sameKernel {
			return nil, notFound
		}
	}
	file, ok := ownVDSO()
	if !ok {
		return nil, notFound
	}
	if err := checkIdentity(file, "this kernel's vDSO", ref); err != nil {
		return nil, err
	}
	return f.newBinary(file, vdsoPath, ref), nil
}

func ownVDSO() (*elffile.File, bool) {
	start, end, ok := findMapping("/proc/self/maps", vdsoPath)
	if !ok {
		return nil, false
	}
	image := make([]byte, end-start)
	if !ownmemory.Read(image, start) {
		return nil, false
	}
	file, err := elffile.Parse(image)
	return file, err == nil
}
