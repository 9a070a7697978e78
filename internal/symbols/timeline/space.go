package timeline

import (
	"iter"
	"slices"
	"sort"

	"hotbee/internal/format/perfdata"
)

// Space is one process's addresses over its life.
type Space struct {
	own Atlas[*Mapping]
	// parent is the space that this one began as a copy of, as it was when forked.
	parent *Space
	forked Moment
	depth  int
	// execed is the moment of its first exec, which ended all that it inherited, or 0.
	execed Moment
	// jit stands for the code that the process generates, once it may have any.
	jit *File
	// text has the executable mappings of its program.
	text []placement[*Mapping]
}

// maxForkDepth bounds a lookup. What a process inherits through more forks than this shows as unknown.
const maxForkDepth = 1024

// Mapping is a part of a file in a process's memory.
type Mapping struct {
	File *File
	// Bias turns a runtime address into a file offset when added to it.
	Bias uint64
	Data bool // it is not executable
	// MayBeGenerated says that a JIT compiler may have put code here, which Space.Generators names.
	MayBeGenerated bool
}

// File is something that processes map, once for each distinct identity.
type File struct {
	Index   int
	Path    string
	BuildID []byte
	Inode   Inode
	// Pid and Addr say where it was last mapped.
	Pid  int32
	Addr uint64
	// FirstMapped is the moment of its first mapping.
	FirstMapped Moment
	// JIT marks a process's anonymous code. Its offsets are runtime addresses, and its path is that of perf's symbol map.
	JIT bool
	// Dump is the path of the jitdump file of such a process, if it mapped one.
	Dump string
}

// Inode tells apart the files without a build ID that had one path in turn. It is zero for those that have one.
type Inode struct {
	Number uint64
	// Generation changes when the number is used again. It is 0 if unknown, as for a mapping from /proc.
	Generation uint64
	// Since is when it got the contents that are meant, or 0 if that was before the recording.
	Since Moment
}

// InodeOf returns the Inode of what a record maps.
func InodeOf(m *perfdata.Mmap) Inode {
	if len(m.BuildID) > 0 {
		return Inode{}
	}
	return Inode{Number: m.Inode, Generation: m.Generation}
}

type fileIdentity struct {
	path, buildID string
	major, minor  uint32
	inode         uint64
}

// At returns the mapping at an address, or nil, and a window in which the answer stays the same.
// A nil Space has no mappings.
func (s *Space) At(addr uint64, at Moment) (*Mapping, Window) {
	if s == nil {
		return nil, Window{End: Forever, Until: Forever}
	}
	mapping, found, same := s.own.At(addr, at)
	for ; !found && s.parent != nil; s = s.parent {
		var inherited Window
		mapping, found, inherited = s.parent.own.At(addr, s.forked)
		same.Start, same.End = max(same.Start, inherited.Start), min(same.End, inherited.End)
	}
	return mapping, same
}

// Binaries yields the files whose code the process has mapped since its exec, some of them repeatedly.
func (s *Space) Binaries() iter.Seq[*File] {
	return func(yield func(*File) bool) {
		for space := s; space != nil; space = space.parent {
			for _, placed := range space.own.placements {
				isBinary := !placed.value.Data && !placed.value.MayBeGenerated
				if isBinary && placed.since >= space.execed && !yield(placed.value.File) {
					return
				}
			}
			if space.execed != 0 {
				return
			}
		}
	}
}

// Unchanged returns the moments around one at which every address means the same. There are none for a process
// that generates code.
func (s *Space) Unchanged(at Moment) Window {
	same := Window{End: Forever, Until: Forever}
	if s == nil {
		return same
	}
	if s.jit != nil {
		return Window{}
	}
	placements := s.own.placements
	future := sort.Search(len(placements), func(i int) bool { return placements[i].since > at })
	if future > 0 {
		same.Since = placements[future-1].since
	}
	if future < len(placements) {
		same.Until = placements[future].since
	}
	return same
}

func (s *Space) fork(at Moment) *Space {
	if s.depth == maxForkDepth {
		return &Space{}
	}
	return &Space{parent: s, forked: at, depth: s.depth + 1, text: slices.Clip(s.text)}
}
