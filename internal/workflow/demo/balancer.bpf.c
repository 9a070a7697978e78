//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The core of a load balancer, with a costly habit that is easy to read past.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define BACKENDS 251
#define FLOW_OFFSET (ETH_HLEN + 8)

// IPv6's two addresses, and the two ports after them.
struct flow {
	__u8 bytes[36];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(max_entries, BACKENDS);
	__type(key, __u32);
	__type(value, struct flow);
} last_flow SEC(".maps");

static __noinline __u32 pick_backend(const struct flow *flow)
{
	__u64 hash = 0;

#pragma nounroll
	for (int i = 0; i < sizeof(flow->bytes); i++)
		hash = (hash * 31 + flow->bytes[i]) % BACKENDS;
	return hash;
}

SEC("xdp")
int balance(struct xdp_md *ctx)
{
	void *packet = (void *)(long)ctx->data;
	struct ethhdr *eth = packet;
	struct flow flow;
	__u32 backend;

	if (packet + FLOW_OFFSET + sizeof(flow) > (void *)(long)ctx->data_end)
		return XDP_DROP;
	if (eth->h_proto != bpf_htons(ETH_P_IPV6))
		return XDP_PASS;
	__builtin_memcpy(&flow, packet + FLOW_OFFSET, sizeof(flow));
	backend = pick_backend(&flow);
	bpf_map_update_elem(&last_flow, &backend, &flow, BPF_ANY);
	return XDP_TX;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
