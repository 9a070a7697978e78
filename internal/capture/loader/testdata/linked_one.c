#include "common.h"

static volatile int amount = 1;

__weak __noinline int choose(void)
{
	return amount;
}

static __noinline int helper(void)
{
	return amount + 1;
}

SEC("xdp") int entry(struct xdp_md *ctx)
{
	return helper() + choose();
}
