#include "common.h"

struct tcp_congestion_ops {
	char name[16];
};

struct tcp_congestion_ops unused SEC(".struct_ops") = {.name = "unused"};

SEC("xdp") int entry(struct xdp_md *ctx)
{
	return 42;
}
