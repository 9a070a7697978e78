// Package kernelspace follows the kernel's addresses over time: its image, its modules,
// and the JIT code of the BPF programs that came and went.
package kernelspace

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

// Space is the kernel's addresses over a recording. Many goroutines may query it.
type Space struct {
	Image Image
	// Regions is indexed by Region.Index.
	Regions []*Region
	atlas   timeline.Atlas[*Region]
}

// Image is what the mapping of the kernel's image says.
type Image struct {
	// RefSymbol lay at RefAddr, which tells where this boot placed the kernel.
	RefSymbol string
	RefAddr   uint64
	End       uint64
	BuildID   []byte
}

// Region is a range of kernel addresses during its life.
type Region struct {
	Index      int
	Start, End uint64
	// Name and Path are those of the image or a module.
	Name, Path string
	// Module is the mapping of a module, and nil for all else.
	Module *perfdata.Mmap
	// Symbol is set for a region that is one function: JIT code, or part of a module that came or went.
	Symbol     string
	Load       *profile.Load
	Subprogram int

	since, until timeline.Moment
	layer        layer
}

// layer decides between regions that appear at the same moment: the higher covers the lower.
type layer int

const (
	layerImage layer = iota
	layerModule
	layerModuleFunction
	layerJIT
)

// IsImage reports whether the region is part of the kernel's own image.
func (r *Region) IsImage() bool { return r.layer == layerImage }

// At returns the region at an address, or nil, and a window in which the answer stays the same.
func (s *Space) At(addr uint64, at timeline.Moment) (*Region, timeline.Window) {
	found, ok, same := s.atlas.At(addr, at)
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

func newSpace(image Image, regions []*Region) *Space {
	slices.SortStableFunc(regions, func(a, b *Region) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.layer, b.layer))
	})
	s := &Space{Image: image, Regions: regions}
	for i, region := range regions {
		region.Index = i
		s.atlas.Place(region.Start, region.End, region.since, region)
	}
	return s
}

// Ref describes the kernel to whoever looks for its symbols.
func (i *Image) Ref(header *perfdata.Header) binaries.KernelRef {
	ref := binaries.KernelRef{
		BuildID: i.BuildID, Release: header.OSRelease,
		RefSymbol: i.RefSymbol, RefAddr: i.RefAddr, End: i.End,
	}
	if id, ok := imageID(header); ok {
		ref.BuildID = id.ID
	}
	return ref
}

// imageID finds the kernel's own entry among the header's build IDs.
func imageID(header *perfdata.Header) (perfdata.BuildID, bool) {
	for _, id := range header.BuildIDs {
		if id.Mode != perfdata.ModeKernel {
			continue
		}
		if id.Path == annex.KernelPath || strings.Contains(path.Base(id.Path), "vmlinu") {
			return id, true
		}
	}
	return perfdata.BuildID{}, false
}
