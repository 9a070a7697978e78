package filter

import (
	"encoding/binary"

	"github.com/cilium/ebpf/btf"

	"hotbee/internal/format/perfdata"
)

// A program whose return type has one of these names returns its sample's weight, or 0 for no sample.
// Any other result only keeps or drops, as it always has.
const (
	weightType = "hotbee_weight"
	timeType   = "hotbee_nanoseconds"
)

func (f *Filter) returnType() *btf.Typedef {
	if f.Program == nil {
		return nil
	}
	function := btf.FuncMetadata(&f.Program.Instructions[0])
	if function == nil {
		return nil
	}
	signature, isFunction := function.Type.(*btf.FuncProto)
	if !isFunction {
		return nil
	}
	named, _ := signature.Return.(*btf.Typedef)
	return named
}

// Weighs reports whether the filter's program gives each sample a weight, and whether that is a time.
func (f *Filter) Weighs() (weighs, isTime bool) {
	named := f.returnType()
	if named == nil {
		return false, false
	}
	return named.Name == weightType || named.Name == timeType, named.Name == timeType
}

// weightIsWide reports whether all 64 bits of the result count. The upper half of a narrower one is undefined.
func (f *Filter) weightIsWide() bool {
	if weighs, _ := f.Weighs(); !weighs {
		return false
	}
	size, _ := btf.Sizeof(f.returnType())
	return size == 8
}

// TakeWeight returns the period of a sample that a weighing filter wrote. BPF cannot set one, so the weight
// comes in the place of the record's common fields, which this puts back.
func (f *Filter) TakeWeight(sample *perfdata.Sample) uint64 {
	weight := binary.NativeEndian.Uint64(sample.Raw)
	binary.NativeEndian.PutUint32(sample.Raw, uint32(f.Format.ID))
	binary.NativeEndian.PutUint32(sample.Raw[4:], uint32(sample.Tid))
	return weight * max(f.Period, 1)
}
