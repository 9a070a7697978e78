#include "common.h"

__noinline int half(void)
{
	volatile int value = 21;
	return value;
}

int other_half(void) __attribute__((weak, alias("half")));

SEC("xdp") int entry(struct xdp_md *ctx)
{
	return half() + other_half();
}
