package replay

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"slices"
	"sort"
	"strings"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// symbolSources names addresses: from the recording where it has the names, else from binaries.
// Each source is loaded when a sample first needs it. Many goroutines may share it.
type symbolSources struct {
	embedded map[embeddedKey]symbolTable
	// transient has the functions of modules that came or went, which need a time as well as an address.
	transient []annex.Symbol

	finder *binaries.Finder
	files  []*userFile // by timeline.File.Index
	kernel symbolTable
	// foreignKernel loads the kernel's symbols from outside the recording.
	foreignKernel func() (*kallsyms.Table, error)
	kernelRef     binaries.KernelRef
	loadKernel    func() (*kallsyms.Table, error)

	// fromElsewhere says that a binary at the recorded path need not be the recorded one.
	fromElsewhere bool

	mutex      sync.Mutex
	unverified []string
	problems   []error
	missing    []string
	opened     []*binaries.Binary
}

type embeddedKey struct{ path, buildID string }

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

// userFile is a mapped file and the ways to name its offsets.
type userFile struct {
	*timeline.File
	buildID  []byte
	embedded symbolTable
	binary   func() (*binaries.Binary, error)
	// contents is binary for those who need more than names, which the recording cannot stand in for. It may return nil.
	contents func() *binaries.Binary
	perfMap  func() (*binaries.PerfMap, error)
}

func (s *symbolSources) addEmbedded(symbols *annex.Symbols) {
	key := embeddedKey{symbols.Path, string(symbols.BuildID)}
	if symbols.Path == annex.KernelPath {
		key.buildID = ""
	}
	if s.embedded == nil {
		s.embedded = map[embeddedKey]symbolTable{}
	}
	table := s.embedded[key]
	for _, symbol := range symbols.Symbols {
		if symbols.Path == annex.KernelPath && (symbol.Since != 0 || symbol.Until != 0) {
			s.transient = append(s.transient, symbol)
		} else {
			table = append(table, symbol)
		}
	}
	s.embedded[key] = table
}

// kernelLoader returns a function that loads, once, the symbols of the kernel as the recording has described it so far.
func (s *symbolSources) kernelLoader(r *Recording) func() (*kallsyms.Table, error) {
	header, k := &r.File.Header, &r.kernel
	ref := binaries.KernelRef{BuildID: k.buildID, Release: header.OSRelease, RefSymbol: k.refSymbol, RefAddr: k.refAddr, End: k.end}
	if id, ok := imageID(header); ok {
		ref.BuildID = id.ID
	}
	if s.loadKernel == nil || !reflect.DeepEqual(ref, s.kernelRef) {
		finder := binaries.NewFinder(r.options.Symbols)
		s.kernelRef, s.loadKernel = ref, sync.OnceValues(func() (*kallsyms.Table, error) { return finder.Kernel(ref) })
	}
	return s.loadKernel
}

// preloadKernel gives a core that the first pass leaves idle the reading of the kernel's symbols.
func (s *symbolSources) preloadKernel(r *Recording) {
	const worthwhile = 16 << 20
	if s.loadKernel != nil || r.start != nil || r.kernel.refSymbol == "" || r.File.Size() < worthwhile {
		return
	}
	load := s.kernelLoader(r)
	go func() { _, _ = load() }() // whoever needs the symbols reports a failure
}

func (s *symbolSources) prepare(r *Recording) {
	for _, table := range s.embedded {
		slices.SortStableFunc(table, func(a, b annex.Symbol) int { return cmp.Compare(a.Start, b.Start) })
	}
	header := &r.File.Header
	buildIDs := map[string][]byte{}
	for _, id := range header.BuildIDs {
		buildIDs[id.Path] = id.ID
	}
	if here, err := os.Hostname(); err == nil && header.Hostname != "" && r.options.Symbols.SymFS == "" {
		s.fromElsewhere = here != header.Hostname
	}
	s.finder = binaries.NewFinder(r.options.Symbols)
	loadKernel := s.kernelLoader(r)
	s.kernel = s.embedded[embeddedKey{path: annex.KernelPath}]
	s.foreignKernel = sync.OnceValues(func() (*kallsyms.Table, error) {
		// A recording of hotbee's has all the names that its kernel would give, and reads alike everywhere.
		if named := r.options.Symbols; r.start != nil && named.Kallsyms == "" && named.Vmlinux == "" {
			return nil, binaries.ErrNotFound
		}
		table, err := loadKernel()
		if err != nil {
			s.note(fmt.Errorf("kernel addresses are shown without names: %w", err))
		}
		return table, err
	})
	for _, file := range r.tasks.Files {
		buildID := file.BuildID
		if len(buildID) == 0 {
			buildID = buildIDs[file.Path]
		}
		s.files = append(s.files, s.newUserFile(file, buildID, header))
	}
}

