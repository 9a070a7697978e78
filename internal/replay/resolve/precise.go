package resolve

import (
	"encoding/binary"
	"slices"

	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// With PEBS and IBS the sampled address is exact, but the stack is unwound from where the interrupt arrived, a
// moment later. In between, the code may have called a function, or returned from one.

// maxSkid is how many calls deeper the stack can be by then.
const maxSkid = 3

// reconcile makes the resolved chain the stack of an exact address.
func (v *Resolver) reconcile(leaf profile.LocationID) []profile.LocationID {
	function := v.located[leaf].Function
	for depth, id := range v.frames[:min(len(v.frames), maxSkid+1)] {
		later := v.located[id].Function
		if mayBeSame(function, later) {
			return v.replaceFrames(depth+1, leaf)
		}
		// The line that called a helper is worth finding, since it bears the helper's cost.
		if code := later.Code(); code != nil && function.Object.Kind != profile.KindUser {
			if returnAddr, found := callTo(code, function.Start, v.spots[depth].runtimeAddr); found {
				caller, _ := v.locate(perfdata.ModeKernel, returnAddr, true)
				return v.replaceFrames(depth+1, leaf, caller)
			}
		}
	}
	// The function has returned, to where the interrupt arrived.
	return v.replaceFrames(0, leaf)
}

func (v *Resolver) replaceFrames(innermost int, with ...profile.LocationID) []profile.LocationID {
	v.frames = slices.Replace(v.frames, 0, innermost, with...)
	return v.frames
}

// mayBeSame takes two addresses without names in one object to be in one function, as they mostly are.
func mayBeSame(a, b *profile.Function) bool {
	return a == b || a.Object == b.Object && a.Symbol == "" && b.Symbol == ""
}

// callTo finds the return address of a direct call: the last at or before an address, or else the first after it.
// Only x86 has precise events. Five bytes that spell a call to just that target are one.
func callTo(code *bpfprog.Func, target, before uint64) (returnAddr uint64, found bool) {
	const opcodeCall = 0xe8
	const callSize = 5
	for i := 0; i+callSize <= len(code.JIT); i++ {
		next := code.Addr + uint64(i+callSize)
		if found && next > before {
			break
		}
		distance := int32(binary.LittleEndian.Uint32(code.JIT[i+1:]))
		if code.JIT[i] == opcodeCall && next+uint64(int64(distance)) == target {
			returnAddr, found = next, true
		}
	}
	return returnAddr, found
}
