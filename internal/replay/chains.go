package replay

import (
	"slices"

	"hotbee/internal/format/perfdata"
)

// fullChain returns a sample's callchain with the user half filled in, where that was recorded
// some other way than by the kernel's own walk. The slice is valid until the next call.
func (v *resolver) fullChain(s *perfdata.Sample) []uint64 {
	chain := s.Callchain
	switch n := len(chain); {
	case n >= 2 && chain[n-2] == perfdata.ContextUserDeferred:
		v.chain = append(v.kernelHalf(chain[:n-2]), v.r.deferred[chain[n-1]]...)
	case len(s.Branches) > 0 && v.r.File.Events[s.Event].Attr.BranchSampleType&perfdata.BranchCallStack != 0:
		v.chain = v.appendBranchCalls(v.kernelHalf(chain), s)
	case s.UserRegs.ABI != 0 && len(s.UserStack) > 0 && v.r.copies.unwinder != nil:
		v.chain = v.appendUnwound(v.kernelHalf(chain), s)
	default:
		return chain
	}
	return v.chain
}

// kernelHalf copies a chain up to and including the marker of the user's frames.
func (v *resolver) kernelHalf(chain []uint64) []uint64 {
	if user := slices.Index(chain, perfdata.ContextUser); user >= 0 {
		chain = chain[:user]
	}
	return append(append(v.chain[:0], chain...), perfdata.ContextUser)
}

// appendBranchCalls reads the user stack from a branch stack that the processor kept as a call stack.
func (v *resolver) appendBranchCalls(chain []uint64, s *perfdata.Sample) []uint64 {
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

// counterDeltas turns the running totals of group reads into one sample for each counter that moved.
// It needs each counter's samples in order.
type counterDeltas map[counterKey]uint64

type counterKey struct {
	id  uint64
	tid int32
}

// each calls visit with the sample as each of its counters' events, or as it is if it reads none.
func (last counterDeltas) each(file *perfdata.File, s *perfdata.Sample, visit func()) {
	attr := &file.Events[s.Event].Attr
	if len(s.Counters) == 0 || attr.ReadFormat&perfdata.ReadID == 0 {
		visit()
		return
	}
	for _, counter := range s.Counters {
		key := counterKey{id: counter.ID}
		if attr.Has(perfdata.FlagInherit) {
			key.tid = s.Tid
		}
		event, known := file.EventOf(counter.ID)
		delta := counter.Value - last[key]
		if last[key] = counter.Value; known && delta != 0 {
			s.Event, s.ID, s.Period = event, counter.ID, delta
			visit()
		}
	}
}
