// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What is read of the kernel's tasks. The loader finds these fields in the kernel's BTF.

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define MAX_PID_NS_LEVEL 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long start_code, end_code;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct task_struct {
	struct sched_entity se;
	unsigned int __state, flags;
	int on_cpu;
	void *stack;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
};

// Before Linux 5.14.
struct task_struct___old {
	long state;
};

struct pt_regs {
	long unused;
};

struct bpf_iter__task {
	struct task_struct *task;
};
#pragma clang attribute pop

enum cgroup_subsys_id { perf_event_cgrp_id };

const volatile __u32 pidns_inode; // 0 in the first namespace

enum bpf_func_id___new { BPF_FUNC_task_pt_regs___new };
#define has_task_pt_regs bpf_core_enum_value_exists(enum bpf_func_id___new, BPF_FUNC_task_pt_regs___new)

// local_id is a task's number as user space knows it, or 0 if the task is outside its PID namespace.
static __always_inline __u32 local_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);
	void *numbers = &pid->numbers[0];

	for (__u32 level = 0; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		struct upid *number = numbers + level * bpf_core_type_size(struct upid);

		if (!pidns_inode || BPF_CORE_READ(number, ns, ns.inum) == pidns_inode)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline __u32 state_of(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return BPF_CORE_READ(task, __state);
	return BPF_CORE_READ((struct task_struct___old *)task, state);
}

// is_on_cpu reads one byte, since the field's size differs between kernels.
static __always_inline int is_on_cpu(struct task_struct *task)
{
	__u8 on_cpu = 0;

	if (bpf_core_field_exists(task->on_cpu))
		bpf_core_read(&on_cpu, sizeof(on_cpu), &task->on_cpu);
	return on_cpu;
}

// cgroup_of gives the ID that a sample of the task would have.
static __always_inline __u64 cgroup_of(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state *state;
	void *states = &set->subsys[0];

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
		return 0;
	states += sizeof(state) * bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
	bpf_probe_read_kernel(&state, sizeof(state), states);
	return BPF_CORE_READ(state, cgroup, kn, id);
}

// registers_by_layout finds a task's user registers before Linux 5.15: at the top of its kernel stack.
static __always_inline void *registers_by_layout(struct task_struct *task)
{
	const int stack_size = 16384;

	return BPF_CORE_READ(task, stack) + stack_size - bpf_core_type_size(struct pt_regs);
}
