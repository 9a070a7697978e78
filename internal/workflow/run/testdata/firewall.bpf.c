// Drops the packets whose first byte is in a map, and inspects the others at length in a tail call.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include "firewall.h"

struct rule {
	__u32 verdict;
	__u8 enabled;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2);
	__uint(pinning, LIBBPF_PIN_BY_NAME);
	__type(key, __u32);
	__type(value, struct rule);
} hotbee_test_rules SEC(".maps");

const volatile int thorough;
int fallback = XDP_PASS;
__u64 digest;

SEC("xdp")
int inspection(struct xdp_md *ctx)
{
	if (thorough)
		digest = churn(bpf_get_prandom_u32(), 300);
	digest += inspect(bpf_get_prandom_u32()); /* outer */
	return fallback;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 2);
	__uint(key_size, sizeof(__u32));
	__array(values, int(void *));
} stages SEC(".maps") = {.values = {[1] = (void *)&inspection}};

SEC("xdp")
int firewall(struct xdp_md *ctx)
{
	__u8 *start = (void *)(long)ctx->data;

	if (start + 1 > (__u8 *)(long)ctx->data_end)
		return XDP_ABORTED;

	__u32 key = *start;
	struct rule *rule = bpf_map_lookup_elem(&hotbee_test_rules, &key);

	if (rule && rule->enabled)
		return rule->verdict;
	bpf_tail_call(ctx, &stages, 1);
	return XDP_ABORTED;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
