package replay

import (
	"errors"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay/hwtrace"
	"hotbee/internal/symbols/binaries"
)

// KernelCode returns a kernel function of one of this recording's profiles.
func (r *Recording) KernelCode(f *profile.Function) (*binaries.KernelCode, error) {
	function, module := r.scanned.Kernel.Describe(f)
	code := r.scanned.Names.RecordedCode(function)
	if code == nil {
		code = hwtrace.SavedCode(r.File, f.Start, f.Size)
	}
	return r.scanned.Names.KernelCode(function, code, module)
}

// KernelCode returns a kernel function of one of the set's profiles.
func (s *Set) KernelCode(f *profile.Function) (*binaries.KernelCode, error) {
	if s.IsSingle() {
		return s.First.KernelCode(f)
	}
	origin := s.kernelFunctions[kernelKeyOf(f)]
	switch {
	case origin == nil:
		return nil, binaries.ErrNoKernelCode
	case origin.isMixed:
		return nil, errors.New("its samples are from different builds of the kernel; name the recordings of one")
	}
	r, err := s.binaries.reopen(origin.recording, s.options)
	if err != nil {
		return nil, err
	}
	code, err := r.KernelCode(&origin.function)
	if err != nil {
		return nil, err
	}
	return code.MovedTo(f.Start), nil
}

// kernelIndex remembers a recording for each kernel function of several.
type kernelIndex map[kernelKey]*kernelOrigin

// kernelKey is what a merged profile knows a kernel function by.
type kernelKey struct {
	object, name string
	size         uint64
}

func kernelKeyOf(f *profile.Function) kernelKey { return kernelKey{f.Object.Name, f.Name, f.Size} }

type kernelOrigin struct {
	recording, build string
	function         profile.Function
	hasCode, isMixed bool
}

// add prefers a recording that holds the code, and then the latest, which is the last to be removed.
func (x kernelIndex) add(r *Recording, p *profile.Profile) {
	builds := map[*profile.Object]string{}
	for _, f := range p.Functions {
		if f.Object.Kind != profile.KindKernel || f.Symbol == "" {
			continue
		}
		if builds[f.Object] == "" {
			_, module := r.scanned.Kernel.Describe(f)
			builds[f.Object] = r.scanned.Names.KernelBuild(module)
		}
		origin := x[kernelKeyOf(f)]
		if origin == nil {
			origin = &kernelOrigin{build: builds[f.Object]}
			x[kernelKeyOf(f)] = origin
		}
		origin.isMixed = origin.isMixed || origin.build != builds[f.Object]
		hasCode := r.scanned.Names.RecordedCode(annex.Symbol{Start: f.Start, Name: f.Name}) != nil
		if hasCode || !origin.hasCode {
			origin.recording = r.Name
			origin.function = *f
			origin.hasCode = hasCode
		}
	}
}
