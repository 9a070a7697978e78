#include "common.h"

volatile int zeroed SEC(".bss.counters");
volatile int also_zeroed SEC(".bss.counters");
volatile int given[2] SEC(".data.given") = {1, 30};
const volatile int fixed SEC(".rodata.fixed") = 10;

SEC("xdp") int entry(struct xdp_md *ctx)
{
	also_zeroed += 2;
	return zeroed + also_zeroed + given[1] + fixed;
}
