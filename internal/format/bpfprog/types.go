package bpfprog

import "strconv"

var typeNames = [...]string{
	"unspec", "socket_filter", "kprobe", "sched_cls", "sched_act", "tracepoint", "xdp", "perf_event", "cgroup_skb",
	"cgroup_sock", "lwt_in", "lwt_out", "lwt_xmit", "sock_ops", "sk_skb", "cgroup_device", "sk_msg", "raw_tracepoint",
	"cgroup_sock_addr", "lwt_seg6local", "lirc_mode2", "sk_reuseport", "flow_dissector", "cgroup_sysctl",
	"raw_tracepoint_writable", "cgroup_sockopt", "tracing", "struct_ops", "ext", "lsm", "sk_lookup", "syscall", "netfilter",
}

// TypeName spells a value of enum bpf_prog_type as bpftool does.
func TypeName(programType uint32) string {
	if uint64(programType) < uint64(len(typeNames)) {
		return typeNames[programType]
	}
	return "type_" + strconv.FormatUint(uint64(programType), 10)
}
