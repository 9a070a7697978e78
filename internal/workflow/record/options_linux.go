// Package record makes recordings: it samples a command, processes or the whole host, and
// writes the samples with all that explains them to a file, a pipe or memory.
//
// One goroutine, the pump, empties the kernel's rings, copies BPF programs and runs the
// extensions. It hands batches of records to a second, the sink, which names their addresses
// and writes them. What lies between the two is bounded: when the sink falls behind, the pump
// leaves the rings alone and the kernel counts what it drops.
package record

import (
	"io"
	"time"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/launch"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/profile"
)

// Command is a workload.
type Command = launch.Command

// Options describe a recording. The zero value of each field is its default.
type Options struct {
	Target Target
	// Command is run while recording, and ends it. It is what gets sampled unless Target names something.
	Command  Command
	Duration time.Duration
	// Delay puts off the samples, and the Duration with them. Mappings and programs are followed meanwhile.
	Delay time.Duration
	// MaxBytes ends the recording once that much has been written, over all windows.
	MaxBytes int64

	Events    []string // each as one -e
	Frequency uint64   // in Hz, or MaxFrequency
	Period    uint64
	CallGraph CallGraph
	RingPages int // a power of two
	Fields    Fields
	Level     Level
	// Clock names the clock of all times, as perf's -k does. The default is CLOCK_MONOTONIC.
	Clock string
	// Switches adds a record for each context switch of the target.
	Switches bool

	Trace TraceOptions
	// Kcore is where to copy the kernel's code from, usually /proc/kcore. Path is then a folder, as perf lays it out.
	Kcore string

	// OnlyPrograms, if not nil, are the IDs of the only BPF programs to keep. No watcher is started then.
	OnlyPrograms []uint32
	// OnlyAtWork puts a program in a window only once it has a sample there, or Stream.KeepProgram asks for it.
	// Nothing of its code is remembered and no watcher is started, so one that is gone by then has only its name.
	OnlyAtWork bool

	// The recording goes to Path, or else to Pipe, or else into memory.
	Path        string
	Pipe        io.Writer
	Compression int // a zstd level
	Windows     Windows
	CommandLine []string // for the header
	// BuildIDCache is the folder that gets a copy of each binary that readers will need, or "".
	BuildIDCache string
	// NoBuildIDs leaves out the list of build IDs, and those in the mappings of user code.
	NoBuildIDs bool

	Extensions []*Extension
	// Notify gets what the user should know at once, each notice once. It may be nil.
	Notify func(profile.Notice)
	// Progress hears of a long wait, and Verbose of each attempt to open an event. Both may be nil.
	Progress, Verbose func(message string)
	// Kernel, Catalog and Host replace perf_event_open, the PMUs' sysfs, and the CPUs and limits in tests.
	Kernel  perfevent.OpenFunc
	Catalog *event.Catalog
	Host    *host.State
}

func (o *Options) catchesPrograms() bool { return o.OnlyPrograms == nil && !o.OnlyAtWork }

// Target is what to sample. Pids and Tids add up. With either, CPUs only narrows where they are sampled.
type Target struct {
	Pids []int // with all their threads, and the children that they start
	Tids []int // these threads alone; they may be this process's own
	// UID, if not nil, adds the processes that this user has at the start.
	UID *uint32
	// Cgroups narrow AllCPUs or CPUs: one for all events, or one for each, where "" narrows nothing.
	Cgroups []string
	AllCPUs bool
	CPUs    []int
	// NoInherit leaves out the threads and processes that are started later.
	NoInherit bool
	// PerThread gives each thread a ring in place of each CPU. It implies NoInherit.
	PerThread bool
}

func (t *Target) namesTasks() bool { return len(t.Pids)+len(t.Tids) > 0 || t.UID != nil }
func (t *Target) systemWide() bool { return !t.namesTasks() && (t.AllCPUs || len(t.CPUs) > 0) }

// Fields are what samples have beyond the usual.
type Fields struct {
	Data   bool // the address of the data and its source, with the mappings that explain it
	Raw    bool // for every event, and not only for tracepoints
	Period bool // even where it is fixed
}

// Level is the privilege level that all events are kept to.
type Level int

// The levels.
const (
	AnyLevel Level = iota
	UserLevel
	KernelLevel
)

// The rates that Options.Frequency has names for.
const (
	DefaultFrequency = 4000
	MaxFrequency     = 1<<64 - 1
)

// CallGraph says how stacks are taken. The zero value follows frame pointers.
type CallGraph struct {
	Off bool
	// StackBytes of the user stack are copied with each sample, to be unwound later from DWARF.
	StackBytes uint32
}

// Windows cuts a recording into parts that each stand alone.
type Windows struct {
	Every time.Duration
	// Bytes ends a window once it has gained that much, before compression.
	Bytes int64
	// OnRequest is needed if Session.Rotate is the only thing that ends windows.
	OnRequest bool
	// MaxFiles removes all but that many of the newest files.
	MaxFiles int
	// Done gets each finished window, the last one too. While it runs nothing is written,
	// and once 16 MB wait, compressed, samples are lost.
	Done func(Window)
}

func (w *Windows) enabled() bool { return w.Every > 0 || w.Bytes > 0 || w.OnRequest }

// Window is a finished recording.
type Window struct {
	Path       string // of a file
	Data       []byte // of a recording in memory; the receiver's to keep
	Size       int64
	Start, End uint64 // on the events' clock
}
