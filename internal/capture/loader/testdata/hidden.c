#include "common.h"

// As a global function, it would be refused for reading through a pointer of unknown size.
__hidden __noinline int type_byte(unsigned char *frame)
{
	return frame[12];
}

SEC("xdp") int entry(struct xdp_md *ctx)
{
	unsigned char *frame = (void *)(long)ctx->data;
	if (frame + 14 > (unsigned char *)(long)ctx->data_end)
		return 0;
	return type_byte(frame) + 42;
}
