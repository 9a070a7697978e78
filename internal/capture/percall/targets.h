// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Picks out the tasks whose calls of kernel functions count, since those probes fire for all.

const volatile __u32 every_task, follows_forks;

// Each process that was named, by its ID. It is 0 for a command until its exec.
MAP(targets, HASH, __u32, __u32, 1);
MAP(offspring, HASH, __u64, __u32, 1); // by task_struct

static __always_inline __u32 *current_target(void)
{
	struct bpf_pidns_info ids;

	return current_ids(&ids) ? bpf_map_lookup_elem(&targets, &ids.tgid) : NULL;
}

static __always_inline int is_target(void)
{
	__u64 task = bpf_get_current_task();
	__u32 *counts;

	if (every_task)
		return 1;
	counts = current_target();
	if (counts)
		return *counts;
	return follows_forks && bpf_map_lookup_elem(&offspring, &task);
}

SEC("raw_tp/task_newtask")
int hotbee_adopt(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 before = raise_guard(), task = ctx->args[0];

	if (is_target())
		bpf_map_update_elem(&offspring, &task, zeros, BPF_ANY);
	return lower_guard(before);
}

SEC("raw_tp/sched_process_exec")
int hotbee_begin(void *ctx)
{
	__u64 before = raise_guard();
	__u32 *counts = current_target();

	if (counts)
		*counts = 1;
	return lower_guard(before);
}
