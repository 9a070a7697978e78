// Package attach runs programs on their real hooks, for one command's processes, and times them there.
//
// The user's programs are attached to nothing. Each hook gets a dispatcher, which passes over all other processes
// and then tail-calls the version whose turn it is. It does that from a subprogram, so control comes back to it.
// The programs therefore run as they were compiled, and a hook is paid for once however many versions there are.
package attach

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/filter"
)

// Hook is a place in the kernel, with the program that each version has for it.
type Hook struct {
	// Like is any of those programs.
	Like *ebpf.ProgramSpec
	// Places are its tracepoints or probes, if it is of such a type.
	Places []*filter.Filter
	// Loads has, for each version, loads of the same code. It has none for a version that leaves the hook alone.
	Loads [][]*ebpf.Program
	// NeedsAddress says that some version calls bpf_get_func_ip.
	NeedsAddress bool

	programs *ebpf.Map
	// tallies has, for each CPU, one for each slot of programs.
	tallies, settings shared
	dispatcher        *ebpf.Program
	empties           []*ebpf.Program
	// taken is what Take has returned so far, by slot.
	taken map[uint32]Tally
}

// Covered lists the hooks in words.
const Covered = "tracepoints, raw and BTF tracepoints, kprobes, uprobes, USDT, fentry, fexit, LSM, " +
	"perf_event and cgroup hooks"

var cgroupTypes = []ebpf.ProgramType{
	ebpf.CGroupSKB, ebpf.CGroupSock, ebpf.CGroupSockAddr, ebpf.CGroupSockopt,
	ebpf.CGroupDevice, ebpf.CGroupSysctl, ebpf.SockOps,
}

func isOnCgroup(program *ebpf.ProgramSpec) bool { return slices.Contains(cgroupTypes, program.Type) }

// Decides reports whether what a program returns allows or denies something.
func Decides(program *ebpf.ProgramSpec) bool {
	return program.Type == ebpf.LSM || isOnCgroup(program) && program.Type != ebpf.SockOps
}

// Covers reports whether a program is for a kind of hook that can be attached.
func Covers(program *ebpf.ProgramSpec) bool {
	switch program.Type {
	case ebpf.TracePoint, ebpf.RawTracepoint, ebpf.PerfEvent:
		return true
	case ebpf.Kprobe:
		return program.AttachType == ebpf.AttachNone
	case ebpf.Tracing:
		covered := []ebpf.AttachType{ebpf.AttachTraceFEntry, ebpf.AttachTraceFExit, ebpf.AttachTraceRawTp}
		return slices.Contains(covered, program.AttachType)
	case ebpf.LSM:
		return program.AttachType == ebpf.AttachLSMMac
	}
	return isOnCgroup(program)
}

// interruptHooks are LSM hooks that can deny, and that also run in interrupts. The task that happens to be running
// there says nothing of whose packet or signal it is.
var interruptHooks = []string{
	"socket_sock_rcv_skb", "inet_conn_request", "sk_alloc_security", "sctp_assoc_request", "sctp_assoc_established",
	"sctp_bind_connect", "mptcp_add_subflow", "file_send_sigiotask", "xfrm_policy_lookup", "xfrm_decode_session",
	"xfrm_state_pol_flow_match", "xfrm_state_alloc_acquire",
}

// ErrNoPlace is for a section that leaves the place to a loader.
var ErrNoPlace = errors.New("it does not say where to attach")

// Check says why a program cannot be attached, if it cannot. reached has the maps that it uses.
func Check(program *ebpf.ProgramSpec, reached map[string]*ebpf.MapSpec, everyTask bool) error {
	needsName := slices.Contains([]ebpf.ProgramType{ebpf.RawTracepoint, ebpf.Tracing, ebpf.LSM}, program.Type)
	switch {
	case !Covers(program):
		return errors.New("hotbee cannot attach that; it attaches " + Covered)
	case program.Flags&unix.BPF_F_SLEEPABLE != 0:
		return errors.New(`hotbee cannot attach sleepable programs; if this one never sleeps, drop the ".s"`)
	case needsName && program.AttachTo == "":
		return fmt.Errorf("%w; name the place, as in %s/NAME", ErrNoPlace, strings.TrimSuffix(program.SectionName, "/"))
	case program.Type == ebpf.LSM && !everyTask && slices.Contains(interruptHooks, program.AttachTo):
		return errors.New("that hook also runs in interrupts, where the command's work cannot be told from " +
			"that of others; -a attaches it for the whole host")
	case program.Type == ebpf.LSM && isLSMOff():
		return errors.New("this kernel would never call it; add bpf to its lsm= parameter, and reboot")
	}
	for name, m := range reached {
		// The kernel sets that storage up for the attached program alone.
		if m.Type == ebpf.CGroupStorage || m.Type == ebpf.PerCPUCGroupStorage {
			return fmt.Errorf("hotbee cannot attach a program that uses bpf_get_local_storage, as this does for %s", name)
		}
	}
	return nil
}

// isLSMOff is false if that is unknown. The kernel attaches such programs either way.
func isLSMOff() bool {
	modules, err := os.ReadFile("/sys/kernel/security/lsm")
	return err == nil && !slices.Contains(strings.Split(strings.TrimSpace(string(modules)), ","), "bpf")
}

// neutral is the result with which the kernel goes on as if there were no program.
func (h *Hook) neutral() int32 {
	// On a tracepoint or probe, 0 would hide the hit from other tracers.
	if isOnCgroup(h.Like) || h.Like.Type == ebpf.TracePoint || h.Like.Type == ebpf.Kprobe {
		return 1
	}
	return 0
}

// cgroupResults are those that a hook takes, beside the neutral one.
func (h *Hook) cgroupResults() []int32 {
	switch h.Like.AttachType {
	case ebpf.AttachCGroupInetEgress, ebpf.AttachCGroupInet4Bind, ebpf.AttachCGroupInet6Bind:
		return []int32{0, 2, 3}
	case ebpf.AttachCGroupUDP4Recvmsg, ebpf.AttachCGroupUDP6Recvmsg, ebpf.AttachCgroupUnixRecvmsg,
		ebpf.AttachCgroupInet4GetPeername, ebpf.AttachCgroupInet6GetPeername, ebpf.AttachCgroupUnixGetpeername,
		ebpf.AttachCgroupInet4GetSockname, ebpf.AttachCgroupInet6GetSockname, ebpf.AttachCgroupUnixGetsockname:
		return nil
	}
	return []int32{0}
}

// OwnCode has the descriptors of hotbee's programs on the hook.
func (h *Hook) OwnCode() []int {
	descriptors := []int{h.dispatcher.FD()}
	for _, empty := range h.empties {
		descriptors = append(descriptors, empty.FD())
	}
	return descriptors
}
