package perfdata

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"hotbee/internal/format/wire"
)

// File is an open recording. In a pipe, events and features arrive among the
// records, so its fields are complete only after Scan.
type File struct {
	Decoder
	Header   Header
	Features Features
	Folder   string // set if the recording is a folder
	Pipe     bool
	// Unfinished says that the recorder never completed the file's header.
	Unfinished bool
	// Damage says, with offsets, what could not be read.
	Damage []error
	// NewerAttrs and NewerFeatures count what this version skipped by its size.
	NewerAttrs, NewerFeatures int

	parts []part
	// feed is the source of the one part, in a stream that is followed.
	feed *feed
	// packedSize is how many bytes of a stream were read to get the one part.
	packedSize int64
	// namesByConfig comes from the event types of perf before 3.11.
	namesByConfig map[uint64]string
}

// part is one file's worth of records. Only a folder has several.
type part struct {
	name       string
	source     io.ReaderAt
	size       int64
	start, end int64 // of the records; in a truncated file, end is beyond size
	close      func() error
	// layout has the blocks that Scan found, without their data. It is nil if any was compressed.
	layout []Block
}

// Section is a run of bytes in one of a recording's parts.
type Section struct {
	Part         int
	Offset, Size int64
}

const (
	pipeHeaderSize = 16
	// fileHeaderSize includes the feature bits, which the oldest files lack.
	fileHeaderSize    = 104
	oldFileHeaderSize = 72
	sectionSize       = 16
	// maxSectionSize bounds what is read into memory at once.
	maxSectionSize = 512 << 20
	maxEvents      = 1 << 16
)

func byteOrderOf(start []byte) (bigEndian bool, err error) {
	switch magic := string(start[:min(8, len(start))]); {
	case magic == "":
		return false, errors.New("it is empty")
	case magic == "PERFILE2" || magic == "PERFFILE":
		return false, nil
	case magic == "2ELIFREP":
		return true, nil
	case magic == "PERFILE2"[:len(magic)]:
		return false, fmt.Errorf("it is truncated after %d bytes, inside its header", len(start))
	}
	return false, fmt.Errorf("it is not a perf.data recording: it starts with %q", start[:min(8, len(start))])
}

