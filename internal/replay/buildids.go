package replay

import (
	"cmp"
	"slices"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// BuildIDs lists the binaries that the header names. Where it names none, as in a recording that is unfinished or has
// its IDs in its mappings, it lists those that were mapped.
func (r *Recording) BuildIDs() []perfdata.BuildID {
	ids := slices.Clone(r.File.Header.BuildIDs)
	if len(ids) == 0 {
		ids = r.mappedKernelBuildIDs()
		for _, file := range r.scanned.Names.Files {
			ids = append(ids, perfdata.BuildID{Path: file.Path, ID: file.BuildID})
		}
	}
	return distinctBuildIDs(ids)
}

// SampledBuildIDs lists the binaries that a sample or its stack is in.
func (r *Recording) SampledBuildIDs() ([]perfdata.BuildID, error) {
	p, err := r.Profile(Query{Stacks: true, WholeFunctions: true, OnlyNames: true})
	if err != nil {
		return nil, err
	}
	// The kernel's objects do not carry their IDs.
	known := map[string][]byte{}
	for _, id := range slices.Concat(r.File.Header.BuildIDs, distinctBuildIDs(r.mappedKernelBuildIDs())) {
		known[id.Path] = id.ID
	}
	var ids []perfdata.BuildID
	for _, function := range p.Functions {
		id := perfdata.BuildID{Path: function.Object.Path, ID: function.Object.BuildID}
		if function.Object.Kind != profile.KindUser {
			id.ID = known[id.Path]
		}
		ids = append(ids, id)
	}
	return distinctBuildIDs(ids), nil
}

func (r *Recording) mappedKernelBuildIDs() []perfdata.BuildID {
	kernel := r.scanned.Kernel
	ids := []perfdata.BuildID{{Path: annex.KernelPath, ID: kernel.Image.Ref(&r.File.Header).BuildID}}
	for _, region := range kernel.Regions {
		if region.Module != nil {
			ids = append(ids, perfdata.BuildID{Path: region.Path, ID: region.Module.BuildID})
		}
	}
	return ids
}

// distinctBuildIDs sorts by path, and drops repeats and binaries without an ID.
func distinctBuildIDs(ids []perfdata.BuildID) []perfdata.BuildID {
	compare := func(a, b perfdata.BuildID) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), slices.Compare(a.ID, b.ID))
	}
	ids = slices.DeleteFunc(ids, func(id perfdata.BuildID) bool { return len(id.ID) == 0 })
	slices.SortFunc(ids, compare)
	return slices.CompactFunc(ids, func(a, b perfdata.BuildID) bool { return compare(a, b) == 0 })
}
