//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Times each stay of a thread off the CPU. wait_linux.go mirrors the structs.
//
// A thread is followed if it has an entry in threads. When it leaves the CPU its stack goes there, since no hook runs
// in its own context when it comes back. A long wait is then sent as it is. Of short waits with one stack, only the
// first in each epoch is sent, and the others are added to a sum under the key that the first one carried.
// While the ring is crowded, more is summed, so that a recorder that falls behind loses detail and no time.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include "tasks.h"

#define MAX_FRAMES 127
#define USUAL_FRAMES 32
#define REGISTERS 34	  // words of struct pt_regs, enough for x86-64 and arm64
#define MAX_COPY 65528	  // bytes of the user's stack
#define SCANNED_WORDS 256 // of a copy, for return addresses
#define PAGE 4096

// opaque keeps the compiler from checking the bounds of one copy of a value, and using another.
#define opaque(value) asm volatile("" : "+r"(value))

enum { RUNNABLE, SLEEPING, UNINTERRUPTIBLE };

struct sum {
	__u64 asleep, runnable;
};

struct wait {
	__u64 since; // 0 until the thread is first seen to wait
	__u64 woken; // 0 while it sleeps
	__u64 until; // 0 while it waits
	__u64 sent;
	__u64 cpu_time; // the thread's, when it left
	__u64 hash, copy_hash;
	__u64 key; // of the sum that this wait opens, or 0
	struct sum carried;
	__u64 cgroup;
	__u32 pid, tid;
	__u16 cpu;
	__u8 state;
	__u8 found; // by the iterator, which cannot read the user's stack
	__u16 kernel_bytes, user_bytes;
	// The kernel's frames, then the user's frames, or else registers and a copy of the stack.
	// The loader cuts this to what copy_bytes needs.
	char stack[8 * (MAX_FRAMES + REGISTERS) + MAX_COPY];
};

const volatile __u32 all_tasks, inherit, command_pid, wants_cgroups;
const volatile __u32 copy_bytes; // 0 for frame pointers
const volatile __u32 ip_index, sp_index;
const volatile __u64 long_wait, crowded_long_wait;
const volatile __u64 wake_at, crowded_at; // bytes in the ring

__u32 enabled, epoch;

struct {
	__u64 waits, threads;
} lost;

#define MAP(name, kind, key_bytes, value_bytes, entries)                                                               \
	struct {                                                                                                       \
		__uint(type, BPF_MAP_TYPE_##kind);                                                                     \
		__uint(key_size, key_bytes);                                                                           \
		__uint(value_size, value_bytes);                                                                       \
		__uint(max_entries, entries);                                                                          \
	} name SEC(".maps")

enum { BLANK, SCRATCH };

MAP(threads, HASH, 8, 8, 1); // struct wait by task
MAP(spare, ARRAY, 4, 8, 2);  // struct wait
MAP(targets, HASH, 4, 1, 1); // by local ID
MAP(even_sums, HASH, 8, sizeof(struct sum), 16384);
MAP(odd_sums, HASH, 8, sizeof(struct sum), 16384);
MAP(waits, RINGBUF, 0, 0, 4096);

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	return (hash + word) * 0x9e3779b97f4a7c15;
}

// mix_frames reads the lengths anew, so that the verifier does not follow each length through what comes after.
static __always_inline __u64 mix_frames(__u64 hash, struct wait *wait)
{
	volatile struct wait *stored = wait;
	__u64 bytes = stored->kernel_bytes + (copy_bytes ? 0 : stored->user_bytes);

	for (__u64 at = 0; at < 2 * 8 * MAX_FRAMES && at < bytes; at += 8)
		hash = mix(hash, *(__u64 *)(wait->stack + at));
	return hash;
}

