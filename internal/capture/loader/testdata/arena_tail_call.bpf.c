#include "arena.h"

int answer IN_ARENA = 42;

SEC("xdp") int stage(struct xdp_md *ctx)
{
	return *usable(&answer);
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__array(values, int(struct xdp_md *));
} stages SEC(".maps") = {.values = {stage}};

SEC("xdp") int entry(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &stages, 0);
	return 0;
}
