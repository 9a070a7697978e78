// The least that a TCP congestion control needs.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct tcp_congestion_ops {
	__u32 (*ssthresh)(void *sk);
	void (*cong_avoid)(void *sk, __u32 ack, __u32 acked);
	__u32 (*undo_cwnd)(void *sk);
	char name[16];
};

SEC("struct_ops/threshold") __u32 threshold(void *ctx) { return 2; }
SEC("struct_ops/avoid") void avoid(void *ctx) {}
SEC("struct_ops/undo") __u32 undo(void *ctx) { return 2; }

SEC(".struct_ops.link")
struct tcp_congestion_ops timid = {
	.ssthresh = (void *)threshold,
	.cong_avoid = (void *)avoid,
	.undo_cwnd = (void *)undo,
	.name = "timid",
};

char LICENSE[] SEC("license") = "Dual MIT/GPL";
