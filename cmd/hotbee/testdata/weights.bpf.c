#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

typedef __u64 hotbee_weight;

// No bit of its lower half is set.
SEC("tracepoint/syscalls/sys_enter_write")
hotbee_weight weigh(struct trace_event_raw_sys_enter *ctx)
{
	return ctx->args[2] == 5 ? ctx->args[2] << 32 : 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