// hash_copy tells stacks apart without unwinding them: by the words near the top that point into the executable.
static __always_inline __u64 hash_copy(struct task_struct *task, __u64 *registers, __u64 bytes)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u64 start = BPF_CORE_READ(mm, start_code);
	__u64 end = BPF_CORE_READ(mm, end_code);
	__u64 hash = 0;

	for (__u64 i = 0; i < SCANNED_WORDS && 8 * i < copy_bytes && 8 * i < bytes; i++) {
		__u64 word = registers[REGISTERS + i];
		// A branch here would give the verifier a path for each word.
		__s64 inside = ~(word - start) & (word - end);

		opaque(inside);
		hash = mix(hash, word & inside >> 63);
	}
	return hash;
}

// copy_registers reads no further than their struct, since the kernel's stack ends with it.
static __always_inline void copy_registers(void *into, void *registers)
{
	__u32 bytes = bpf_core_type_size(struct pt_regs);

	bpf_probe_read_kernel(into, bytes < 8 * REGISTERS ? bytes : 8 * REGISTERS, registers);
}

// copy_stack gives up a page at a time, since the stack may end before copy_bytes.
static __always_inline __u64 copy_stack(void *into, __u64 sp)
{
	__u64 bytes = copy_bytes;

	for (int i = 0; i <= MAX_COPY / PAGE + 1; i++) {
		opaque(bytes);
		if (bytes > copy_bytes)
			break;
		if (!bpf_probe_read_user(into, bytes, (void *)sp))
			return bytes;
		bytes = (sp + bytes - 1) / PAGE * PAGE - sp;
	}
	return 0;
}

static __always_inline __u64 frame_bytes(long result)
{
	__u64 bytes = result;

	opaque(bytes);
	return bytes > 8 * MAX_FRAMES ? 0 : bytes;
}

// take_frames tries a short buffer first, since the helper clears all that it does not fill.
static __always_inline __u64 take_frames(void *ctx, void *into, __u64 flags)
{
	long bytes = bpf_get_stack(ctx, into, 8 * USUAL_FRAMES, flags);

	if (bytes == 8 * USUAL_FRAMES)
		bytes = bpf_get_stack(ctx, into, 8 * MAX_FRAMES, flags);
	return frame_bytes(bytes);
}

static __always_inline void take_stack(void *ctx, struct task_struct *task, struct wait *wait)
{
	__u64 bytes = take_frames(ctx, wait->stack, 0);
	__u64 *user = (void *)wait->stack + bytes;
	__u64 hash = mix(mix(wait->tid, 0), wait->state + (wait->cgroup << 2));

	wait->kernel_bytes = bytes;
	if (copy_bytes) {
		void *registers = has_task_pt_regs ? (void *)bpf_task_pt_regs(bpf_get_current_task_btf()) :
						     registers_by_layout(task);

		copy_registers(user, registers);
		wait->user_bytes = copy_stack(user + REGISTERS, user[sp_index]);
		wait->copy_hash = hash_copy(task, user, *(volatile __u16 *)&wait->user_bytes);
		hash = mix(mix(hash, user[ip_index]), user[sp_index]);
	} else {
		wait->user_bytes = take_frames(ctx, user, BPF_F_USER_STACK);
	}
	wait->hash = mix_frames(hash, wait);
}

static __always_inline void begin(struct wait *wait, struct task_struct *task, __u32 state, __u64 now)
{
	wait->state = SLEEPING;
	if (!state)
		wait->state = RUNNABLE;
	else if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		wait->state = UNINTERRUPTIBLE;
	if (wants_cgroups)
		wait->cgroup = cgroup_of(task);
	wait->cpu = bpf_get_smp_processor_id();
	wait->cpu_time = BPF_CORE_READ(task, se.sum_exec_runtime);
	wait->found = 0;
	wait->woken = state ? 0 : now;
	wait->since = now;
	wait->until = 0;
}

