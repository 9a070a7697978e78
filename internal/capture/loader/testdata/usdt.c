#include "common.h"

#include <asm/ptrace.h>
#include <linux/errno.h>
#include <stdbool.h>
#include <bpf/usdt.bpf.h>

SEC("usdt") int probe(struct pt_regs *ctx)
{
	long value = 0;
	bpf_usdt_arg(ctx, 0, &value);
	return value;
}

SEC("xdp") int entry(struct xdp_md *ctx)
{
	return 41 + LINUX_HAS_BPF_COOKIE;
}
