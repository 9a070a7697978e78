// Package trim copies a recording without the BPF programs that did nothing in it. A recording holds all of a host's
// programs with their source, and most are nobody's business once it is shared.
package trim

import (
	"maps"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// Counts are of programs.
type Counts struct{ Kept, LeftOut int }

// Write copies a file. The profile is of all its samples, with their stacks.
func Write(to perfdata.Storage, file *perfdata.File, p *profile.Profile) (Counts, error) {
	c := &copier{file: file, kept: choose(p), files: map[uint32][]annex.SourceFile{}}
	features, err := c.kept.features(maps.Clone(file.Features))
	if err != nil {
		return Counts{}, err
	}
	counts := Counts{Kept: len(c.kept.programs), LeftOut: len(p.Programs) - len(c.kept.programs)}
	return counts, file.CopyTo(to, features, c.edit)
}

type copier struct {
	file *perfdata.File
	kept *choice
	// out is what stands for the present record.
	out []byte

	assembler annex.Assembler
	// chunks are the records of the annex that is being assembled.
	chunks []byte
	// files came with a program that is left out, and wait for one from the same object file that stays.
	files map[uint32][]annex.SourceFile
}

func (c *copier) edit(dst []byte, record perfdata.Record) ([]byte, error) {
	if annex.Is(record) {
		c.out = dst
		err := c.takeChunk(record)
		return c.out, err
	}
	if c.stays(record) {
		return record.Append(dst), nil
	}
	return dst, nil
}

func (c *copier) stays(record perfdata.Record) bool {
	switch record.Type {
	case perfdata.RecordKsymbol:
		symbol, err := c.file.Ksymbol(record)
		return err == nil && c.kept.hasSymbol(symbol)
	case perfdata.RecordBPFEvent:
		event, err := c.file.BPFEvent(record)
		return err == nil && c.kept.loads[event.ID]
	default:
		return true
	}
}
