// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Keeps the kernel functions that these programs call themselves, such as those of hash maps, from being counted.

const volatile __u32 in_kernel; // the functions that are measured are the kernel's

// The task that is inside one of these programs, for each CPU, a cache line apart. A per-CPU map
// would do, but older kernels look into one by a function that may be measured.
struct guard {
	__u64 task, unused[7];
};

#define GUARDS 1024

struct guard guards[GUARDS];

static __always_inline struct guard *current_guard(void)
{
	return &guards[bpf_get_smp_processor_id() & (GUARDS - 1)];
}

// raise_guard returns the task that had it before: this one, one that it has preempted, or 0.
static __always_inline __u64 raise_guard(void)
{
	struct guard *guard;
	__u64 before;

	if (!in_kernel)
		return 0;
	guard = current_guard();
	before = guard->task;
	guard->task = bpf_get_current_task();
	return before;
}

static __always_inline int lower_guard(__u64 before)
{
	if (in_kernel)
		current_guard()->task = before;
	return 0;
}
