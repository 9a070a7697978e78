package object

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// answerSyscallWrapper settles the extern that BPF_KSYSCALL reads. The loader would find it out by
// creating a kprobe in a mounted tracefs, but x86-64 and arm64 have both had wrappers since Linux 4.19.
// The loader does not tell which extern an instruction reads, so it keeps objects that have others too.
func answerSyscallWrapper(spec *ebpf.CollectionSpec) {
	const answer = "hotbee_kconfig"
	var externs *btf.Datasec
	if spec.Types == nil || spec.Types.TypeByName(".kconfig", &externs) != nil ||
		len(externs.Vars) != 1 || externs.Vars[0].Type.TypeName() != "LINUX_HAS_SYSCALL_WRAPPER" {
		return
	}
	spec.Maps[answer] = &ebpf.MapSpec{
		Name: answer, Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1,
		Contents: []ebpf.MapKV{{Key: uint32(0), Value: uint64(1)}},
	}
	for _, program := range spec.Programs {
		for i, old := range program.Instructions {
			if old.IsLoadFromMap() && old.Reference() == "" {
				load := asm.LoadMapValue(old.Dst, 0, 0).WithReference(answer).WithSymbol(old.Symbol()).WithSource(old.Source())
				program.Instructions[i] = btf.WithFuncMetadata(load, btf.FuncMetadata(&old))
			}
		}
	}
}
