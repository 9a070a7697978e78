// Programs whose first pass is not their steady state. Each returns XDP_TX only while its state is fresh.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#define MAP(kind, size)                    \
	{                                  \
		__uint(type, kind);        \
		__uint(max_entries, size); \
		__type(key, __u32);        \
		__type(value, __u32);      \
	}

struct MAP(BPF_MAP_TYPE_HASH, 1024) flows SEC(".maps");
struct MAP(BPF_MAP_TYPE_HASH, 16) tickets SEC(".maps");
struct MAP(BPF_MAP_TYPE_ARRAY, 3 << 20) table SEC(".maps");
struct MAP(BPF_MAP_TYPE_PERCPU_ARRAY, 4) counters SEC(".maps");
struct lru MAP(BPF_MAP_TYPE_LRU_HASH, 8192) inner SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct lru);
} outer SEC(".maps") = {.values = {&inner}};

int budget = 4;

static __always_inline int remember(void *map, struct xdp_md *ctx)
{
	__u32 flow = bpf_xdp_get_buff_len(ctx);

	return bpf_map_update_elem(map, &flow, &flow, BPF_NOEXIST) ? XDP_PASS : XDP_TX;
}

SEC("xdp") int track(struct xdp_md *ctx)
{
	__u32 zero = 0, *offset = bpf_map_lookup_elem(&table, &zero), *count = bpf_map_lookup_elem(&counters, &zero);

	if (!offset || !count)
		return XDP_ABORTED;
	*count += 1 + *offset;
	return remember(&flows, ctx);
}

SEC("xdp") int nested(struct xdp_md *ctx)
{
	__u32 zero = 0;
	void *map = bpf_map_lookup_elem(&outer, &zero);

	return map ? remember(map, ctx) : XDP_ABORTED;
}

SEC("xdp") int spend(struct xdp_md *ctx)
{
	if (!budget)
		return XDP_PASS;
	budget--;
	return XDP_TX;
}

SEC("xdp") int redeem(struct xdp_md *ctx)
{
	__u32 flow = bpf_xdp_get_buff_len(ctx);

	return bpf_map_delete_elem(&tickets, &flow) ? XDP_PASS : XDP_TX;
}

SEC("xdp") int scribble(struct xdp_md *ctx) { return remember(&table, ctx); }

char LICENSE[] SEC("license") = "Dual MIT/GPL";