func (s *symbolSources) newUserFile(file *timeline.File, buildID []byte, header *perfdata.Header) *userFile {
	embedded, recorded := s.embedded[embeddedKey{file.Path, string(file.BuildID)}]
	f := &userFile{
		File: file, buildID: buildID, embedded: embedded,
		perfMap: sync.OnceValues(func() (*binaries.PerfMap, error) { return s.finder.PerfMap(file.Pid) }),
		binary: sync.OnceValues(func() (*binaries.Binary, error) {
			binary, err := s.finder.Open(binaries.Ref{Path: file.Path, BuildID: buildID, Pid: file.Pid, Addr: file.Addr, Arch: header.Arch, Release: header.OSRelease})
			s.mutex.Lock()
			defer s.mutex.Unlock()
			switch {
			case err == nil:
				if s.opened = append(s.opened, binary); s.fromElsewhere && len(buildID) == 0 {
					s.unverified = append(s.unverified, path.Base(file.Path))
				}
			case recorded || errors.Is(err, binaries.ErrNoFile):
			case errors.Is(err, binaries.ErrNotFound):
				s.missing = append(s.missing, path.Base(file.Path))
			default:
				s.problems = append(s.problems, fmt.Errorf("addresses in %s are shown without names: %w", path.Base(file.Path), err))
			}
			return binary, err
		}),
	}
	f.contents = sync.OnceValue(func() *binaries.Binary {
		if file.JIT {
			return nil
		}
		binary, err := f.binary()
		if err != nil && recorded && !errors.Is(err, binaries.ErrNoFile) {
			s.note(fmt.Errorf("source lines and dwarf stacks in %s need the binary itself, which --symfs can supply: %w", path.Base(file.Path), err))
		}
		return binary
	})
	return f
}

func (s *symbolSources) note(problem error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.problems = append(s.problems, problem)
}

func (f *userFile) symbol(offset uint64) (annex.Symbol, bool) {
	if symbol, ok := f.embedded.lookup(offset); ok {
		return symbol, true
	}
	if f.JIT {
		if symbols, err := f.perfMap(); err == nil {
			return symbols.Symbol(offset)
		}
	} else if binary, err := f.binary(); err == nil {
		return binary.Symbol(offset)
	}
	return annex.Symbol{}, false
}

// solid says whether symbol returns s for every offset that s covers. It may say false when in doubt.
func (f *userFile) solid(s annex.Symbol) bool {
	next := sort.Search(len(f.embedded), func(i int) bool { return f.embedded[i].Start > s.Start })
	if f.JIT || s.Size == 0 || next < len(f.embedded) && f.embedded[next].Start-s.Start < s.Size {
		return false
	}
	if first, ok := f.embedded.lookup(s.Start); ok {
		return first == s
	}
	binary, err := f.binary()
	return err == nil && binary.IsSolid(s)
}

// Lookup implements profile.KernelSymbols.
func (s *symbolSources) Lookup(addr uint64) (annex.Symbol, bool) {
	if symbol, ok := s.kernel.lookup(addr); ok {
		return symbol, true
	}
	if table, err := s.foreignKernel(); err == nil {
		return table.Lookup(addr)
	}
	return annex.Symbol{}, false
}

// Address implements profile.KernelSymbols.
func (s *symbolSources) Address(name string) (uint64, bool) {
	if i := slices.IndexFunc(s.kernel, func(symbol annex.Symbol) bool { return symbol.Name == name }); i >= 0 {
		return s.kernel[i].Start, true
	}
	if table, err := s.foreignKernel(); err == nil {
		return table.Address(name)
	}
	return 0, false
}

// warnings words what could not be loaded so far.
func (s *symbolSources) warnings() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	const shown = 4
	var warnings []string
	for _, problem := range s.problems {
		warnings = append(warnings, problem.Error())
	}
	for _, binary := range s.opened {
		for _, problem := range binary.Problems() {
			warnings = append(warnings, problem.Error())
		}
	}
	slices.Sort(warnings)
	if warnings = slices.Compact(warnings); len(warnings) > shown+1 {
		warnings = append(warnings[:shown], fmt.Sprintf("%d more binaries have such faults", len(warnings)-shown))
	}
	list := func(paths []string, format string) {
		if names := slices.Compact(slices.Sorted(slices.Values(paths))); len(names) > shown {
			warnings = append(warnings, fmt.Sprintf(format, counted(len(names), "binary", "binaries"), strings.Join(names[:shown], ", ")+", …"))
		} else if len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, counted(len(names), "binary", "binaries"), strings.Join(names, ", ")))
		}
	}
	list(s.missing, "addresses are shown without names for %s not found on this machine (%s); --symfs names a folder to look in")
	list(s.unverified, "names may be wrong for %s (%s): the recording is from another host and has no build ID to check this machine's copy against")
	return warnings
}

func (s *symbolSources) close() (err error) {
	for _, binary := range s.opened {
		err = errors.Join(err, binary.Close())
	}
	s.opened = nil
	return err
}

// Binary opens the file behind a user object of one of this recording's profiles. The recording closes it.
func (r *Recording) Binary(object *profile.Object) (*binaries.Binary, error) {
	for _, file := range r.symbols.files {
		if file.Path == object.Path && slices.Equal(file.buildID, object.BuildID) {
			return file.binary()
		}
	}
	return nil, binaries.ErrNoFile
}
