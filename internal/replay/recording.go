// Package replay turns a recording into resolved samples.
//
// Opening reads everything but the samples (package scan), and builds a timeline of what was where and when.
// A sample then resolves by its address and time alone (package resolve), so Profile shares the samples out
// among all cores in any order, and only Stream has to sort them. Package hwtrace makes samples of a hardware trace.
// A Set reads several recordings as one.
package replay

import (
	"errors"
	"io"
	"slices"
	"sync"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
	"hotbee/internal/profile"
	"hotbee/internal/replay/hwtrace"
	"hotbee/internal/replay/records"
	"hotbee/internal/replay/resolve"
	"hotbee/internal/replay/scan"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/bpfobject"
	"hotbee/internal/symbols/kernelspace"
)

// Options say how to open a recording. The zero value is fine.
type Options struct {
	Symbols binaries.Options
	// Objects add inlined calls and source files to the programs that were recorded without them.
	Objects []*bpfobject.Object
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

	file    *records.File
	symbols binaries.Options
	scanned *scan.Result
	machine resolve.Machine
	// following is nil unless the recording is read while it arrives.
	following *following

	traceIndex func() (*hwtrace.Index, error)
}

const stdinName = "standard input"

// Open opens the recording at a path, or on standard input for "-".
func Open(path string, options Options) (*Recording, error) {
	if path == "-" {
		file, err := perfdata.OpenStream(options.Stdin)
		return load(stdinName, file, err, options)
	}
	file, err := perfdata.Open(path)
	return load(path, file, err, options)
}

// OpenBytes opens a recording that is in memory. The name is for messages.
func OpenBytes(name string, data []byte, options Options) (*Recording, error) {
	file, err := perfdata.OpenBytes(data)
	return load(name, file, err, options)
}

func load(name string, opened *perfdata.File, err error, options Options) (*Recording, error) {
	if err != nil {
		return nil, records.CannotRead(name, err)
	}
	symbols := options.Symbols
	if symbols.Kallsyms == "" {
		symbols.Kallsyms = hwtrace.SavedKallsyms(opened)
	}
	file := &records.File{File: opened, Name: name, Progress: options.Progress}
	scanned, err := scan.Read(file, symbols)
	if err != nil {
		return nil, records.CannotRead(name, errors.Join(err, opened.Close()))
	}
	for _, object := range options.Objects {
		scanned.Warnings = append(scanned.Warnings, scanned.AddObject(object)...)
	}
	return newRecording(file, scanned, symbols), nil
}

func newRecording(file *records.File, scanned *scan.Result, symbols binaries.Options) *Recording {
	opened := file.File
	r := &Recording{Name: file.Name, File: opened, Counts: scanned.Counts, file: file, symbols: symbols, scanned: scanned}
	r.machine = resolve.Machine{
		File:     opened,
		Tasks:    scanned.Tasks,
		Kernel:   scanned.Kernel,
		Loads:    scanned.Loads.All,
		Names:    scanned.Names,
		Deferred: scanned.Deferred,
		Copies:   resolve.NewStackCopies(opened),
	}
	r.traceIndex = sync.OnceValues(func() (*hwtrace.Index, error) { return hwtrace.ReadIndex(file) })
	return r
}

// Close releases the recording and the binaries that were opened for it.
func (r *Recording) Close() error {
	if r.IsFollowed() {
		r.following.Stop()
	}
	return errors.Join(r.scanned.Names.Close(), r.File.Close())
}

// Loads lists every load of a BPF program that the recording knows of, by ascending ID.
func (r *Recording) Loads() []*profile.Load { return r.scanned.Loads.All }

// BTFObject is a BTF object and the programs that it describes.
type BTFObject = kernelspace.BTFObject

// BTF lists the recording's BTF objects, by ascending ID.
func (r *Recording) BTF() []BTFObject { return r.scanned.Loads.BTF() }

// Warnings are what opening found to be wrong with the recording, or missing from it.
func (r *Recording) Warnings() []profile.Notice { return r.scanned.Warnings }

// Losses counts what the recording should hold and does not.
func (r *Recording) Losses() profile.Losses { return r.scanned.Losses }

// TypeName is perf's name for a record type, except that hotbee's own records go by its name.
func (r *Recording) TypeName(kind perfdata.RecordType) string {
	if kind == perfdata.RecordEventType && r.scanned.Start != nil {
		return "HOTBEE"
	}
	return kind.String()
}

// Format returns the layout of an event's raw data, or nil if it is no tracepoint or the file does not say.
func (r *Recording) Format(event int) *tracefmt.Format { return r.scanned.Format(event) }

// Kernel names the recorded kernel's addresses.
func (r *Recording) Kernel() profile.KernelSymbols { return r.scanned.Names }

// Binary opens the file behind a user object of one of this recording's profiles. The recording closes it.
func (r *Recording) Binary(object *profile.Object) (*binaries.Binary, error) {
	files := r.scanned.Names.Files
	if object.File >= len(files) || files[object.File].Path != object.Path {
		return nil, binaries.ErrNoFile
	}
	return files[object.File].Binary()
}

// SymFS is the folder that stands for the root of the recorded machine, or "".
func (r *Recording) SymFS() string { return r.symbols.SymFS }

// CopiesStacks reports whether the recording's user stacks are unwound from binaries.
func (r *Recording) CopiesStacks() bool { return perfdata.CopiesStacks(r.File.Events) }

// passWarnings adds to opening's warnings what a pass over the samples found.
func (r *Recording) passWarnings(malformed *records.Faults) []profile.Notice {
	return slices.Concat(r.scanned.Warnings, malformed.Warnings(), r.scanned.Names.Warnings(), r.machine.Copies.Warnings())
}
