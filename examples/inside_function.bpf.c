// Keeps samples only while a thread is inside a function or whatever that calls, the kernel included.
// Unlike a search of the stacks, it needs no frame pointers.
//
//	sudo hotbee record -e inside_function.bpf.c,uprobe:./app:parse,uretprobe:./app:parse -- ./app
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

// How deep each thread is in the function.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, __u32);
} depths SEC(".maps");

SEC("uprobe")
int enter(void *ctx)
{
	__u32 thread = bpf_get_current_pid_tgid(), first = 1;
	__u32 *depth = bpf_map_lookup_elem(&depths, &thread);

	if (depth)
		++*depth;
	else
		bpf_map_update_elem(&depths, &thread, &first, BPF_ANY);
	return 0;
}

SEC("uretprobe")
int leave(void *ctx)
{
	__u32 thread = bpf_get_current_pid_tgid();
	__u32 *depth = bpf_map_lookup_elem(&depths, &thread);

	if (depth && --*depth == 0)
		bpf_map_delete_elem(&depths, &thread);
	return 0;
}

SEC("perf_event")
int inside(void *ctx)
{
	__u32 thread = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&depths, &thread) != NULL;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
