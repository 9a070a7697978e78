package profile

import (
	"slices"

	"hotbee/internal/format/bpfprog"
)

// LoadOf returns a load that is known by its code alone, as one in the running kernel is.
func LoadOf(code *bpfprog.Program) *Load {
	load := NewLoad(code.Raw.ID)
	load.Name = code.Funcs[0].Label()
	load.Type = bpfprog.TypeName(code.Raw.Type)
	load.Tag = code.Tag()
	load.Code = code
	return load
}

// Funcs returns the compiled functions of a load that the selector names, which are what a probe or an address
// can reach. The entry function stands for the load as a whole.
func (s Selector) Funcs(load *Load) []*bpfprog.Func {
	if load.Code == nil {
		return nil
	}
	indexes := s.Subprograms(load)
	if s.Match(load) == Whole && !slices.Contains(indexes, 0) {
		indexes = slices.Insert(indexes, 0, 0)
	}
	var funcs []*bpfprog.Func
	for _, index := range indexes {
		funcs = append(funcs, load.Code.Funcs[index])
	}
	return funcs
}
