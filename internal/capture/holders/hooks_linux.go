package holders

import (
	"strconv"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// hook is a value of enum bpf_attach_type, named as bpftool names it.
type hook struct {
	attach  ebpf.AttachType
	name    string
	program ebpf.ProgramType
}

var cgroupHooks = []hook{
	{ebpf.AttachCGroupInetIngress, "cgroup_inet_ingress", ebpf.CGroupSKB},
	{ebpf.AttachCGroupInetEgress, "cgroup_inet_egress", ebpf.CGroupSKB},
	{ebpf.AttachCGroupInetSockCreate, "cgroup_inet_sock_create", ebpf.CGroupSock},
	{ebpf.AttachCgroupInetSockRelease, "cgroup_inet_sock_release", ebpf.CGroupSock},
	{ebpf.AttachCGroupInet4PostBind, "cgroup_inet4_post_bind", ebpf.CGroupSock},
	{ebpf.AttachCGroupInet6PostBind, "cgroup_inet6_post_bind", ebpf.CGroupSock},
	{ebpf.AttachCGroupSockOps, "cgroup_sock_ops", ebpf.SockOps},
	{ebpf.AttachCGroupDevice, "cgroup_device", ebpf.CGroupDevice},
	{ebpf.AttachCGroupInet4Bind, "cgroup_inet4_bind", ebpf.CGroupSockAddr},
	{ebpf.AttachCGroupInet6Bind, "cgroup_inet6_bind", ebpf.CGroupSockAddr},
	{ebpf.AttachCGroupInet4Connect, "cgroup_inet4_connect", ebpf.CGroupSockAddr},
	{ebpf.AttachCGroupInet6Connect, "cgroup_inet6_connect", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupUnixConnect, "cgroup_unix_connect", ebpf.CGroupSockAddr},
	{ebpf.AttachCGroupUDP4Sendmsg, "cgroup_udp4_sendmsg", ebpf.CGroupSockAddr},
	{ebpf.AttachCGroupUDP6Sendmsg, "cgroup_udp6_sendmsg", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupUnixSendmsg, "cgroup_unix_sendmsg", ebpf.CGroupSockAddr},
	{ebpf.AttachCGroupUDP4Recvmsg, "cgroup_udp4_recvmsg", ebpf.CGroupSockAddr},
	{ebpf.AttachCGroupUDP6Recvmsg, "cgroup_udp6_recvmsg", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupUnixRecvmsg, "cgroup_unix_recvmsg", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupInet4GetPeername, "cgroup_inet4_getpeername", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupInet6GetPeername, "cgroup_inet6_getpeername", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupUnixGetpeername, "cgroup_unix_getpeername", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupInet4GetSockname, "cgroup_inet4_getsockname", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupInet6GetSockname, "cgroup_inet6_getsockname", ebpf.CGroupSockAddr},
	{ebpf.AttachCgroupUnixGetsockname, "cgroup_unix_getsockname", ebpf.CGroupSockAddr},
	{ebpf.AttachCGroupSysctl, "cgroup_sysctl", ebpf.CGroupSysctl},
	{ebpf.AttachCGroupGetsockopt, "cgroup_getsockopt", ebpf.CGroupSockopt},
	{ebpf.AttachCGroupSetsockopt, "cgroup_setsockopt", ebpf.CGroupSockopt},
	{ebpf.AttachLSMCgroup, "lsm_cgroup", ebpf.LSM},
}

var socketMapHooks = []hook{
	{ebpf.AttachSkSKBStreamParser, "sk_skb_stream_parser", ebpf.SkSKB},
	{ebpf.AttachSkSKBStreamVerdict, "sk_skb_stream_verdict", ebpf.SkSKB},
	{ebpf.AttachSkSKBVerdict, "sk_skb_verdict", ebpf.SkSKB},
	{ebpf.AttachSkMsgVerdict, "sk_msg_verdict", ebpf.SkMsg},
}

var namespaceHooks = []hook{
	{ebpf.AttachFlowDissector, "flow_dissector", ebpf.FlowDissector},
	{ebpf.AttachSkLookup, "sk_lookup", ebpf.SkLookup},
}

var interfaceHooks = []hook{
	{ebpf.AttachTCXIngress, "tcx_ingress", ebpf.SchedCLS},
	{ebpf.AttachTCXEgress, "tcx_egress", ebpf.SchedCLS},
	{ebpf.AttachNetkitPrimary, "netkit_primary", ebpf.SchedCLS},
	{ebpf.AttachNetkitPeer, "netkit_peer", ebpf.SchedCLS},
}

// tracingHooks are named as the sections of their C source are.
var tracingHooks = []hook{
	{ebpf.AttachTraceFEntry, "fentry", ebpf.Tracing},
	{ebpf.AttachTraceFExit, "fexit", ebpf.Tracing},
	{ebpf.AttachModifyReturn, "fmod_ret", ebpf.Tracing},
	{58, "fsession", ebpf.Tracing},
	{ebpf.AttachLSMMac, "lsm", ebpf.LSM},
}

func hookName(hooks []hook, attach uint32) string {
	for _, h := range hooks {
		if uint32(h.attach) == attach {
			return h.name
		}
	}
	return "attach_type_" + strconv.FormatUint(uint64(attach), 10)
}

// wanted returns the hooks that a program of this scan could be attached to.
func (s *scan) wanted(hooks []hook) (wanted []hook) {
	for _, h := range hooks {
		if s.types[h.program] {
			wanted = append(wanted, h)
		}
	}
	return wanted
}

// query asks what is attached to a place, with or without a link, and returns those programs.
// The handle is the place's descriptor, or an interface's index.
func (s *scan) query(hooks []hook, handle int, place uint64, target string) (programs []uint32) {
	for _, h := range hooks {
		result, err := link.QueryPrograms(link.QueryOptions{Target: handle, Attach: h.attach})
		if err != nil {
			continue
		}
		for _, program := range result.Programs {
			programs = append(programs, uint32(program.ID))
			s.attachAt(placement{uint32(program.ID), h.name, place}, target)
		}
	}
	return programs
}
