// Package replay turns a recording into resolved samples.
//
// Opening reads everything but the samples, and builds a timeline of what was where and
// when. A sample then resolves by its address and time alone, so Profile shares the
// samples out among all cores in any order, and only Stream has to sort them.
package replay

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// Options say how to open a recording. The zero value is fine.
type Options struct {
	Symbols binaries.Options
	// Stdin is read when the path is "-".
	Stdin io.Reader
	// Progress, if set, hears how many of the file's bytes each pass has read. A pass ends with done equal to total.
	Progress func(done, total int64)
}

// Recording is an open recording whose side-band records have been read.
type Recording struct {
	Name string
	File *perfdata.File
	// Counts has the number of records of each type, with compressed ones expanded.
	Counts map[perfdata.RecordType]uint64

	options Options
	// timed says that moments are times. Otherwise they are positions in the file.
	timed    bool
	tasks    *timeline.Timeline
	kernel   kernelSpace
	programs programSet
	symbols  symbolSources
	copies   stackCopies
	start    *annex.Start
	// annexes keeps the kinds that only some commands decode.
	annexes  []annex.Encoded
	formats  *tracefmt.TracingData
	cgroups  map[uint64]string
	deferred map[uint64][]uint64
	losses   profile.Losses
	warnings []string

	sampleTimes func() (*timeIndex, error)
	traceIndex  func() (*traceIndex, error)
}

// Open opens the recording at a path, or on standard input for "-".
func Open(path string, options Options) (*Recording, error) {
	if path == "-" {
		file, err := perfdata.OpenStream(options.Stdin)
		return load("standard input", file, err, options)
	}
	file, err := perfdata.Open(path)
	return load(path, file, err, options)
}

// OpenBytes opens a recording that is in memory. The name is for messages.
func OpenBytes(name string, data []byte, options Options) (*Recording, error) {
	file, err := perfdata.OpenBytes(data)
	return load(name, file, err, options)
}

func load(name string, file *perfdata.File, err error, options Options) (*Recording, error) {
	if err != nil {
		return nil, cannotRead(name, err)
	}
	r := &Recording{
		Name: name, File: file, options: options, tasks: timeline.New(),
		Counts: map[perfdata.RecordType]uint64{}, cgroups: map[uint64]string{}, deferred: map[uint64][]uint64{},
	}
	r.sampleTimes, r.traceIndex = sync.OnceValues(r.indexTimes), sync.OnceValues(r.indexTrace)
	r.useSavedSymbols()
	if err := r.scan(); err != nil {
		return nil, cannotRead(name, errors.Join(err, file.Close()))
	}
	return r, nil
}

func cannotRead(name string, err error) error {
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

// Close releases the recording and the binaries that were opened for it.
func (r *Recording) Close() error {
	return errors.Join(r.symbols.close(), r.File.Close())
}

// Programs lists every BPF program that the recording knows of, by ascending ID.
func (r *Recording) Programs() []*profile.Program { return r.programs.sorted }

// BTF lists the recording's BTF objects, by ascending ID.
func (r *Recording) BTF() []BTFObject { return r.programs.btfObjects() }

// Warnings are what opening found to be wrong with the recording, or missing from it.
func (r *Recording) Warnings() []string { return r.warnings }

// Losses counts what the recording should hold and does not.
func (r *Recording) Losses() profile.Losses { return r.losses }

// TypeName is perf's name for a record type, except that hotbee's own records go by its name.
func (r *Recording) TypeName(kind perfdata.RecordType) string {
	if kind == perfdata.RecordEventType && r.start != nil {
		return "HOTBEE"
	}
	return kind.String()
}

// Annexes decodes the annexes of a kind that replay itself has no use for, in the order of the file.
func Annexes[T any, P interface {
	*T
	annex.Annex
}](r *Recording) ([]*T, error) {
	var all []*T
	for _, encoded := range r.annexes {
		if value := P(new(T)); value.Kind() == encoded.Kind {
			if err := encoded.Decode(value); err != nil {
				return nil, cannotRead(r.Name, err)
			}
			all = append(all, value)
		}
	}
	return all, nil
}

// blocks reads the file again, up to any damage that opening has already reported.
func (r *Recording) blocks(part int, visit func(*perfdata.Block) bool) error {
	defer r.endProgress()
	for block, err := range r.File.Blocks(part) {
		if _, damaged := errors.AsType[*perfdata.DamageError](err); damaged {
			break
		} else if err != nil {
			return cannotRead(r.Name, err)
		}
		r.progress(block)
		if !visit(block) {
			break
		}
	}
	return nil
}

func (r *Recording) endProgress() {
	if r.options.Progress != nil {
		r.options.Progress(r.File.Size(), r.File.Size())
	}
}

func (r *Recording) progress(block *perfdata.Block) {
	if r.options.Progress != nil {
		r.options.Progress(r.File.BytesBefore(block), r.File.Size())
	}
}
