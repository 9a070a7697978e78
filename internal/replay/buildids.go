package replay

import (
	"cmp"
	"slices"

	"hotbee/internal/format/perfdata"
)

// BuildIDs lists the binaries that the header names. Where it names none, as in a recording that is unfinished or has
// its IDs in its mappings, it lists those that were mapped.
func (r *Recording) BuildIDs() []perfdata.BuildID {
	ids := slices.Clone(r.File.Header.BuildIDs)
	if len(ids) == 0 {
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
	var ids []perfdata.BuildID
	for _, function := range p.Functions {
		ids = append(ids, perfdata.BuildID{Path: function.Object.Path, ID: function.Object.BuildID})
	}
	return distinctBuildIDs(ids), nil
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
