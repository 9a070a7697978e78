package resolve

import (
	"math/bits"
	"slices"

	"hotbee/internal/format/perfdata"
)

// fullChain returns a sample's callchain with the user half filled in, where that was recorded
// some other way than by the kernel's own walk. The slice is valid until the next call.
func (v *Resolver) fullChain(s *perfdata.Sample) []uint64 {
	chain := s.Callchain
	if len(s.IntrRegs.Values) > 0 {
		chain = v.withLinkRegister(s)
	}
	switch n := len(chain); {
	case n >= 2 && chain[n-2] == perfdata.ContextUserDeferred:
		v.chain = append(v.kernelHalf(chain[:n-2]), v.machine.Deferred[chain[n-1]]...)
	case len(s.Branches) > 0 && v.machine.File.Events[s.Event].Attr.BranchSampleType&perfdata.BranchCallStack != 0:
		v.chain = v.appendBranchCalls(v.kernelHalf(chain), s)
	case s.UserRegs.ABI != 0 && len(s.UserStack) > 0 && v.machine.Copies.unwinder != nil:
		v.chain = v.appendUnwound(v.kernelHalf(chain), s)
	default:
		return chain
	}
	return v.chain
}

// withLinkRegister restores the frame of a program that called a function which has no frame
// of its own, or none yet. On arm64 the return address is then only in x30.
func (v *Resolver) withLinkRegister(s *perfdata.Sample) []uint64 {
	const x30 = 1 << 30
	chain, mask := s.Callchain, v.machine.File.Events[s.Event].Attr.RegsIntr
	if v.machine.File.Header.Arch != "aarch64" || mask&x30 == 0 || len(chain) < 2 || chain[0] != perfdata.ContextKernel {
		return chain
	}
	// Pointer authentication may have signed the address in its top bits.
	link := s.IntrRegs.Values[bits.OnesCount64(mask&(x30-1))] | 0xffff<<48
	caller, _ := v.machine.Kernel.At(link-1, v.at)
	if caller == nil || caller.Load == nil {
		return chain
	}
	// Once a function has made calls of its own, x30 points into that function.
	leafIsCaller := chain[1]-caller.Start < caller.End-caller.Start
	alreadyListed := len(chain) > 2 && chain[2] == link
	if leafIsCaller || alreadyListed {
		return chain
	}
	s.Callchain = slices.Insert(chain, 2, link)
	return s.Callchain
}

// kernelHalf copies a chain up to and including the marker of the user's frames.
func (v *Resolver) kernelHalf(chain []uint64) []uint64 {
	if user := slices.Index(chain, perfdata.ContextUser); user >= 0 {
		chain = chain[:user]
	}
	return append(append(v.chain[:0], chain...), perfdata.ContextUser)
}

// appendBranchCalls reads the user stack from a branch stack that the processor kept as a call stack.
func (v *Resolver) appendBranchCalls(chain []uint64, s *perfdata.Sample) []uint64 {
	innermost := s.Branches[0].To
	if s.Misc.Mode() == perfdata.ModeUser {
		innermost = s.IP
	}
	chain = append(chain, innermost)
	for _, call := range s.Branches {
		// These are the calls themselves. A marker keeps each from being taken for a return address.
		chain = append(chain, perfdata.ContextUser, call.From)
	}
	return chain
}
