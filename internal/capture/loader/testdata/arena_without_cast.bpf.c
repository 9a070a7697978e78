#include "arena.h"

volatile int answer IN_ARENA = 42;

SEC("xdp") int entry(struct xdp_md *ctx)
{
	return answer;
}
