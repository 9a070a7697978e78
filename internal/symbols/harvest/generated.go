package harvest

import (
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// generated is the code that one process made at run time.
type generated struct {
	process *timeline.File
	files   binaries.JITFiles
	// addrs has the first and last time of each address that still needs a name.
	addrs map[uint64][2]timeline.Moment
}

func (h *Harvester) keepGenerated(space *timeline.Space, addr uint64, at timeline.Moment) {
	for process := range space.Generators(addr, at) {
		f := h.file(fileKey{path: process.Path}, process.Pid, addr)
		if f.jit == nil {
			f.jit = &generated{process: process, addrs: map[uint64][2]timeline.Moment{}}
		}
		noteTime(f.jit.addrs, addr, at)
	}
}

// collectGenerated opens a compiler's files early, so that they outlive its container. It reads them late,
// because the compiler writes them as it goes. What is wrong with them is for the readers to say.
func (h *Harvester) collectGenerated(f *file, isDue bool) {
	jit := f.jit
	ref := binaries.JITRef{Pid: jit.process.Pid, Dump: jit.process.Dump}
	ref.IsMonotonic = perfdata.IsMonotonic(h.decoder.Events)
	_ = h.finder.OpenJITFiles(&jit.files, ref)
	if !isDue || len(jit.addrs) == 0 {
		return
	}
	names, _ := jit.files.Read()
	for addr, times := range jit.addrs {
		for _, symbol := range names.During(addr, times[0], times[1]) {
			f.add(symbol, true)
		}
	}
	clear(jit.addrs)
}
