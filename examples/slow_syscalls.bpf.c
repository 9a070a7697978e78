// Keeps the system calls that took long, each with its number, result and stack, and weighs them by their time.
//
//	sudo hotbee record -e slow_syscalls.bpf.c --set min_us=10000 -- ./app
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

const volatile __u64 min_us = 1000;

// A program that returns this type gives its sample that weight.
typedef __u64 hotbee_nanoseconds;

// When each thread entered the kernel. Threads that never return age out.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, __u64);
} entered_at SEC(".maps");

SEC("tracepoint/raw_syscalls/sys_enter")
int note_entry(void *ctx)
{
	__u32 thread = bpf_get_current_pid_tgid();
	__u64 now = bpf_ktime_get_ns();

	bpf_map_update_elem(&entered_at, &thread, &now, BPF_ANY);
	return 0;
}

SEC("tracepoint/raw_syscalls/sys_exit")
hotbee_nanoseconds slow_exit(void *ctx)
{
	__u32 thread = bpf_get_current_pid_tgid();
	__u64 *entered = bpf_map_lookup_elem(&entered_at, &thread);
	__u64 took;

	if (!entered || !*entered)
		return 0;
	took = bpf_ktime_get_ns() - *entered;
	*entered = 0;
	return took >= min_us * 1000 ? took : 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
