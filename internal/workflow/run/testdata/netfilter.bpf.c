// It accepts only the protocol family and the hook that it is told to expect.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct nf_hook_state {
	__u8 hook, pf;
};

struct bpf_nf_ctx {
	const struct nf_hook_state *state;
};

const volatile __u8 hook, family;

SEC("netfilter") int guard(struct bpf_nf_ctx *ctx) { return ctx->state->hook == hook && ctx->state->pf == family; }

char LICENSE[] SEC("license") = "Dual MIT/GPL";
