package filter

import "github.com/cilium/ebpf"

// KeptByCPU lets other BPF programs read how many hits the filter has kept on their CPU: the number
// lies at an offset in the only value of a per-CPU array, which the Set owns.
func (f *Filter) KeptByCPU() (array *ebpf.Map, offset uint32) { return f.counters, keptOffset }
