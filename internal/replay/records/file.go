// Package records holds what every pass over a recording needs: its blocks, a bound on memory,
// a tally of damaged records, and the choice of CPUs and times.
package records

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"sync"

	"hotbee/internal/format/perfdata"
)

// File is a recording's file, as a pass reads it.
type File struct {
	*perfdata.File
	// Name is for messages.
	Name string
	// Timed says that moments are times. Otherwise they are positions in the file. The first pass sets it.
	Timed bool
	// Progress, if set, hears how many of the file's bytes a pass has read.
	Progress func(done, total int64)
	// SkippedBlocks is how many ShareBlocks passes over after each that it takes.
	SkippedBlocks int
}

// SamplesHave reports whether the samples of any event have a field.
func (f *File) SamplesHave(field perfdata.SampleType) bool {
	return slices.ContainsFunc(f.Events, func(e perfdata.Event) bool { return e.Attr.SampleType&field != 0 })
}

// EachBlock reads a part of the file again, up to any damage that the first pass has already reported.
// It stops when visit returns false.
func (f *File) EachBlock(part int, visit func(*perfdata.Block) bool) error {
	return f.each(f.Blocks(part), visit)
}

// ShareBlocks reads the whole file again, and has each block taken by one of some visitors, which run at once.
// It stops when goesOn returns false.
func (f *File) ShareBlocks(visitors []func(*perfdata.Block), goesOn func() bool) error {
	blocks := make(chan *perfdata.Block, 4*len(visitors))
	failures := make([]error, len(visitors))
	var running sync.WaitGroup
	for i, visit := range visitors {
		running.Go(func() {
			for block := range blocks {
				failures[i] = cmp.Or(failures[i], f.Load(block))
				visit(block)
				block.Release()
			}
		})
	}
	var err error
	seen := 0
	for part := 0; part < f.Parts() && err == nil; part++ {
		err = f.each(f.LazyBlocks(part), func(block *perfdata.Block) bool {
			if seen%(f.SkippedBlocks+1) == 0 {
				blocks <- block
			} else {
				block.Release()
			}
			seen++
			return goesOn()
		})
	}
	close(blocks)
	running.Wait()
	if failure := cmp.Or(failures...); failure != nil {
		return CannotRead(f.Name, failure)
	}
	return err
}

func (f *File) each(blocks iter.Seq2[*perfdata.Block, error], visit func(*perfdata.Block) bool) error {
	defer f.EndProgress()
	for block, err := range blocks {
		if _, damaged := errors.AsType[*perfdata.DamageError](err); damaged {
			break
		}
		if err != nil {
			return CannotRead(f.Name, err)
		}
		f.ReportProgress(block)
		if !visit(block) {
			break
		}
	}
	return nil
}

// ReportProgress says that a pass has reached a block.
func (f *File) ReportProgress(block *perfdata.Block) {
	if f.Progress != nil {
		f.Progress(f.BytesBefore(block), f.Size())
	}
}

// EndProgress says that a pass is over.
func (f *File) EndProgress() {
	if f.Progress != nil {
		f.Progress(f.Size(), f.Size())
	}
}

// CannotRead words a failure to read a recording, with advice where there is some.
func CannotRead(name string, err error) error {
	advice := ""
	switch {
	case errors.Is(err, fs.ErrNotExist):
		advice = "; make one with 'hotbee record', or name one with -i"
	case errors.Is(err, fs.ErrPermission):
		advice = "; a recording is private to whoever made it, so read it as that user or have it handed over with chown"
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && pathError.Path == name {
		err = pathError.Err
	}
	return fmt.Errorf("cannot read %s: %w%s", name, err, advice)
}

// Keep decodes a record and, if it is sound, hands the value to keep. It reports whether it did.
func Keep[T any](decode func(perfdata.Record) (T, error), record perfdata.Record, keep func(*T)) (bool, error) {
	value, err := decode(record)
	if err != nil {
		return false, err
	}
	keep(&value)
	return true, nil
}
