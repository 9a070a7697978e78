package bpfprog

import "strconv"

var typeNames = [...]string{
	"unspec", "socket_filter", "kprobe", "sched_cls", "sched_act", "tracepoint", "xdp", "perf_event", "cgroup_skb",
	"cgroup_sock", "lwt_in", "lwt_out", "lwt_xmit", "sock_ops", "sk_skb", "cgroup_device", "sk_msg", "raw_tracepoint",
	"cgroup_sock_addr", "lwt_seg6local", "lirc_mode2", "sk_reuseport", "flow_dissector", "cgroup_sysctl",
	"raw_tracepoint_writable", "cgroup_sockopt", "tracing", "struct_ops", "ext", "lsm", "sk_lookup", "syscall",
	"netfilter",
}

// TypeName spells a value of enum bpf_prog_type as bpftool does.
func TypeName(programType uint32) string { return enumName(typeNames[:], programType) }

var mapTypeNames = [...]string{
	"unspec", "hash", "array", "prog_array", "perf_event_array", "percpu_hash", "percpu_array", "stack_trace",
	"cgroup_array", "lru_hash", "lru_percpu_hash", "lpm_trie", "array_of_maps", "hash_of_maps", "devmap", "sockmap",
	"cpumap", "xskmap", "sockhash", "cgroup_storage", "reuseport_sockarray", "percpu_cgroup_storage", "queue", "stack",
	"sk_storage", "devmap_hash", "struct_ops", "ringbuf", "inode_storage", "task_storage", "bloom_filter",
	"user_ringbuf", "cgrp_storage", "arena", "insn_array", "rhash",
}

// Values of enum bpf_map_type.
const (
	mapArrayOfMaps = 12
	mapHashOfMaps  = 13
	MapRingbuf     = 27
)

// MapTypeName spells a value of enum bpf_map_type as bpftool does.
func MapTypeName(mapType uint32) string { return enumName(mapTypeNames[:], mapType) }

// IsMapOfMaps reports whether a type of map has other maps as its values.
func IsMapOfMaps(mapType uint32) bool { return mapType == mapArrayOfMaps || mapType == mapHashOfMaps }

func enumName(names []string, value uint32) string {
	if uint64(value) < uint64(len(names)) {
		return names[value]
	}
	return "type_" + strconv.FormatUint(uint64(value), 10)
}
