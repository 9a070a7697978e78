// Programs that need BTF to be attached.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

__noinline int replaceable(int x)
{
	asm volatile("" : "+r"(x));
	return x;
}

SEC("xdp") int host(struct xdp_md *ctx) { return replaceable(XDP_PASS); }
SEC("freplace/replaceable") int replacement(int x) { return XDP_DROP; }
SEC("fexit/host") int after_host(void *ctx) { return 0; }

char LICENSE[] SEC("license") = "Dual MIT/GPL";
