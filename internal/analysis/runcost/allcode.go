package runcost

import (
	"math"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// AllCodeName stands for a program's name where a whole recording is compared.
const AllCodeName = "all code"

// allCodeResolution is how much the same work may cost more or less in another recording. Slices of time cannot tell:
// a command goes through phases, and a slower machine only makes it last longer.
const allCodeResolution = 0.03

// AllCode returns each version's subject that has every sample: user, kernel and BPF code alike. It has no loads.
func AllCode(versions []Version) (subjects []*Subject) {
	unnamed := unnamedRows(versions)
	for _, v := range versions {
		subjects = append(subjects, &Subject{Name: AllCodeName, version: v, unnamed: unnamed})
	}
	return subjects
}

// NameOf is what the breakdown of all code calls a function.
func (p *Program) NameOf(function *profile.Function) string {
	if function.IsUnnamed() {
		return p.unnamed[function.Object.Name]
	}
	return function.Label()
}

// IsAllCode reports whether the program came from AllCode.
func (p *Program) IsAllCode() bool { return len(p.Loads) == 0 }

func (s *Subject) measureAllCode() *Program {
	v := s.version
	scale := &scale{profile: v.Profile, slices: 1, divisors: []float64{1}, resolution: allCodeResolution}
	scale.spans = []span{{profile.Span{End: math.MaxUint64}, 0}}
	// Unlike a program's, these samples are no share of a fixed number.
	scale.eventSamples = math.MaxUint64
	scale.hasWaits = v.Event.HasWaits()
	if v.Command != nil {
		scale = v.commandScale()
		scale.floor = partResolution
	}
	detail := cost.Detail{Slices: scale.slices, SliceOf: scale.sliceOf, Unnamed: s.unnamed}
	breakdown := v.BreakdownOfAll(detail)
	whole := scale.whole(breakdown.Series)
	return &Program{Cost: whole, Name: s.Name, Basis: cost.Total, Breakdown: breakdown, scale: scale, unnamed: s.unnamed}
}
