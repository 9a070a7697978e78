// Returns a digit for each kind of state, so that its verdict shows what was filled.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

struct network {
	__u32 length;
	__be32 address;
};

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 4);
	__type(key, struct network);
	__type(value, __u32);
} routes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1000);
	__type(key, __u32);
	__type(value, __u32);
} ring SEC(".maps");

struct flows {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1000);
	__type(key, __u32);
	__type(value, __u32);
} fallback SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, struct flows);
} outer SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} next SEC(".maps");

const volatile __u32 setting;
__u32 runs;

static __always_inline __u32 digit(void *map, void *key)
{
	__u32 *value = bpf_map_lookup_elem(map, key);
	return value ? *value : 0;
}

static __always_inline int digits(void)
{
	struct network host = {32, __builtin_bswap32(0x0a010203)};
	__u32 one = 1, last = 999;
	void *inner = bpf_map_lookup_elem(&outer, &one);

	runs++;
	return setting * 10000 + digit(&routes, &host) * 1000 + digit(&ring, &last) * 100 +
	       digit(&fallback, &one) * 10 + (inner ? digit(inner, &one) : 0);
}

SEC("raw_tp") int second_stage_of_state(void *ctx)
{
	return 100000 + digits();
}

SEC("raw_tp") int state(void *ctx)
{
	bpf_tail_call(ctx, &next, 0);
	return digits();
}
