// Programs that write events. Each drops the packet if it cannot.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, 4);
	__uint(value_size, 4);
} perf SEC(".maps");

// It submits one event, and discards another.
SEC("xdp") int to_ring(struct xdp_md *ctx)
{
	__u64 event[8] = {};
	void *unwanted = bpf_ringbuf_reserve(&ring, 1001, 0);

	if (!unwanted)
		return XDP_DROP;
	bpf_ringbuf_discard(unwanted, 0);
	return bpf_ringbuf_output(&ring, event, sizeof(event), 0) ? XDP_DROP : XDP_PASS;
}

SEC("tc") int to_perf(struct __sk_buff *skb)
{
	__u64 event[32] = {};

	return bpf_perf_event_output(skb, &perf, BPF_F_CURRENT_CPU, event, sizeof(event)) ? 2 : 0;
}

// One run writes more than the ring holds.
SEC("xdp") int flood(struct xdp_md *ctx)
{
	for (int i = 0; i < 3; i++) {
		void *event = bpf_ringbuf_reserve(&ring, 30000, 0);

		if (!event)
			return XDP_DROP;
		bpf_ringbuf_submit(event, 0);
	}
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
