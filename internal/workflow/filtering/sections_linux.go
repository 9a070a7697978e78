package filtering

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"hotbee/internal/compile/object"
)

// The kinds of event, beside those of event.Probe.
const (
	samples    = "perf_event"
	tracepoint = "tracepoint"
)

var exampleEvents = map[string]string{
	samples: "cpu-clock", tracepoint: "sched:sched_switch", "kprobe": "kprobe:FUNCTION", "kretprobe": "kretprobe:FUNCTION",
	"uprobe": "uprobe:FILE:FUNCTION", "uretprobe": "uretprobe:FILE:FUNCTION", "usdt": "usdt:FILE:PROVIDER:NAME",
}

// section is a program with what its section's name says.
type section struct {
	object  *object.Object
	program *ebpf.ProgramSpec
	kind    string
	event   string // as -e would spell it, or "" if the command line must name it
}

var systemCallPrefixes = map[string]string{"amd64": "__x64_sys_", "arm64": "__arm64_sys_"}

// readSection understands libbpf's names, and old perf's "system:name".
func readSection(name, arch string) (kind, event string, ok bool) {
	kind, place, hasPlace := strings.Cut(strings.TrimPrefix(name, "?"), "/")
	switch kind {
	case "tp", tracepoint:
		kind, place = tracepoint, strings.Replace(place, "/", ":", 1)
		return kind, place, place == "" || strings.Contains(place, ":")
	case "ksyscall", "kretsyscall":
		kind = strings.TrimSuffix(kind, "syscall") + "probe"
		return kind, kind + ":" + systemCallPrefixes[arch] + place, hasPlace
	case "kprobe", "kretprobe", "uprobe", "uretprobe", "usdt":
		// After uprobe/, libbpf ignores what is not FILE:FUNCTION, and older programs put a label there.
		if place == "" || kind[0] == 'u' && !strings.Contains(place, ":") {
			return kind, "", true
		}
		return kind, kind + ":" + place, true
	case samples:
		return kind, "", true
	}
	return tracepoint, kind, !hasPlace && strings.Count(kind, ":") == 1
}

const knownSections = "tracepoint/SYSTEM/NAME, kprobe/FUNCTION, kretprobe/FUNCTION, " +
	"uprobe/FILE:FUNCTION, uretprobe/FILE:FUNCTION, usdt/FILE:PROVIDER:NAME and perf_event"

func sectionsOf(o *object.Object, arch string) ([]section, error) {
	var sections []section
	for _, listed := range o.Programs() {
		kind, event, ok := readSection(listed.Section, arch)
		if !ok {
			return nil, fmt.Errorf("%s: %s has SEC(%q), which is no event to filter; the sections are %s",
				o.Path, listed.Name, listed.Section, knownSections)
		}
		s := section{object: o, program: o.Spec.Programs[listed.Name], kind: kind, event: event}
		if s.kind != samples && !slices.Contains(gplLicenses, s.program.License) {
			return nil, fmt.Errorf(`%s: the kernel lets only programs under a GPL-compatible licence write samples; `+
				`add: char LICENSE[] SEC("license") = "Dual MIT/GPL";`, o.Path)
		}
		if built := registersOf(s.program); built != "" && built != arch {
			return nil, fmt.Errorf("%s reads the registers of %s, and this machine is %s; "+
				"rebuild it with 'hotbee compile --arch %[3]s --btf FILE'", o.Path, built, arch)
		}
		sections = append(sections, s)
	}
	return sections, nil
}

// gplLicenses are the kernel's, from include/linux/license.h.
var gplLicenses = []string{"GPL", "GPL v2", "GPL and additional rights", "Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL"}

// registersOf tells by a program's relocations whose registers it reads, or returns "".
func registersOf(program *ebpf.ProgramSpec) string {
	for i := range program.Instructions {
		if relocation := btf.CORERelocationMetadata(&program.Instructions[i]); relocation != nil {
			if described := relocation.String(); strings.Contains(described, `"user_pt_regs`) {
				return "arm64"
			} else if strings.Contains(described, `"pt_regs`) && hasX86Registers(program) {
				return "amd64"
			}
		}
	}
	return ""
}

// hasX86Registers looks at the struct that the program takes, since arm64 has a pt_regs too.
func hasX86Registers(program *ebpf.ProgramSpec) bool {
	function := btf.FuncMetadata(&program.Instructions[0])
	if function == nil {
		return false
	}
	signature, ok := function.Type.(*btf.FuncProto)
	if !ok || len(signature.Params) == 0 {
		return false
	}
	pointer, ok := btf.As[*btf.Pointer](signature.Params[0].Type)
	if !ok {
		return false
	}
	registers, ok := btf.As[*btf.Struct](pointer.Target)
	return ok && slices.ContainsFunc(registers.Members, func(m btf.Member) bool { return m.Name == "r15" })
}
