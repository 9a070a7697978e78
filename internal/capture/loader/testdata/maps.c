#include "common.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(numa_node, 0);
	__type(key, int);
	__uint(key_size, 4);
	__uint(value_size, 12);
	__type(value, int[3]);
} shared __weak SEC(".maps");

SEC("xdp") int entry(struct xdp_md *ctx)
{
	int key = 0;
	return bpf_map_lookup_elem(&shared, &key) ? 42 : 0;
}
