// SPDX-License-Identifier: MIT OR GPL-2.0
// One of each thing that lives in JIT memory. Every function named hot_* burns time in its own code.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 sink;

static __always_inline void burn(void)
{
	__u64 x = sink;

#pragma nounroll
	for (int i = 0; i < 300; i++)
		x = x * 31 + i;
	sink = x;
}

SEC("socket")
int hot_tail_callee(struct __sk_buff *skb)
{
	burn();
	return 0;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, int(struct __sk_buff *));
} jumps SEC(".maps") = {.values = {[0] = hot_tail_callee}};

SEC("socket")
int tail_caller(struct __sk_buff *skb)
{
	bpf_tail_call(skb, &jumps, 0);
	return 1;
}

static long hot_callback(__u32 index, void *unused)
{
	burn();
	return 0;
}

SEC("socket")
int looper(struct __sk_buff *skb)
{
	return bpf_loop(2, hot_callback, 0, 0);
}

__noinline int replaceable(struct __sk_buff *skb)
{
	return skb->len;
}

SEC("socket")
int replaced(struct __sk_buff *skb)
{
	return replaceable(skb) + 1;
}

SEC("freplace/replaceable")
int hot_replacement(struct __sk_buff *skb)
{
	burn();
	return 0;
}

SEC("socket")
int traced(struct __sk_buff *skb)
{
	return 0;
}

// It does little, so that the trampoline around it gets samples too.
SEC("fentry/traced")
int on_entry(void *ctx)
{
#pragma nounroll
	for (int i = 0; i < 20; i++)
		*(volatile __u64 *)&sink += i;
	return 0;
}

SEC("xdp")
int dispatched(struct xdp_md *ctx)
{
	return XDP_PASS;
}

SEC("struct_ops")
void acked(void *ctx)
{
	bpf_loop(300, hot_callback, 0, 0);
}

SEC("struct_ops")
__u32 window(void *ctx)
{
	return 10;
}

SEC("struct_ops")
__u32 undo(void *ctx)
{
	return 10;
}

SEC("struct_ops")
void avoid(void *ctx)
{
}

struct tcp_congestion_ops {
	__u32 (*ssthresh)(void *);
	void (*cong_avoid)(void *);
	void (*pkts_acked)(void *);
	__u32 (*undo_cwnd)(void *);
	char name[16];
};

SEC(".struct_ops.link")
struct tcp_congestion_ops congestion = {
	.ssthresh = window,
	.cong_avoid = avoid,
	.pkts_acked = acked,
	.undo_cwnd = undo,
	.name = "hotbee",
};
