package resolve

import (
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/kernelspace"
	"hotbee/internal/symbols/names"
	"hotbee/internal/symbols/timeline"
)

// Frame is a runtime address and what it means.
type Frame struct {
	Addr uint64
	// Exact is the address in the function's own terms, and IsCaller says that it is a return address less one.
	// They differ from the location's where the table has whole functions.
	Exact    uint64
	IsCaller bool
	ID       profile.LocationID
	*profile.Location
}

// Frame resolves the address of an instruction.
func (v *Resolver) Frame(mode perfdata.Misc, addr uint64) Frame {
	id, _ := v.locate(mode, addr, false)
	return Frame{Addr: addr, Exact: v.place.addr, ID: id, Location: v.located[id]}
}

// CallerFrame resolves a return address.
func (v *Resolver) CallerFrame(mode perfdata.Misc, addr uint64) Frame {
	id, _ := v.locate(mode, addr, true)
	return Frame{Addr: addr, Exact: v.place.addr, IsCaller: v.place.caller, ID: id, Location: v.located[id]}
}

// ModeAt tells the mode of an address that was recorded without one, such as a branch's target.
func (v *Resolver) ModeAt(addr uint64) perfdata.Misc {
	region, _ := v.machine.Kernel.At(addr, v.at)
	// A kernel whose place was hidden from the recorder seems to cover all addresses.
	if region != nil && (region.Start != 0 || int64(addr) < 0) {
		return perfdata.ModeKernel
	}
	return perfdata.ModeUser
}

// Chain resolves a sample's callchain as it was recorded, innermost first. It overwrites buffer.
func (v *Resolver) Chain(s *perfdata.Sample, buffer []Frame) []Frame {
	v.resolveChain(s, true)
	chain := slices.Grow(buffer[:0], len(v.frames))[:len(v.frames)]
	for i, id := range v.frames {
		at, frame := &v.spots[i], &chain[i]
		frame.Addr = at.runtimeAddr
		frame.Exact = at.addr
		frame.IsCaller = at.caller
		frame.ID = id
		frame.Location = v.located[id]
	}
	return chain
}

// Mapping is what lies at an address, with the window in which that stays so.
type Mapping struct {
	timeline.Window
	// Region is set for mapped kernel addresses, and File for mapped user ones.
	Region *kernelspace.Region
	File   *names.File
	// Bias turns a runtime address into an offset of File when added to it.
	Bias uint64
}

// MappingAt finds what lies at an address of the kernel or of the current task.
func (v *Resolver) MappingAt(mode perfdata.Misc, addr uint64) Mapping {
	w := v.window(mode, addr)
	mapping := Mapping{Window: w.Window, Bias: w.bias}
	switch {
	case w.source >= v.table.firstFile:
		mapping.File = v.table.fileOf(w.source)
	case w.source >= firstRegion:
		mapping.Region = v.table.regionOf(w.source)
	}
	return mapping
}
