package kernelspace

import (
	"cmp"
	"path"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// Builder gathers what a recording says about the kernel and its BPF programs, in any order,
// and joins it once all is read.
type Builder struct {
	// Image is the kernel's image as the records have described it so far.
	Image Image

	mmaps    []kernelMmap
	programs map[uint32]*annex.Program
	btf      map[uint32]*annex.BTF
	maps     map[uint32]*annex.Map
	holders  []*annex.Holders
	changes  []jitChange
}

type kernelMmap struct {
	*perfdata.Mmap
	position uint64
}

// Recorded is what building needs from the rest of a recording.
type Recorded struct {
	File *perfdata.File
	// Timed says that moments are times. Otherwise they are positions in the file.
	Timed    bool
	ByHotbee bool
	// Tasks is settled, and names the threads that load programs.
	Tasks *timeline.Timeline
	// Transient has the functions of modules that came or went.
	Transient []annex.Symbol
}

// NewBuilder returns a builder that knows nothing yet.
func NewBuilder() *Builder {
	return &Builder{
		programs: map[uint32]*annex.Program{},
		btf:      map[uint32]*annex.BTF{},
		maps:     map[uint32]*annex.Map{},
	}
}

// AddMmap takes a mapping of the kernel's image or of a module.
func (b *Builder) AddMmap(m *perfdata.Mmap, position uint64) {
	b.mmaps = append(b.mmaps, kernelMmap{m, position})
	if symbol, isImage := strings.CutPrefix(m.Path, annex.KernelPath); isImage {
		b.Image = Image{RefSymbol: symbol, RefAddr: m.FileOffset, End: m.Start + m.Length, BuildID: m.BuildID}
	}
}

// AddProgram takes a program's code.
func (b *Builder) AddProgram(p *annex.Program) { b.programs[p.ID] = p }

// AddBTF takes a BTF object.
func (b *Builder) AddBTF(object *annex.BTF) { b.btf[object.ID] = object }

// AddMap takes the description of a map.
func (b *Builder) AddMap(m *annex.Map) { b.maps[m.ID] = m }

// AddHolders takes a program's owners and attachments.
func (b *Builder) AddHolders(h *annex.Holders) { b.holders = append(b.holders, h) }

// AddKsymbol takes the coming or going of a piece of JIT code.
func (b *Builder) AddKsymbol(k *perfdata.Ksymbol, position uint64) {
	b.changes = append(b.changes, jitChange{origin: &k.Origin, position: position, ksymbol: k})
}

// AddEvent takes the load or unload of a program.
func (b *Builder) AddEvent(e *perfdata.BPFEvent, position uint64) {
	b.changes = append(b.changes, jitChange{origin: &e.Origin, position: position, event: e})
}

// Added grows with all that is added.
func (b *Builder) Added() int {
	return len(b.mmaps) + len(b.programs) + len(b.btf) + len(b.maps) + len(b.holders) + len(b.changes)
}

// Build joins all that was added so far. It also returns what was damaged, and so is not used.
func (b *Builder) Build(recorded Recorded) (*Space, *Loads, []error) {
	loads, problems := b.parsePrograms(recorded.File)
	regions := newJITHistory(recorded, loads).replay(b.changes)
	loads.finish(b.holders)

	for _, m := range b.mmaps {
		regions = append(regions, m.region(&recorded.File.Header, recorded.Timed))
	}
	for _, symbol := range recorded.Transient {
		regions = append(regions, transientRegion(symbol))
	}
	return newSpace(b.Image, regions), loads, problems
}

func (m kernelMmap) region(header *perfdata.Header, timed bool) *Region {
	region := &Region{
		Start: m.Start,
		End:   m.Start + min(m.Length, timeline.Forever-m.Start),
		Name:  annex.KernelPath,
		Path:  annex.KernelPath,
		since: timeline.MomentOf(timed, m.Origin.Time, m.position),
		until: timeline.Forever,
	}
	if id, ok := imageID(header); ok && id.Path != annex.KernelPath {
		// This is what perf calls a kernel whose ELF file the recorder found.
		region.Name, region.Path = "[kernel.vmlinux]", id.Path
	}
	switch {
	case strings.HasPrefix(m.Path, annex.KernelPath):
		region.since = 0
		if m.Start == 0 && m.Length == 0 {
			// The recorder was not allowed to see where the kernel is.
			region.End = timeline.Forever
		}
	case strings.HasPrefix(m.Path, "/") || strings.HasPrefix(m.Path, "["):
		region.layer = layerModule
		region.Name = moduleName(m.Path)
		region.Path = region.Name
		region.Module = m.Mmap
	}
	return region
}

func transientRegion(symbol annex.Symbol) *Region {
	name := "[" + symbol.Module + "]"
	return &Region{
		Start: symbol.Start, End: symbol.Start + symbol.Size,
		Name: name, Path: name, Symbol: symbol.Name,
		since: symbol.Since, until: cmp.Or(symbol.Until, timeline.Forever),
		layer: layerModuleFunction,
	}
}

// moduleName turns /lib/modules/…/snd-pcm.ko.xz into [snd_pcm].
func moduleName(file string) string {
	base := path.Base(file)
	name, _, isModule := strings.Cut(base, ".ko")
	if !isModule {
		return base
	}
	return "[" + strings.ReplaceAll(name, "-", "_") + "]"
}
