// Keeps a function's calls whose first argument has a value not seen before: one stack for each
// size that malloc is asked for, say, out of millions of calls. To compare with a fixed value, --filter is enough.
//
//	sudo hotbee record -e new_argument.bpf.c,uprobe:libc:malloc --set at_least=4096 -- ./app
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

const volatile __u64 at_least;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 65536);
	__type(key, __u64);
	__type(value, __u8);
} seen SEC(".maps");

// The section names no function, so the program filters the uprobe that -e names beside it.
SEC("uprobe")
int BPF_KPROBE(is_new, __u64 argument)
{
	__u8 yes = 1;

	if (argument < at_least || bpf_map_lookup_elem(&seen, &argument))
		return 0;
	bpf_map_update_elem(&seen, &argument, &yes, BPF_ANY);
	return 1;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
