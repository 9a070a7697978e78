package elffile

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"hotbee/internal/format/wire"
)

const (
	noteGNUBuildID = 3
	maxNotesSize   = 1 << 20
	maxBuildIDSize = 64
	maxNoteAreas   = 64
)

// ReadBuildID returns a file's GNU build ID, or nil if it has none.
func ReadBuildID(path string) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	id := f.BuildID()
	return id, f.Close()
}

// BuildID returns the GNU build ID, or nil.
func (f *File) BuildID() []byte {
	areas := 0
	search := func(offset, size, align uint64) []byte {
		areas++
		if areas > maxNoteAreas {
			return nil
		}
		notes, err := f.Read(offset, min(size, maxNotesSize))
		if err != nil {
			return nil
		}
		return findBuildID(f.reader(notes), align)
	}
	for _, s := range f.Segments {
		if s.Type == elf.PT_NOTE {
			if id := search(s.Offset, s.FileSize, s.align); id != nil {
				return id
			}
		}
	}
	// Modules have no segments, and Go's linker may leave this note outside them.
	sections, _ := f.sections()
	for _, s := range sections {
		if s.Type == elf.SHT_NOTE {
			if id := search(s.Offset, s.Size, s.align); id != nil {
				return id
			}
		}
	}
	return nil
}

// BuildIDFromNotes returns the build ID among notes in this machine's byte order, as in
// /sys/kernel/notes and /sys/module/NAME/notes/.note.gnu.build-id, or nil.
func BuildIDFromNotes(notes []byte) []byte {
	bigEndian := binary.NativeEndian.Uint16([]byte{0, 1}) == 1
	return findBuildID(wire.NewReader(notes, bigEndian), 4)
}

func findBuildID(r wire.Reader, align uint64) []byte {
	if align != 8 {
		align = 4
	}
	total := r.Len()
	skipPadding := func() { r.Bytes(min(-uint64(total-r.Len())%align, uint64(r.Len()))) }
	for r.Len() > 0 {
		nameSize := r.U32()
		size := r.U32()
		kind := r.U32()
		name := r.Bytes(uint64(nameSize))
		skipPadding()
		id := r.Bytes(uint64(size))
		skipPadding()
		if r.Err() == nil && kind == noteGNUBuildID && string(name) == "GNU\x00" && size > 0 && size <= maxBuildIDSize {
			return slices.Clone(id)
		}
	}
	return nil
}
