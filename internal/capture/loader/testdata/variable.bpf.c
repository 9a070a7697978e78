#include "common.h"

struct rq {
	int cpu;
} __attribute__((preserve_access_index));

extern struct rq runqueues __ksym;
extern const void bpf_link_fops __ksym;

SEC("xdp") int entry(struct xdp_md *ctx)
{
	volatile long address = (long)&bpf_link_fops;
	struct rq *queue = bpf_per_cpu_ptr(&runqueues, 0);
	return queue && address ? queue->cpu + 42 : 0;
}
