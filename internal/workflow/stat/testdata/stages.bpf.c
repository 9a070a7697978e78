// A program with a subprogram that runs twice for each packet, and one that makes a tail call.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} next SEC(".maps");

__noinline __u64 stages_scramble(__u64 x)
{
#pragma nounroll
	for (int i = 0; i < 2000; i++)
		x = x * 0x9e3779b97f4a7c15 + (x >> 7);
	return x;
}

SEC("tc")
int stages_with_a_long_name(struct __sk_buff *packet)
{
	return stages_scramble(stages_scramble(packet->len)) == 1;
}

__noinline int stages_hand_over(struct __sk_buff *packet)
{
	bpf_tail_call(packet, &next, 0);
	return packet->len;
}

SEC("tc")
int stages_dispatch(struct __sk_buff *packet) { return stages_hand_over(packet) == 1; }

char LICENSE[] SEC("license") = "Dual MIT/GPL";