static __always_inline int send(struct wait *wait)
{
	__u64 header = __builtin_offsetof(struct wait, stack);
	__u64 most = copy_bytes ? 8 * REGISTERS + copy_bytes : 8 * MAX_FRAMES;
	__u64 bytes = wait->kernel_bytes + wait->user_bytes + (copy_bytes || wait->found ? 8 * REGISTERS : 0);
	int is_filling = bpf_ringbuf_query(&waits, BPF_RB_AVAIL_DATA) > wake_at;

	opaque(bytes);
	if (bytes <= 8 * MAX_FRAMES + most &&
	    !bpf_ringbuf_output(&waits, wait, header + bytes, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		return 1;
	__sync_fetch_and_add(&lost.waits, 1);
	return 0;
}

static __always_inline void end_short(struct wait *wait, __u32 in_epoch, int is_crowded)
{
	void *sums = in_epoch & 1 ? (void *)&odd_sums : (void *)&even_sums;
	__u64 hash = is_crowded ? wait->hash : wait->hash + wait->copy_hash;
	__u64 key = (mix(hash, in_epoch) & ~3ULL) | 2 | (in_epoch & 1);
	struct sum *sum = bpf_map_lookup_elem(sums, &key);
	struct sum none = {};

	if (!sum) {
		if (!bpf_map_update_elem(sums, &key, &none, BPF_NOEXIST))
			wait->key = key;
		if (!send(wait))
			bpf_map_delete_elem(sums, &key);
		return;
	}
	// Copies with one hash may still be of different stacks. Each gets the sum as often as its length deserves.
	if (copy_bytes && !is_crowded && sum->asleep + sum->runnable + wait->until - wait->since >= long_wait) {
		wait->carried = *sum;
		if (send(wait))
			*sum = none;
		return;
	}
	sum->asleep += wait->woken - wait->since;
	sum->runnable += wait->until - wait->woken;
}

static __always_inline int is_open(struct wait *wait)
{
	return wait && wait->since && !wait->until;
}

// end takes the time for which the thread has run since, and returns the present moment.
static __always_inline __u64 end(struct wait *wait, __u64 ran)
{
	// The epoch is read first, so that no wait in it is older than its start.
	__u32 in_epoch = *(volatile __u32 *)&epoch;
	__u64 now = bpf_ktime_get_ns();
	int is_crowded = bpf_ringbuf_query(&waits, BPF_RB_AVAIL_DATA) > crowded_at;

	wait->sent = now;
	wait->until = now > wait->since + ran ? now - ran : wait->since;
	if (wait->woken < wait->since || wait->woken > wait->until)
		wait->woken = wait->until;
	wait->key = 0;
	wait->carried = (struct sum){};
	if (wait->found || wait->until - wait->since >= (is_crowded ? crowded_long_wait : long_wait))
		send(wait);
	else
		end_short(wait, in_epoch, is_crowded);
	return now;
}

// end_overdue is for a thread that runs though no hook saw it come back. Some kernels do not report every switch.
static __always_inline void end_overdue(struct wait *wait, struct task_struct *task)
{
	if (is_open(wait) && enabled)
		end(wait, BPF_CORE_READ(task, se.sum_exec_runtime) - wait->cpu_time);
}

SEC("raw_tp/sched_switch")
int hotbee_waits_switch(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *prev = (void *)ctx->args[1], *next = (void *)ctx->args[2];
	struct wait *entering, *leaving;
	__u64 now = 0;

	if (!enabled)
		return 0;
	entering = bpf_map_lookup_elem(&threads, &next);
	if (is_open(entering))
		now = end(entering, 0);
	leaving = bpf_map_lookup_elem(&threads, &prev);
	if (leaving) {
		int is_preempted = ctx->args[0] & 1;

		end_overdue(leaving, prev);
		begin(leaving, prev, is_preempted ? 0 : state_of(prev), now ?: bpf_ktime_get_ns());
		take_stack(ctx, prev, leaving);
	}
	return 0;
}

SEC("raw_tp/sched_wakeup")
int hotbee_waits_woken(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 task = ctx->args[0];
	struct wait *wait = bpf_map_lookup_elem(&threads, &task);

	if (wait && !wait->woken && enabled)
		wait->woken = bpf_ktime_get_ns();
	return 0;
}

static __always_inline struct wait *spare_wait(__u32 which)
{
	return bpf_map_lookup_elem(&spare, &which);
}

static __always_inline int is_users(struct task_struct *task)
{
	return !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING));
}

