package names

import (
	"errors"
	"fmt"
	"path"
	"sort"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// File is a mapped file and the ways to name its offsets.
type File struct {
	*timeline.File
	// BuildID is that of the mapping, or else the header's for its path.
	BuildID []byte
	// Binary opens the file, once.
	Binary func() (*binaries.Binary, error)
	// Contents is Binary for those who need more than names, which the recording cannot stand in for.
	// It may return nil.
	Contents func() *binaries.Binary

	embedded symbolTable
	// recorded says that the recording has names for the file, so that its absence is no fault.
	recorded bool
	// rewritten says that its path got other contents during the recording.
	rewritten bool
	stamp     stamp
	// keptJIT and writtenJIT name generated code: from the recording, and from the compiler's files.
	keptJIT, writtenJIT func() *binaries.JITNames
}

func (s *Sources) newFile(mapped *timeline.File, buildID []byte) *File {
	f := &File{File: mapped, BuildID: buildID}
	f.Binary = sync.OnceValues(func() (*binaries.Binary, error) { return s.open(f) })
	f.Contents = sync.OnceValue(func() *binaries.Binary { return s.contents(f) })
	return f
}

// updateFile gives a file what the recording has said of it so far.
func (s *Sources) updateFile(f *File, tasks *timeline.Timeline) {
	key, recorded := s.embeddedFor(f.File)
	f.embedded, f.stamp = s.embedded[key], s.stamps[key]
	f.rewritten = tasks.WasRewritten(f.File)
	// A version that the recorder never saw is announced without names.
	f.recorded = recorded && (!f.rewritten || len(f.embedded) > 0)
	if f.JIT {
		f.keptJIT = sync.OnceValue(func() *binaries.JITNames { return binaries.NewJITNames(f.embedded) })
		f.writtenJIT = sync.OnceValue(func() *binaries.JITNames { return s.readJIT(f) })
	}
}

// embeddedFor takes the names that say most about which file they are of.
func (s *Sources) embeddedFor(mapped *timeline.File) (key embeddedKey, recorded bool) {
	anyGeneration := timeline.Inode{Number: mapped.Inode.Number, Since: mapped.Inode.Since}
	for _, inode := range []timeline.Inode{mapped.Inode, anyGeneration, {}} {
		key = embeddedKey{mapped.Path, string(mapped.BuildID), inode}
		if _, known := s.embedded[key]; known {
			return key, true
		}
	}
	return key, false
}

func (s *Sources) open(f *File) (*binaries.Binary, error) {
	binary, err := s.find(f)
	name := path.Base(f.Path)

	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case err == nil:
		s.opened = append(s.opened, binary)
		if s.fromElsewhere && len(f.BuildID) == 0 {
			s.unverified = append(s.unverified, name)
		}
	case f.recorded || errors.Is(err, binaries.ErrNoFile):
	case errors.Is(err, binaries.ErrNotFound):
		s.missing = append(s.missing, name)
	default:
		s.problems[fmt.Sprintf("addresses in %s are shown without names: %v", name, err)] = true
	}
	return binary, err
}

func (s *Sources) find(f *File) (*binaries.Binary, error) {
	if f.rewritten {
		return nil, fmt.Errorf("%s was overwritten during the recording, so it is %w", f.Path, binaries.ErrMismatch)
	}
	binary, err := s.finder.Open(binaries.Ref{
		Path: f.Path, BuildID: f.BuildID, Pid: f.Pid, Addr: f.Addr,
		Arch: s.header.Arch, Release: s.header.OSRelease,
	})
	if err == nil && len(f.BuildID) == 0 && !s.hasStamp(binary, f.stamp) {
		_ = binary.Close() // nothing was written
		return nil, fmt.Errorf("%s has no build ID and has changed since, so it is %w", f.Path, binaries.ErrMismatch)
	}
	return binary, err
}

// hasStamp leaves out the time for what is surely a copy, whose time is that of the copying.
func (s *Sources) hasStamp(binary *binaries.Binary, recorded stamp) bool {
	info, err := binary.File().Stat()
	if recorded.size == 0 || err != nil {
		return true
	}
	if recorded.checksum != 0 && binary.Checksum() != recorded.checksum {
		return false
	}
	isCopy := s.fromElsewhere || s.options.SymFS != ""
	return binary.Size() == recorded.size && (isCopy || info.ModTime().UnixNano() == recorded.modified)
}

func (s *Sources) contents(f *File) *binaries.Binary {
	if f.JIT {
		return nil
	}
	binary, err := f.Binary()
	if err != nil && f.recorded && !errors.Is(err, binaries.ErrNoFile) {
		s.note(fmt.Errorf("source lines and dwarf stacks in %s need the binary itself, which --symfs can supply: %w",
			path.Base(f.Path), err))
	}
	return binary
}

// Symbol names a file offset. Generated code has names only at a moment, through GeneratedAt.
func (f *File) Symbol(offset uint64) (annex.Symbol, bool) {
	if f.JIT {
		return annex.Symbol{}, false
	}
	if symbol, ok := f.embedded.lookup(offset); ok {
		return symbol, true
	}
	if binary, err := f.Binary(); err == nil {
		return binary.Symbol(offset)
	}
	return annex.Symbol{}, false
}

// IsSolid says whether Symbol returns s for every offset that s covers. It may say false when in doubt.
func (f *File) IsSolid(s annex.Symbol) bool {
	next := sort.Search(len(f.embedded), func(i int) bool { return f.embedded[i].Start > s.Start })
	holdsAnother := next < len(f.embedded) && f.embedded[next].Start-s.Start < s.Size
	if f.JIT || s.Size == 0 || holdsAnother {
		return false
	}
	if first, ok := f.embedded.lookup(s.Start); ok {
		return first == s
	}
	binary, err := f.Binary()
	return err == nil && binary.IsSolid(s)
}
