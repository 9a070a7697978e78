#include "common.h"

volatile int total;

__hidden __noinline int wrong(__u32 index, void *unused)
{
	total += 1;
	return 0;
}

__hidden __noinline int global(__u32 index, void *unused)
{
	total += 10;
	return 0;
}

__weak __hidden int weak(__u32 index, void *unused)
{
	total += 6;
	return 0;
}

SEC("xdp") int entry(struct xdp_md *ctx)
{
	bpf_loop(3, global, 0, 0);
	bpf_loop(2, weak, 0, 0);
	return total;
}
