// A program of each type that has a test run. Each returns its first verdict only if it sees the input that the tests give it.
#include <linux/bpf.h>
#include <linux/pkt_cls.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define IPV4_WITHOUT_OPTIONS 0x45

static __always_inline int ip_starts_at(struct __sk_buff *skb, int offset)
{
	__u8 first = 0;

	bpf_skb_load_bytes(skb, offset, &first, 1);
	return first == IPV4_WITHOUT_OPTIONS;
}

SEC("tc") int classify(struct __sk_buff *skb) { return ip_starts_at(skb, 14) ? TC_ACT_SHOT : TC_ACT_OK; }
SEC("tc") int marked(struct __sk_buff *skb) { return skb->mark == 7 && skb->cb[1] == 9 ? TC_ACT_SHOT : TC_ACT_OK; }
SEC("tc") int ours(struct __sk_buff *skb) { return skb->pkt_type == 0 /* PACKET_HOST */ ? TC_ACT_SHOT : TC_ACT_OK; }
SEC("socket") int filter(struct __sk_buff *skb) { return ip_starts_at(skb, 0) ? skb->len : 0; }
SEC("cgroup_skb/ingress") int admit(struct __sk_buff *skb) { return ip_starts_at(skb, 0) ? 1 : 0; }
SEC("lwt_in") int tunnel(struct __sk_buff *skb) { return ip_starts_at(skb, 0) ? BPF_DROP : BPF_OK; }
SEC("flow_dissector") int dissect(struct __sk_buff *skb) { return skb->flow_keys->n_proto == bpf_htons(0x0800) ? BPF_DROP : BPF_OK; }

SEC("sk_lookup")
int steer(struct bpf_sk_lookup *ctx)
{
	return ctx->local_port == 80 && ctx->remote_port == bpf_htons(49152) && ctx->remote_ip4 == bpf_htonl(0xc0000201) ? SK_PASS : SK_DROP;
}

SEC("raw_tp/sys_enter") int traced(struct bpf_raw_tracepoint_args *ctx) { return ctx->args[1]; }

struct request {
	int calls;
	char more[300];
};

// It writes to its context, which the next run must not see.
SEC("syscall") int command(struct request *ctx) { return ++ctx->calls + ctx->more[299]; }

SEC("xdp_legacy_name") int legacy(struct xdp_md *ctx) { return XDP_TX; }

SEC("tc") int mirror(struct __sk_buff *skb) { return bpf_clone_redirect(skb, 1, 0) ? TC_ACT_SHOT : TC_ACT_STOLEN; }

SEC("kprobe/do_nothing") int probe(void *ctx) { return 0; }

char LICENSE[] SEC("license") = "Dual MIT/GPL";
