// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Maps with every kind of type, and a program that fills them.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

enum verdict { PASSED = 1, DROPPED };

struct flow {
	__u32 address;
	__u16 port;
	__u16 protocol;
};

struct tally {
	__u64 packets;
	char comm[8];
	enum verdict verdict;
	int delta;
	unsigned ttl : 7, urgent : 1, rest : 24;
	__u16 sizes[2];
};

#define MAP(name, kind, key_type, value_type) \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, 4);       \
		__type(key, key_type);        \
		__type(value, value_type);    \
	} name SEC(".maps")

MAP(tallies_by_source_address, BPF_MAP_TYPE_HASH, struct flow, struct tally);
MAP(cpu_counts, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u32);
MAP(slots, BPF_MAP_TYPE_ARRAY, __u32, struct flow);

__u64 runs;
struct flow last;

SEC("xdp")
int fill_with_a_long_name(struct xdp_md *ctx)
{
	struct tally tally = { 1ULL << 63, "sshd", DROPPED, -5, 64, 1, 3, { 60, 1500 } };
	struct flow flow = { 0x7f000001, 22, 6 };
	__u32 index = 2, count = 7;

	bpf_map_update_elem(&tallies_by_source_address, &flow, &tally, BPF_ANY);
	bpf_map_update_elem(&cpu_counts, &index, &count, BPF_ANY);
	bpf_map_update_elem(&slots, &index, &flow, BPF_ANY);
	runs++;
	last = flow;
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