func newFile(head part) (*File, error) {
	f := &File{parts: []part{head}, Features: Features{}, namesByConfig: map[uint64]string{}}
	if err := f.readHeader(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close releases the files.
func (f *File) Close() error {
	var err error
	for _, p := range f.parts {
		if p.close != nil {
			err = errors.Join(err, p.close())
		}
	}
	return err
}

// Parts is the number of files that hold records.
func (f *File) Parts() int { return len(f.parts) }

// StoredSize is Size before any unpacking.
func (f *File) StoredSize() int64 {
	if f.packedSize > 0 {
		return f.packedSize
	}
	return f.Size()
}

// Size is the recording's size on disk, once it is unpacked.
func (f *File) Size() (size int64) {
	for _, p := range f.parts {
		size += p.size
	}
	return size
}

// Reader reads a section that a Block named.
func (f *File) Reader(s Section) *io.SectionReader {
	return io.NewSectionReader(f.parts[s.Part].source, s.Offset, s.Size)
}

func (f *File) read(s Section) ([]byte, error) {
	size := f.parts[s.Part].size
	if s.Offset < 0 || s.Size < 0 || s.Offset > size || s.Size > size-s.Offset {
		return nil, fmt.Errorf("%d bytes at offset %d lie beyond the file's end at %d",
			uint64(s.Size), uint64(s.Offset), size)
	}
	if s.Size > maxSectionSize {
		return nil, fmt.Errorf("a section of %d bytes at offset %d is over the limit of %d", s.Size, s.Offset, maxSectionSize)
	}
	data := make([]byte, s.Size)
	_, err := io.ReadFull(f.Reader(s), data)
	return data, err
}

func readSection(r *wire.Reader) Section {
	return Section{Offset: int64(r.U64()), Size: int64(r.U64())}
}

func (f *File) readHeader() error {
	head := &f.parts[0]
	start, err := f.read(Section{Size: min(head.size, fileHeaderSize)})
	if err != nil {
		return err
	}
	f.BigEndian, err = byteOrderOf(start)
	if err != nil {
		return err
	}
	r := f.reader(start)
	r.U64()
	headerSize := r.U64()
	f.Pipe = headerSize == pipeHeaderSize
	if f.Pipe {
		head.start, head.end = pipeHeaderSize, head.size
		return nil
	}
	attrSize := r.U64()
	attrs := readSection(&r)
	data := readSection(&r)
	eventTypes := readSection(&r)
	var featureBits []uint64
	if headerSize >= fileHeaderSize {
		featureBits = r.U64s(nil, 4)
	}
	switch {
	case r.Err() != nil:
		return fmt.Errorf("it is truncated after %d bytes, inside its header", head.size)
	case headerSize < oldFileHeaderSize, data.Offset < oldFileHeaderSize, data.Size < 0, data.Offset+data.Size < 0:
		return errors.New("its header is damaged: it has impossible sizes")
	}
	if err := f.readAttrs(attrs, attrSize); err != nil {
		return fmt.Errorf("it is truncated or damaged in its list of events: %w", err)
	}
	f.readEventTypes(eventTypes)

	head.start, head.end = data.Offset, data.Offset+data.Size
	hasFeatures := slices.ContainsFunc(featureBits, func(word uint64) bool { return word != 0 })
	f.Unfinished = data.Size == 0 || !hasFeatures && head.end < head.size
	if f.Unfinished {
		head.end = max(head.size, head.start)
	} else if head.end <= head.size {
		f.readFeatures(featureBits, head.end)
	}
	return nil
}

func (f *File) readAttrs(section Section, entrySize uint64) error {
	if entrySize < uint64(attrSizes[0]+sectionSize) || entrySize > MaxRecordSize {
		return fmt.Errorf("an entry cannot have %d bytes", entrySize)
	}
	if count := uint64(section.Size) / entrySize; count == 0 || count > maxEvents {
		return fmt.Errorf("it claims %d events", count)
	}
	data, err := f.read(section)
	if err != nil {
		return err
	}
	idBytes := int64(0)
	for r := f.reader(data); uint64(r.Len()) >= entrySize; {
		attr := f.parseAttr(r.Bytes(entrySize - sectionSize))
		ids, err := f.read(readSection(&r))
		if err != nil {
			return err
		}
		idBytes += int64(len(ids))
		if idBytes > min(f.parts[0].size, 64<<20) {
			return errors.New("it has more IDs than can be true")
		}
		idReader := f.reader(ids)
		f.addEvent(Event{Attr: attr, IDs: idReader.U64s(nil, uint64(len(ids)/8))})
	}
	return nil
}

func (f *File) parseAttr(data []byte) Attr {
	attr, hasNewer := parseAttr(data, f.BigEndian)
	if hasNewer {
		f.NewerAttrs++
	}
	return attr
}

// readEventTypes is best effort: newer files leave the section empty, and it only has names.
func (f *File) readEventTypes(section Section) {
	const nameSize = 64
	if section.Size > maxEvents*(8+nameSize) {
		return
	}
	data, _ := f.read(section)
	for r := f.reader(data); r.Len() >= 8+nameSize; {
		config := r.U64()
		f.namesByConfig[config] = wire.Text(r.Bytes(nameSize))
	}
}

func (f *File) readFeatures(bits []uint64, tableOffset int64) {
	if f.BigEndian && bits[0]&(1<<FeatureHostname) == 0 {
		// A 32-bit recorder wrote the bit map in words of that size.
		for i, word := range bits {
			bits[i] = word<<32 | word>>32
		}
	}
	total := int64(0)
	for feature := range Feature(64 * len(bits)) {
		if bits[feature/64]>>(feature%64)&1 == 0 {
			continue
		}
		data, err := f.read(Section{Offset: tableOffset, Size: sectionSize})
		tableOffset += sectionSize
		if err == nil && feature < firstUnknownFeature {
			entry := f.reader(data)
			section := readSection(&entry)
			data, err = f.read(section)
			if err == nil && total+section.Size > f.parts[0].size {
				err = errors.New("the sections overlap")
			}
			total += section.Size
		}
		if err != nil {
			const message = "the file is truncated or damaged in its header features, from number %d on: %w"
			f.Damage = append(f.Damage, fmt.Errorf(message, feature, err))
			return
		}
		f.SetFeature(feature, data)
	}
}

// SetFeature takes a feature in, and keeps its data.
func (f *File) SetFeature(feature Feature, data []byte) {
	if feature >= firstUnknownFeature {
		f.NewerFeatures++
		return
	}
	if err := f.Header.parse(feature, data, f.BigEndian); err != nil {
		f.addDamage(err)
		return
	}
	f.Features[feature] = data
}

// addDamage keeps the first few faults: after those, more say nothing new.
func (f *File) addDamage(err error) {
	if len(f.Damage) < 4 {
		f.Damage = append(f.Damage, err)
	}
}
