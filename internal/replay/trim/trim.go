// Package trim copies a recording without the BPF programs that did nothing in it. A recording holds all of a host's
// programs with their source, and most are nobody's business once it is shared.
package trim

import (
	"errors"
	"fmt"
	"maps"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// Counts are of programs.
type Counts struct{ Kept, LeftOut int }

// Write copies a file. The profile is of all its samples, with their stacks.
func Write(to perfdata.Storage, file *perfdata.File, p *profile.Profile) (Counts, error) {
	if err := check(file); err != nil {
		return Counts{}, err
	}
	c := &copier{file: file, kept: choose(p), files: map[uint32][]annex.SourceFile{}}
	features, err := c.kept.features(maps.Clone(file.Features))
	if err != nil {
		return Counts{}, err
	}
	c.writer, err = perfdata.NewFileWriter(to, file.Events)
	if err != nil {
		return Counts{}, err
	}
	_, c.isToCompress = features[perfdata.FeatureCompressed]
	if c.isToCompress {
		features[perfdata.FeatureCompressed] = perfdata.CompressionFeature(level)
	}
	for block, err := range file.Blocks(0) {
		if err == nil {
			err = c.copyBlock(block)
		}
		if err != nil {
			return Counts{}, err
		}
	}
	counts := Counts{Kept: len(c.kept.programs), LeftOut: len(p.Programs) - len(c.kept.programs)}
	return counts, c.writer.Finish(features, nil)
}

// check refuses what could not be copied whole.
func check(file *perfdata.File) error {
	switch {
	case file.Folder != "" || file.Parts() > 1:
		return errors.New("it is a folder")
	case file.BigEndian:
		return errors.New("it is from a big-endian machine")
	case file.NewerAttrs+file.NewerFeatures > 0:
		return errors.New("it has parts that this version does not know")
	}
	return errors.Join(file.Damage...)
}

// level is zstd's, for a recording that was compressed.
const level = 1

type copier struct {
	file         *perfdata.File
	writer       *perfdata.Writer
	kept         *choice
	isToCompress bool
	out          []byte

	assembler annex.Assembler
	// chunks are the records of the annex that is being assembled.
	chunks []byte
	// files came with a program that is left out, and wait for one from the same object file that stays.
	files map[uint32][]annex.SourceFile
}

func (c *copier) copyBlock(block *perfdata.Block) error {
	defer block.Release()
	for at, record := range block.Records() {
		// hotbee's description of the recording stays plain, so that it can be read without the rest.
		if c.isToCompress && !annex.Is(record) {
			c.isToCompress = false
			if err := c.writer.Compress(level); err != nil {
				return err
			}
		}
		c.out = c.out[:0]
		if err := c.copyRecord(record); err != nil {
			return fmt.Errorf("at offset %d: %w", block.FileOffset(at), err)
		}
		c.writer.Write(c.out)
	}
	return nil
}

func (c *copier) copyRecord(record perfdata.Record) error {
	if annex.Is(record) {
		return c.takeChunk(record)
	}
	stays := true
	switch record.Type {
	case perfdata.RecordAuxtrace:
		return errors.New("it has a hardware trace, which may pass through any program")
	case perfdata.RecordAttr, perfdata.RecordFeature, perfdata.RecordTracingData:
		stays = false // what a pipe says with these is in the copy's header
	case perfdata.RecordKsymbol:
		symbol, err := c.file.Ksymbol(record)
		stays = err == nil && c.kept.hasSymbol(symbol)
	case perfdata.RecordBPFEvent:
		event, err := c.file.BPFEvent(record)
		stays = err == nil && c.kept.loads[event.ID]
	default:
	}
	if stays {
		c.out = record.Append(c.out)
	}
	return nil
}
