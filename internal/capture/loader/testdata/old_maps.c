#include "common.h"

struct tc_map {
	__u32 type, key_size, value_size, entries, flags, id, pinning, inner_id, inner_index;
};

struct tc_map inner SEC("maps") = {BPF_MAP_TYPE_ARRAY, 4, 8, 4, .id = 7, .inner_index = 1, .pinning = 2};
struct tc_map outer SEC("maps") = {BPF_MAP_TYPE_ARRAY_OF_MAPS, 4, 4, 2, .inner_id = 7};
struct tc_map stages SEC("maps") = {BPF_MAP_TYPE_PROG_ARRAY, 4, 4, 4, .id = 5};

SEC("5/0x3") int stage(struct __sk_buff *skb)
{
	return 42;
}

SEC("classifier") int entry(struct __sk_buff *skb)
{
	int key = 1;
	if (bpf_map_lookup_elem(&outer, &key))
		bpf_tail_call(skb, &stages, 3);
	return 0;
}
