// Counts writes. With UNCHECKED, the verifier rejects it.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} writes SEC(".maps");

SEC("tp/syscalls/sys_enter_write")
int count_writes(void *ctx)
{
	__u32 key = 0;
	__u64 *count = bpf_map_lookup_elem(&writes, &key);

#ifndef UNCHECKED
	if (!count)
		return 0;
#endif
	++*count;
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
