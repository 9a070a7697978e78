// Package names gives addresses their names: from the recording where it has them, else from binaries.
package names

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sort"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// Sources holds all that names one recording's addresses. Each source is loaded when a sample first needs it.
// After Prepare, many goroutines may share it.
type Sources struct {
	// Files is indexed by timeline.File.Index.
	Files []*File
	// Transient has the functions of modules that came or went, which need a time as well as an address.
	Transient []annex.Symbol

	options  binaries.Options
	header   *perfdata.Header
	finder   *binaries.Finder
	embedded map[embeddedKey]symbolTable
	stamps   map[embeddedKey]stamp
	// fromElsewhere says that a binary at the recorded path need not be the recorded one.
	fromElsewhere bool
	isMonotonic   bool

	kernel     symbolTable
	kernelCode kernelCode
	// foreignKernel loads the kernel's symbols from outside the recording.
	foreignKernel func() (*kallsyms.Table, error)
	kernelRef     binaries.KernelRef
	loadKernel    func() (*kallsyms.Table, error)

	mutex      sync.Mutex
	modules    map[*perfdata.Mmap]func() *kallsyms.Table
	unverified []string
	problems   map[string]bool
	missing    []string
	opened     []*binaries.Binary
}

type embeddedKey struct {
	path, buildID string
	inode         timeline.Inode
}

// stamp is how a binary without a build ID was when it was recorded.
type stamp struct {
	size     uint64
	modified int64
	checksum uint64
}

// symbolTable is sorted by start.
type symbolTable []annex.Symbol

func (t symbolTable) lookup(addr uint64) (annex.Symbol, bool) {
	after := sort.Search(len(t), func(i int) bool { return t[i].Start > addr })
	// A few symbols lie inside others.
	for i := after - 1; i >= max(0, after-4); i-- {
		if addr-t[i].Start < max(t[i].Size, 1) {
			return t[i], true
		}
	}
	return annex.Symbol{}, false
}

// New returns sources that know nothing yet.
func New(options binaries.Options) *Sources {
	return &Sources{
		options:  options,
		embedded: map[embeddedKey]symbolTable{},
		stamps:   map[embeddedKey]stamp{},
		problems: map[string]bool{},
		modules:  map[*perfdata.Mmap]func() *kallsyms.Table{},
	}
}

// AddEmbedded takes names that the recording holds.
func (s *Sources) AddEmbedded(symbols *annex.Symbols) {
	isKernel := symbols.Path == annex.KernelPath
	inode := timeline.Inode{Number: symbols.Inode, Generation: symbols.Generation, Since: symbols.Since}
	key := embeddedKey{symbols.Path, string(symbols.BuildID), inode}
	if isKernel {
		key.buildID = ""
		s.kernelCode.add(symbols.Code)
	}
	table := s.embedded[key]
	for _, symbol := range symbols.Symbols {
		if isKernel && (symbol.Since != 0 || symbol.Until != 0) {
			s.Transient = append(s.Transient, symbol)
		} else {
			table = append(table, symbol)
		}
	}
	s.embedded[key] = table
	if symbols.FileSize != 0 {
		s.stamps[key] = stamp{symbols.FileSize, symbols.Modified, symbols.Checksum}
	}
}

// Recorded is what a whole recording says of the machine that it was made on.
type Recorded struct {
	Header   *perfdata.Header
	Kernel   binaries.KernelRef
	Tasks    *timeline.Timeline
	ByHotbee bool
	// IsMonotonic says that its moments are times on CLOCK_MONOTONIC.
	IsMonotonic bool
}

// Prepare makes the sources ready for lookups.
func (s *Sources) Prepare(recorded Recorded) {
	s.header = recorded.Header
	s.isMonotonic = recorded.IsMonotonic
	s.finder = binaries.NewFinder(s.options)
	if here, err := os.Hostname(); err == nil && s.header.Hostname != "" && s.options.SymFS == "" {
		s.fromElsewhere = here != s.header.Hostname
	}
	s.prepareKernel(recorded.Kernel, recorded.ByHotbee)
	s.Update(recorded.Tasks)
}

// Update takes in the names and files that were added since Prepare. Nobody may look anything up meanwhile.
func (s *Sources) Update(tasks *timeline.Timeline) {
	for _, table := range s.embedded {
		slices.SortStableFunc(table, func(a, b annex.Symbol) int { return cmp.Compare(a.Start, b.Start) })
	}
	s.kernel = s.embedded[embeddedKey{path: annex.KernelPath}]

	buildIDs := map[string][]byte{}
	for _, id := range s.header.BuildIDs {
		buildIDs[id.Path] = id.ID
	}
	for _, file := range tasks.Files[len(s.Files):] {
		buildID := file.BuildID
		if len(buildID) == 0 {
			buildID = buildIDs[file.Path]
		}
		s.Files = append(s.Files, s.newFile(file, buildID))
	}
	for _, file := range s.Files {
		s.updateFile(file, tasks)
	}
}

// Spell is how a user function's symbol is shown.
func (s *Sources) Spell(symbol string) string { return s.options.Spell(symbol) }

// Close releases the binaries that were opened.
func (s *Sources) Close() (err error) {
	for _, binary := range s.opened {
		err = errors.Join(err, binary.Close())
	}
	s.opened = nil
	return err
}
