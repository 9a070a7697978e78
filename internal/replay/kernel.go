package replay

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/timeline"
)

// kernelSpace is the kernel's addresses over time: its image, its modules and JIT code.
type kernelSpace struct {
	mmaps   []kernelMmap
	regions []*region // by region.index
	atlas   timeline.Atlas[*region]
	// refSymbol lay at refAddr, which tells where this boot placed the kernel.
	refSymbol string
	refAddr   uint64
	end       uint64 // of the image
	buildID   []byte
}

type kernelMmap struct {
	*perfdata.Mmap
	position uint64
}

// region is a range of kernel addresses during its life.
type region struct {
	index        int
	start, end   uint64
	since, until timeline.Moment
	layer        layer
	// name and path are those of the image or a module.
	name, path string
	moduleFile func() *kallsyms.Table // nil for all but modules
	// symbol is set for a region that is one function: JIT code, or part of a module that came or went.
	symbol     string
	program    *profile.Program
	subprogram int
}

// layer decides between regions that appear at the same moment: the higher covers the lower.
type layer int

const (
	layerImage layer = iota
	layerModule
	layerModuleFunction
	layerJIT
)

func (k *kernelSpace) addMmap(m *perfdata.Mmap, position uint64) {
	k.mmaps = append(k.mmaps, kernelMmap{m, position})
	if symbol, isImage := strings.CutPrefix(m.Path, annex.KernelPath); isImage {
		k.refSymbol, k.refAddr, k.end, k.buildID = symbol, m.FileOffset, m.Start+m.Length, m.BuildID
	}
}

// imageID finds the kernel's own entry among the header's build IDs.
func imageID(header *perfdata.Header) (perfdata.BuildID, bool) {
	for _, id := range header.BuildIDs {
		if id.Mode == perfdata.ModeKernel && (id.Path == annex.KernelPath || strings.Contains(path.Base(id.Path), "vmlinu")) {
			return id, true
		}
	}
	return perfdata.BuildID{}, false
}

func (k *kernelSpace) settle(r *Recording) {
	imageName, imagePath := annex.KernelPath, annex.KernelPath
	if id, ok := imageID(&r.File.Header); ok && id.Path != annex.KernelPath {
		// This is what perf calls a kernel whose ELF file the recorder found.
		imageName, imagePath = "[kernel.vmlinux]", id.Path
	}
	for _, m := range k.mmaps {
		placed := &region{
			start: m.Start, end: m.Start + min(m.Length, timeline.Forever-m.Start),
			since: timeline.MomentOf(r.timed, m.Origin.Time, m.position), until: timeline.Forever,
			name: imageName, path: imagePath,
		}
		switch {
		case strings.HasPrefix(m.Path, annex.KernelPath):
			if placed.since = 0; m.Start == 0 && m.Length == 0 {
				// The recorder was not allowed to see where the kernel is.
				placed.end = timeline.Forever
			}
		case strings.HasPrefix(m.Path, "/") || strings.HasPrefix(m.Path, "["):
			placed.layer, placed.name, placed.path = layerModule, moduleName(m.Path), moduleName(m.Path)
			placed.moduleFile = r.symbols.moduleFile(m.Mmap, &r.File.Header)
		}
		k.regions = append(k.regions, placed)
	}
	for _, symbol := range r.symbols.transient {
		name := "[" + symbol.Module + "]"
		k.regions = append(k.regions, &region{
			start: symbol.Start, end: symbol.Start + symbol.Size, since: symbol.Since, until: cmp.Or(symbol.Until, timeline.Forever),
			layer: layerModuleFunction, name: name, path: name, symbol: symbol.Name,
		})
	}
	slices.SortStableFunc(k.regions, func(a, b *region) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.layer, b.layer))
	})
	for i, placed := range k.regions {
		placed.index = i
		k.atlas.Place(placed.start, placed.end, placed.since, placed)
	}
	k.mmaps = nil
}

// at returns the region at an address, or nil, and a window in which the answer stays the same.
func (k *kernelSpace) at(addr uint64, at timeline.Moment) (*region, timeline.Window) {
	found, ok, same := k.atlas.At(addr, at)
	switch {
	case !ok:
		return nil, same
	case at >= found.until:
		same.Since = found.until
		return nil, same
	}
	same.Until = min(same.Until, found.until)
	return found, same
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

// Kernel names the recorded kernel's addresses.
func (r *Recording) Kernel() profile.KernelSymbols { return &r.symbols }
