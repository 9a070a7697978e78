package holders

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
)

// kernelNames reads the kernel's symbols and types when a name is first asked for.
type kernelNames struct {
	table *kallsyms.Table
	read  bool
	types btf.Cache
}

func (n *kernelNames) at(addr uint64) string {
	if addr == 0 { // hidden by kptr_restrict
		return ""
	}
	if !n.read {
		n.table, _ = procfs.KernelSymbols()
		n.read = true
	}
	if n.table != nil {
		if symbol, ok := n.table.Lookup(addr); ok {
			return symbol.Name
		}
	}
	return fmt.Sprintf("%#x", addr)
}

// eventName spells a perf event as the kernel describes it, which is not always as it was opened:
// the two software clocks are moved to PMUs of their own that sysfs does not list.
func eventName(pmu uint32, config uint64) string {
	attr := perfdata.Attr{Type: pmu, Config: config}
	if pmu < unix.PERF_TYPE_MAX {
		return attr.Name()
	}
	files, _ := filepath.Glob("/sys/bus/event_source/devices/*/type")
	for _, file := range files {
		if text, _ := os.ReadFile(file); string(text) == fmt.Sprintln(pmu) {
			return fmt.Sprintf("%s/config=%#x/", filepath.Base(filepath.Dir(file)), config)
		}
	}
	if len(files) > 0 {
		attr.Type = unix.PERF_TYPE_SOFTWARE
	}
	return attr.Name()
}

// tracingTarget names the function that a trampoline calls a program from. The link's
// object is either a program or BTF of the kernel's, and the link does not say which.
func (n *kernelNames) tracingTarget(program, attach, object, typeID uint32) (hook, target string) {
	self, _ := describe[bpfprog.Info](bpfinfo.Programs, program)
	hook = hookName(tracingHooks, attach)
	if ebpf.ProgramType(self.Type) == ebpf.Extension {
		hook = "freplace"
	}
	// Once attached to a program, it no longer names any BTF. Before Linux 6.0 it never does.
	other, isProgram := describe[bpfprog.Info](bpfinfo.Programs, object)
	if isProgram && other.BTFID != 0 && self.AttachBTFObjID != object {
		if function, ok := n.typeIn(other.BTFID, typeID).(*btf.Func); ok {
			return hook, fmt.Sprintf("%s in program %d", function.Name, object)
		}
	}
	if function, ok := n.typeIn(object, typeID).(*btf.Func); ok {
		target = function.Name
	}
	if hook == "lsm" {
		target = strings.TrimPrefix(target, "bpf_lsm_")
	}
	return hook, target
}

// typeIn returns a type of a loaded BTF object, or nil. Object 0 is vmlinux.
func (n *kernelNames) typeIn(object, typeID uint32) btf.Type {
	types, err := n.loadBTF(object)
	if err != nil {
		return nil
	}
	found, _ := types.TypeByID(btf.TypeID(typeID))
	return found
}

func (n *kernelNames) loadBTF(object uint32) (*btf.Spec, error) {
	if object == 0 {
		return n.types.Kernel()
	}
	handle, err := btf.NewHandleFromID(btf.ID(object))
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	info, err := handle.Info()
	switch {
	case err != nil:
		return nil, err
	case info.IsVmlinux():
		return n.types.Kernel()
	case info.IsModule():
		return n.types.Module(info.Name)
	}
	return handle.Spec(nil)
}
