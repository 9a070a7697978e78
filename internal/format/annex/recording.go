package annex

// Start opens every recording of hotbee's.
type Start struct {
	Time       uint64 `annex:"1"` // on the events' clock
	SystemWide bool   `annex:"2"` // every task was sampled, at least on some CPUs
	Pid        int32  `annex:"3"` // of the workload, if hotbee started one
	// LossesApart says that Loss annexes tell which LOST records are not of samples.
	LossesApart bool `annex:"4"`
	// TimedEvents name the events whose periods are nanoseconds that a filter measured.
	TimedEvents []string `annex:"5"`
}

// Finish closes a recording. One that has a Start and no Finish was cut short.
type Finish struct {
	Time uint64 `annex:"1"`
}

// Feature repeats a header feature in the stream, where it survives a recorder that is killed.
type Feature struct {
	Number uint32 `annex:"1"`
	Data   []byte `annex:"2"`
}

// Symbols names addresses of one binary. Several annexes for a binary add up.
type Symbols struct {
	// Path is as in the MMAP records, or KernelPath.
	Path    string   `annex:"1"`
	BuildID []byte   `annex:"2"`
	Symbols []Symbol `annex:"3"`
	// Inode and Generation are as in the MMAP records of a file without a build ID, or 0 for any of its path.
	Inode      uint64 `annex:"4"`
	Generation uint64 `annex:"5"`
	// Since is when such a file got these contents, if that was during the recording. Earlier mappings had others.
	Since uint64 `annex:"6"`
	// FileSize and Modified, in nanoseconds since 1970, tell whether it still has them. They are 0 if unknown.
	FileSize uint64 `annex:"7"`
	Modified int64  `annex:"8"`
	// Checksum is binaries.Binary's, and tells it where a size and a time were kept. It is 0 if unknown.
	Checksum uint64 `annex:"9"`
	// Code has functions of the kernel and its modules.
	Code []Code `annex:"10"`
}

// Code is a function as the running kernel had it, with the patches that a kernel applies to itself.
type Code struct {
	Start uint64 `annex:"1"`
	Name  string `annex:"2"`
	Bytes []byte `annex:"3"`
}

// KernelPath is the Path of the symbols of the kernel and its modules.
const KernelPath = "[kernel.kallsyms]"

// Symbol is a function. Start is a runtime address in the kernel, and a file offset elsewhere.
type Symbol struct {
	Start  uint64 `annex:"1"`
	Size   uint64 `annex:"2"`
	Name   string `annex:"3"` // as in the symbol table, not demangled
	Module string `annex:"4"` // a kernel module's name, without brackets
	// Since and Until bound the life of a module that came or went during the recording. 0 is no bound.
	Since uint64 `annex:"5"`
	Until uint64 `annex:"6"`
}

// Loss counts what went missing without a LOST record. Several annexes add up.
type Loss struct {
	Samples uint64 `annex:"1"`
	// ProgramEvents are loads and unloads that were not seen, so that their programs may lack even a name.
	ProgramEvents uint64 `annex:"2"`
	// Mappings are records of mappings, names, forks and exits. Announced of them are counted by a LOST record too.
	Mappings  uint64 `annex:"3"`
	Announced uint64 `annex:"4"`
}

// Note tells every later reader what the recording lacks and why, in one sentence.
type Note struct {
	Text string `annex:"1"`
}

// Kind implements Annex.
func (*Start) Kind() Kind { return KindStart }

// Kind implements Annex.
func (*Finish) Kind() Kind { return KindFinish }

// Kind implements Annex.
func (*Feature) Kind() Kind { return KindFeature }

// Kind implements Annex.
func (*Symbols) Kind() Kind { return KindSymbols }

// Kind implements Annex.
func (*Loss) Kind() Kind { return KindLoss }

// Kind implements Annex.
func (*Note) Kind() Kind { return KindNote }
