package run

import (
	"hotbee/internal/capture/filter"
	"hotbee/internal/format/usdt"
)

// numberSites gives each site of a USDT probe a cookie of its own, through all hooks.
func (b *attachedBench) numberSites() {
	var places []*filter.Filter
	for _, h := range b.hooks {
		places = append(places, h.Places...)
	}
	filter.NumberSites(places)
}

// describeSites tells a version's programs where the arguments of their probes are, if they read any.
func (b *attachedBench) describeSites(version int) error {
	s := b.subjects[version]
	specs := s.loaded.Map(usdt.SpecsMapName)
	for _, h := range b.hooks {
		if h.programs[version] == "" {
			continue
		}
		for _, place := range h.Places {
			if err := place.DescribeSites(specs); err != nil {
				return s.faultOf(h.programs[version], err)
			}
		}
	}
	return nil
}
