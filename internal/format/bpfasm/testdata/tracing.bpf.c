// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Helpers that the verifier inlines in tracing programs, with comments as in calls.bpf.c.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} samples SEC(".maps");

__u64 total;

SEC("fexit/bpf_fentry_test1")
int leave(void *ctx)
{
	__u64 value = 0;

	total += bpf_get_func_ip(ctx); /* site: bpf_get_func_ip */
	total += bpf_get_func_arg_cnt(ctx); /* site: bpf_get_func_arg_cnt */
	bpf_get_func_arg(ctx, 0, &value); /* site: bpf_get_func_arg */
	bpf_get_func_ret(ctx, &value); /* site: bpf_get_func_ret */
	total += (__u64)bpf_get_current_task_btf() != 0; /* site: bpf_get_current_task_btf */
	bpf_perf_event_output(ctx, &samples, BPF_F_CURRENT_CPU, &value, sizeof(value)); /* site: bpf_perf_event_output samples */
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