// follow replaces any entry that the task has.
static __always_inline struct wait *follow(struct task_struct *task, __u32 tid, struct wait *model)
{
	struct wait *wait;

	if (!tid || !model || !is_users(task))
		return NULL;
	if (bpf_map_update_elem(&threads, &task, model, BPF_ANY))
		__sync_fetch_and_add(&lost.threads, 1);
	wait = bpf_map_lookup_elem(&threads, &task);
	if (wait) {
		wait->tid = tid;
		wait->pid = local_id(BPF_CORE_READ(task, group_leader));
	}
	return wait;
}

// A new thread starts by waiting for a CPU, with no stack yet.
SEC("raw_tp/sched_wakeup_new")
int hotbee_waits_born(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = (void *)ctx->args[0];
	__u64 parent = bpf_get_current_task();
	struct wait *wait;

	if (!all_tasks && !(inherit && bpf_map_lookup_elem(&threads, &parent)))
		return 0;
	wait = follow(task, local_id(task), spare_wait(BLANK));
	if (wait && enabled) {
		begin(wait, task, 0, bpf_ktime_get_ns());
		wait->hash = mix(wait->tid, 0);
	}
	return 0;
}

// A command counts from its exec. Any thread that execs takes its process's ID.
SEC("raw_tp/sched_process_exec")
int hotbee_waits_execed(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = (void *)ctx->args[0];
	struct wait *wait = bpf_map_lookup_elem(&threads, &task);
	__u32 tid = local_id(task);

	end_overdue(wait, task);
	if (wait || all_tasks || tid == command_pid)
		follow(task, tid, spare_wait(BLANK));
	return 0;
}

SEC("raw_tp/sched_process_exit")
int hotbee_waits_exited(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = (void *)ctx->args[0];
	struct wait *wait = bpf_map_lookup_elem(&threads, &task);

	end_overdue(wait, task);
	if (wait)
		bpf_map_delete_elem(&threads, &task);
	return 0;
}

static __always_inline int is_target(struct task_struct *task, __u32 tid)
{
	__u32 pid = local_id(BPF_CORE_READ(task, group_leader));

	return all_tasks || bpf_map_lookup_elem(&targets, &tid) || (inherit && bpf_map_lookup_elem(&targets, &pid));
}

// Finds the threads that are there at the start, and where each of them waits.
SEC("iter/task")
int hotbee_waits_present(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct wait *wait, *found = spare_wait(SCRATCH);
	void *registers;
	__u64 key, bytes;
	__u32 tid;

	if (!task || !found)
		return 0;
	// A copy through memory makes it a plain number to the verifier.
	bpf_probe_read_kernel(&key, sizeof(key), &task);
	tid = local_id((void *)key);
	wait = bpf_map_lookup_elem(&threads, &key);
	if (wait ? wait->since : !is_target((void *)key, tid))
		return 0;
	begin(found, (void *)key, state_of((void *)key), bpf_ktime_get_ns());
	found->found = 1;
	bytes = frame_bytes(bpf_get_task_stack(task, found->stack, 8 * MAX_FRAMES, 0));
	found->kernel_bytes = bytes;
	registers = has_task_pt_regs ? (void *)bpf_task_pt_regs(task) : registers_by_layout((void *)key);
	copy_registers(found->stack + bytes, registers);
	found->tid = tid;
	found->pid = local_id(BPF_CORE_READ((struct task_struct *)key, group_leader));
	wait = follow((void *)key, tid, found);
	// These are asked only now that the hooks would see any change.
	if (wait && wait->found && is_on_cpu((void *)key))
		wait->until = wait->since;
	if (wait && !is_users((void *)key))
		bpf_map_delete_elem(&threads, &key);
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
