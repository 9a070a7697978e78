// Package callsite tells which call in a program's source a sample is the cost of, and on which map.
package callsite

import (
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

// Index analyses each program of a profile when it is first asked about. It is not safe for concurrent use.
type Index struct {
	profile *profile.Profile
	codes   map[*profile.Program]*bpfasm.Code
}

// NewIndex does no work yet.
func NewIndex(p *profile.Profile) *Index {
	return &Index{profile: p, codes: map[*profile.Program]*bpfasm.Code{}}
}

// Code returns a program's analysed code, or nil if the code was missed.
func (x *Index) Code(program *profile.Program) *bpfasm.Code {
	code, ok := x.codes[program]
	if !ok && program.Code != nil {
		code = bpfasm.New(program.Code, program.Maps, isa.ParseArch(x.profile.Header.Arch), x.profile.Kernel)
		x.codes[program] = code
	}
	return code
}

// At returns the site that a frame of a stack is executing or waiting for, or nil.
func (x *Index) At(stack []profile.LocationID, frame int) *bpfasm.Site {
	location := &x.profile.Locations[stack[frame]]
	f := location.Function.Code()
	if f == nil {
		return nil
	}
	site := x.Code(location.Function.Program).SiteAt(f, f.Addr+location.Addr-location.Function.Start)
	// A sample on a call instruction that has yet to run is the cost of what came before it.
	if site == nil || frame == 0 && !site.Inlined {
		return nil
	}
	return site
}

// Helper names the helper or kfunc that a sample is the cost of as the source does, such as bpf_map_update_elem.
// It is "" for the program's own code. Time spent with interrupts off is not the unlock's.
func (x *Index) Helper(s *profile.Sample, charge profile.Charge) string {
	if site := x.charged(s, charge); site != nil && site.Helper != "" {
		return site.Helper
	}
	return x.profile.HelperName(s, charge)
}

// Map returns the map that a sample is the cost of, and the helper that worked on it. Both are "" if there is none.
func (x *Index) Map(s *profile.Sample, charge profile.Charge) (name, helper string) {
	if site := x.charged(s, charge); site != nil && site.Map != "" {
		return site.Map, site.Helper
	}
	return "", ""
}

func (x *Index) charged(s *profile.Sample, charge profile.Charge) *bpfasm.Site {
	if charge.Program == nil || x.profile.UnlockedBy(s, charge) != nil {
		return nil
	}
	return x.At(s.Stack, charge.Frame)
}
