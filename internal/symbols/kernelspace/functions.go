package kernelspace

import (
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// Describe returns the symbol of a profile's kernel function, and the mapping of its module if that is known.
// All that lies outside the image has a Module, and a trampoline's is its own name.
func (s *Space) Describe(f *profile.Function) (function annex.Symbol, module *perfdata.Mmap) {
	function = annex.Symbol{Start: f.Start, Size: f.Size, Name: f.Name}
	if strings.HasPrefix(f.Object.Name, "[kernel.") {
		return function, nil
	}
	function.Module = strings.Trim(f.Object.Name, "[]")
	for _, region := range s.Regions {
		if region.Module != nil && region.Name == f.Object.Name && region.Start <= f.Start && f.Start < region.End {
			module = region.Module
		}
	}
	return function, module
}
