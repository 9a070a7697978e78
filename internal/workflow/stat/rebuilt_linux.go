package stat

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/base/filetime"
	"hotbee/internal/capture/percall"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
)

// Probes go into a file, not a name. A build or an upgrade can part the two, before the start or after it.

func stablePathOf(held *os.File) string { return fmt.Sprint("/proc/self/fd/", held.Fd()) }

// nameOf is what an open file is called now.
func nameOf(held *os.File) string {
	name, _ := os.Readlink(stablePathOf(held)) // the descriptor is open
	return name
}

// hasNewContents says whether the file was written to since it was read, as cp does to its target.
// A touch changes the time alone, and cp -p may keep it, so the build ID or a checksum decides.
func (f *probedFile) hasNewContents() bool {
	now, err := f.held.Stat()
	if err != nil || now.Size() != f.opened.Size() {
		return true
	}
	if filetime.IsUntouched(f.opened, now) {
		return false
	}
	if len(f.buildID) > 0 {
		id, _ := elffile.ReadBuildID(stablePathOf(f.held))
		return !bytes.Equal(id, f.buildID)
	}
	if f.checksum == 0 {
		return !filetime.IsRemoved(now) || !filetime.LooksAlike(f.opened, now)
	}
	if f.Checksum() != f.checksum {
		return true
	}
	f.opened = now // so that it is not read again at each look
	return false
}

// isMappedBy says whether a thread that runs has the file mapped, going by its name.
func (f *probedFile) isMappedBy(tid int) bool { return procfs.HasMapped(tid, nameOf(f.held)) }

// locate is binaries.Locate, but a path to a file that a process runs leads there even if another has taken its name.
func locate(name string, scope binaries.Scope) (string, error) {
	if scope.Pid == 0 || !strings.Contains(name, "/") {
		return binaries.Locate(name, scope)
	}
	absolute, _ := filepath.Abs(name) // without it, the name is taken as it is
	folder, _ := filepath.EvalSymlinks(filepath.Dir(absolute))
	target, _ := filepath.EvalSymlinks(absolute)
	for _, path := range []string{name, filepath.Join(folder, filepath.Base(name)), target} {
		if procfs.HasMapped(scope.Pid, path) || procfs.HasMapped(scope.Pid, path+perfdata.DeletedSuffix) {
			return binaries.Locate(path, scope)
		}
	}
	return binaries.Locate(name, scope)
}

// dropOverwritten takes the probes out of files that have new code, in which they could fall inside an instruction.
func (f *functions) dropOverwritten() {
	found := false
	for _, file := range f.files {
		if !file.isOverwritten && file.hasNewContents() {
			file.isOverwritten = true
			found = true
		}
	}
	if found {
		for pid := range f.family.probed {
			f.probeAgain(pid)
		}
	}
}

// fileWarnings names the files whose code the target may have run from somewhere that has no probes.
func (f *functions) fileWarnings(result *counts.Result, changes percall.Changes) (warnings []profile.Notice) {
	calls := map[*probedFile]uint64{}
	for i, measured := range f.measured {
		calls[measured.file] += result.Targets[i].Calls
	}
	for _, file := range f.files {
		called, isMeasured := calls[file]
		name, wasDeleted := strings.CutSuffix(file.name, perfdata.DeletedSuffix)
		notice := profile.Notice{Names: []string{name}}
		switch {
		case !isMeasured:
			continue
		case file.isOverwritten:
			notice.Kind = profile.BinaryOverwritten
		case nameOf(file.held) != file.name, wasDeleted && changes.Execs > 0:
			notice.Kind = profile.BinaryReplaced
		case file.isForeign && called == 0:
			notice.Kind = profile.BinaryNotMapped
		default:
			continue
		}
		warnings = append(warnings, notice)
	}
	return warnings
}
