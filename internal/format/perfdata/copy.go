package perfdata

import (
	"errors"
	"fmt"
	"maps"
)

// Edit appends what stands for a record in a copy: the record itself, others or nothing.
type Edit func(dst []byte, record Record) ([]byte, error)

// copyLevel is zstd's.
const copyLevel = 1

// CopyTo writes a scanned recording as a file with other features. It is compressed if those have FeatureCompressed.
func (f *File) CopyTo(to Storage, features Features, edit Edit) error {
	if err := f.checkIsCopyable(); err != nil {
		return err
	}
	w, err := NewFileWriter(to, f.Events)
	if err != nil {
		return err
	}
	c := &copier{writer: w, edit: edit}
	_, c.isToCompress = features[FeatureCompressed]
	if c.isToCompress {
		features = maps.Clone(features)
		features[FeatureCompressed] = CompressionFeature(copyLevel)
	}
	for block, err := range f.Blocks(0) {
		if err != nil {
			return err
		}
		for at, record := range block.Records() {
			if err := c.copy(record); err != nil {
				return fmt.Errorf("at offset %d: %w", block.FileOffset(at), err)
			}
		}
		block.Release()
	}
	return w.Finish(features, nil)
}

func (f *File) checkIsCopyable() error {
	switch {
	case f.Folder != "" || f.Parts() > 1:
		return errors.New("it is a folder")
	case f.BigEndian:
		return errors.New("it is from a big-endian machine")
	case f.NewerAttrs+f.NewerFeatures > 0:
		return errors.New("it has parts that this version does not know")
	}
	return errors.Join(f.Damage...)
}

type copier struct {
	writer       *Writer
	edit         Edit
	isToCompress bool
	edited       []byte
}

func (c *copier) copy(record Record) (err error) {
	switch record.Type {
	case RecordAuxtrace:
		return errors.New("it has a hardware trace")
	case RecordAttr, RecordFeature, RecordTracingData:
		return nil // what a pipe says with these is in the copy's header
	default:
	}
	// hotbee's first records describe the recording. They stay plain, so that they can be read without the rest.
	if c.isToCompress && record.Type != RecordEventType {
		c.isToCompress = false
		if err := c.writer.Compress(copyLevel); err != nil {
			return err
		}
	}
	c.edited, err = c.edit(c.edited[:0], record)
	c.writer.Write(c.edited)
	return err
}

// Compressed returns a whole file that is in memory: as it is if it is compressed, or else a copy.
func Compressed(recording []byte) ([]byte, error) {
	f, err := OpenBytes(recording)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.Features[FeatureCompressed] != nil {
		return recording, nil
	}
	features := maps.Clone(f.Features)
	features[FeatureCompressed] = nil
	var packed Memory
	err = f.CopyTo(&packed, features, func(dst []byte, record Record) ([]byte, error) { return record.Append(dst), nil })
	return packed.Data, err
}
