#include "common.h"

struct rq {
	int cpu;
} __attribute__((preserve_access_index));

extern struct rq runqueues __ksym;

SEC("xdp") int entry(struct xdp_md *ctx)
{
	struct rq *queue = bpf_per_cpu_ptr(&runqueues, 0);
	return queue ? queue->cpu + 42 : 0;
}
