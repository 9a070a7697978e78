//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Pairs each entry of a function with its return, and tallies what the counters did in between.
//
// A call is known by its stack pointer, so longjmp, exceptions and coroutines need no care: a call
// that never returns just leaves its frame to be overwritten.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "guard.h"
#include "clocks.h"
#include "processes.h"
#include "tally.h"
#include "targets.h"

// Indexes into the registers that a uprobe is given.
#ifdef __TARGET_ARCH_x86
enum { GO_G = 1, GO_ARG0 = 10, IP = 16, SP = 19 };
#define PUSHED_BY_CALL 8
#define IS_BREAKPOINT(code) ((code & 0xff) == 0xcc)
#else
enum { GO_ARG0 = 0, GO_G = 28, LR = 30, SP = 31, IP = 32 };
#define PUSHED_BY_CALL 0
#define IS_BREAKPOINT(code) (code == 0xd42000a0)
#endif

#define COSTS 32 // kinds of probe, each with its own overhead
#define CHAIN 4	 // calls that share a frame, having entered one another by tail jumps
// The lower half of a probe's cookie. The upper has the process that it was placed for, or 0.
#define SITE_INDEX(cookie) ((cookie) & 0xffff)
#define GENERATION(cookie) ((cookie) >> 16 & 0x7fff)
#define RETURN_PROBE (1U << 31)
#define UNKNOWN (~0ULL)

// What a probed instruction is. Role in sites.go has the same bits.
enum {
	ENTRY = 1 << 0,
	RETURN = 1 << 1,
	LANDING = 1 << 2,
	RESTART = 1 << 3,
	RESUME = 1 << 4,
	IN_GO = 1 << 5,
	JUMPS = 1 << 6,
	ESCAPES = 1 << 7,
	SEALED = 1 << 8,
	VOUCHED = 1 << 9,
};

struct site {
	__u32 func, roles;
	__u32 cost_inside, cost_after, cost_returned;
};

struct frame {
	struct reading start;
	__u64 added[COUNTERS];
	__u64 task, moves, gaps;
	__u64 unwatched, overhead;
	// The rest is kept by the first frame of a chain.
	__u64 return_to; // 0 for a sealed function
	__u32 funcs[CHAIN];
	__u32 links; // 0 in a spare frame
	__u32 jumps, restarting, unused;
};

struct flow_key {
	__u64 id;
	__u32 tgid, func;
};

struct counts {
	__s64 value[COUNTERS];
};

// One firing of a probe.
struct hit {
	struct frame_key frame;
	__u64 task, return_to;
	__u32 pid, tid, func, roles;
};

const volatile __u32 can_recurse;

struct counts costs[COSTS];
struct counts own_return; // what the return instruction adds, since its probe fires before it

MAP(sites, ARRAY, __u32, struct site, 1);
MAP(frames, HASH, struct frame_key, struct frame, 1);
MAP(goroutines, LRU_HASH, struct flow_key, struct flow, 1);
MAP(added, LRU_HASH, struct flow_key, struct counts, 1); // to a function's total, by one flow
MAP(asked, LRU_HASH, struct request, __u32, 1);

// identify reports whether the IDs are those that user space knows.
static __always_inline int identify(struct hit *hit)
{
	struct bpf_pidns_info ids;
	int is_local = current_ids(&ids);

	hit->task = bpf_get_current_task();
	hit->pid = hit->frame.tgid = ids.tgid;
	hit->tid = ids.pid;
	return is_local;
}

static __always_inline struct flow *flow_of(struct hit *hit, struct thread *thread)
{
	struct flow_key key = {hit->frame.owner, hit->frame.tgid};

	return hit->roles & IN_GO ? find_or_add(&goroutines, &key) : &thread->flow;
}

static __always_inline struct counts *added_by(struct hit *hit, __u32 func)
{
	struct flow_key key = {hit->roles & IN_GO ? hit->frame.owner : hit->task, hit->frame.tgid, func};

	return can_recurse && (hit->roles & (SEALED | VOUCHED)) != SEALED ? find_or_add(&added, &key) : NULL;
}

static __always_inline void add_overhead(struct flow *flow, __u64 cost)
{
	asm volatile("" : "+r"(cost)); // so that the register that is checked is the one that is used
	if (cost < COSTS)
		EACH_COUNTER(c)
			flow->overhead[c] += costs[cost].value[c];
}

// charge takes a probe's own cost out of the calls that are under way.
__noinline int charge(struct hit *hit, __u32 cost)
{
	struct thread *thread;
	struct flow *flow;
	__u64 task;

	if (!hit || !cost)
		return 0;
	task = hit->task;
	thread = bpf_map_lookup_elem(&threads, &task);
	flow = thread ? flow_of(hit, thread) : NULL;
	if (flow)
		add_overhead(flow, cost);
	return 0;
}

// is_watched reports whether a probe waits where a call will return, and asks for one.
static __always_inline int is_watched(struct hit *hit)
{
	struct request request = {hit->return_to, hit->pid, NEEDS_LANDING, !!(hit->roles & IN_GO)};
	__u32 code = 0;

	if (!bpf_map_lookup_elem(&asked, &request) && !bpf_ringbuf_output(&requests, &request, sizeof(request), 0))
		bpf_map_update_elem(&asked, &request, zeros, BPF_ANY);
	bpf_probe_read_user(&code, sizeof(code), (void *)hit->return_to);
	return IS_BREAKPOINT(code);
}

static __always_inline void read_return_address(struct hit *hit, __u64 sp)
{
	bpf_probe_read_user(&hit->return_to, sizeof(hit->return_to), (void *)sp);
}

// next_link gives a new call's place in the chain at its stack pointer, or -1 if it is no new call.
static __always_inline int next_link(struct hit *hit, struct frame *first)
{
	__u32 restarting = first->restarting;

	first->restarting = 0;
	if (hit->roles & SEALED && first->links)
		read_return_address(hit, hit->frame.position);
#pragma unroll
	for (__u32 i = 0; i < CHAIN; i++)
		if (i < first->links && first->funcs[i] == hit->func)
			return restarting ? -1 : 0;
	// A return probe has replaced the return address that a tail jump would be known by.
	if (first->jumps & VOUCHED)
		return first->links;
	return first->jumps && first->return_to == hit->return_to ? first->links : 0;
}

__noinline int enter(struct hit *hit, __u32 cost)
{
	struct frame *first, *frame = NULL;
	struct flow *flow = NULL;
	struct frame_key key;
	struct totals *totals;
	struct thread *thread;
	struct counts *before;
	__u64 task;
	__s64 link = 0;

	if (!hit)
		return 0;
	key = hit->frame;
	task = hit->task;
	first = bpf_map_lookup_elem(&frames, &key);
	if (first)
		link = next_link(hit, first);
	if (link < 0)
		return charge(hit, cost);
	totals = totals_of(hit->func, hit->tid);
	if (!totals) {
		INCREMENT(lost_calls, 1);
		return 0;
	}
	INCREMENT(totals->calls, 1);
	thread = find_or_add(&threads, &task);
	if (thread)
		flow = flow_of(hit, thread);
	key.link = link;
	if (flow && (__u64)link < CHAIN)
		frame = first && link == 0 ? first : find_or_add(&frames, &key);
	asm volatile("" : "+r"(link));
	if (!thread || !flow || !frame || (__u64)link >= CHAIN) {
		INCREMENT(totals->too_deep, 1);
		return charge(hit, cost);
	}
	if (!first)
		first = frame;
	first->funcs[link] = hit->func;
	first->links = link + 1;
	first->jumps = hit->roles & JUMPS ? (hit->roles | (link ? first->jumps : 0)) & (JUMPS | VOUCHED) : 0;
	if (link == 0)
		first->return_to = hit->roles & VOUCHED ? 0 : hit->return_to;
	frame->unwatched = hit->roles & ESCAPES && !is_watched(hit);
	if (frame->unwatched)
		INCREMENT(totals->unwatched, 1);
	if (hit->roles & IN_GO) {
		thread->flow.partner = hit->frame.owner;
		flow->partner = task;
	}
	frame->task = task;
	frame->moves = flow->moves;
	frame->overhead = flow->overhead[0];
	before = added_by(hit, hit->func);
	EACH_COUNTER(c)
		frame->added[c] = before ? before->value[c] : 0;
	// As little as possible happens between the two readings, since it varies with the caches.
	read_flow(thread, flow, &frame->start);
	add_overhead(flow, cost);
	frame->gaps = thread->gaps;
	return 0;
}

// estimate scales up a count that ran for only part of a call, as perf does.
static __always_inline __u64 estimate(__u64 count, __u64 on_cpu, __u64 paused)
{
	const int bits = 10;

	// Under a tenth of the time would be a guess.
	if (paused >= on_cpu - on_cpu / 10)
		return UNKNOWN;
	return count * ((on_cpu << bits) / (on_cpu - paused)) >> bits;
}

// The place of one count: its sums, and what the flow had added to them when the call began.
struct entry {
	struct bucket_key key;
	__u64 on_cpu, paused;
	__s64 added_before;
};

// tally adds one count of a finished call, and replaces it by what was added.
__noinline int tally(struct sums *sums, struct entry *entry, __s64 *count, __s64 *added)
{
	__s64 value, fresh;

	if (!sums)
		return 0;
	if (!entry)
		return 0;
	if (!count)
		return 0;
	value = *count < 0 ? 0 : *count;
	if (entry->paused)
		value = estimate(value, entry->on_cpu, entry->paused);
	*count = fresh = value;
	if (value == UNKNOWN)
		return 0;
	if (entry->paused)
		INCREMENT(sums->scaled, 1);
	if (added) {
		if (*added > entry->added_before)
			fresh -= *added - entry->added_before;
		if (fresh < 0)
			fresh = 0;
		*added += fresh;
	}
	return add_value(sums, &entry->key, value, fresh);
}

static __always_inline void drop_spare(struct thread *thread)
{
	struct frame *spare = bpf_map_lookup_elem(&frames, &thread->spare);

	if (spare && !spare->links)
		bpf_map_delete_elem(&frames, &thread->spare);
}

static __always_inline void release(struct hit *hit, struct thread *thread, struct frame *frame)
{
	struct frame_key key = hit->frame;

	// A goroutine could be back in the frame, on another thread, just as this one drops it.
	if (!thread || key.link || hit->roles & IN_GO) {
		bpf_map_delete_elem(&frames, &key);
		return;
	}
	frame->links = 0;
	if (thread->spare.position != key.position) {
		drop_spare(thread);
		thread->spare = key;
	}
}

// finish ends the call whose frame the hit names.
__noinline int finish(struct hit *hit, struct frame *frame, __u32 func)
{
	struct entry entry = {};
	struct reading call;
	struct totals *totals;
	struct thread *thread;
	struct counts *added;
	struct flow *flow;
	__u64 task, moved;

	if (!hit)
		return 0;
	if (!frame)
		return 0;
	task = hit->task;
	thread = find_or_add(&threads, &task);
	flow = thread ? flow_of(hit, thread) : NULL;
	if (!flow)
		goto forget;
	if (hit->roles & ENTRY && func == hit->func)
		call = frame->start; // one instruction is both its entry and its return
	else
		read_flow(thread, flow, &call);
	totals = totals_of(func, hit->tid);
	if (!totals)
		goto forget;
	INCREMENT(totals->finished, 1);
	INCREMENT(totals->overhead, flow->overhead[0] - frame->overhead);
	if (frame->unwatched)
		INCREMENT(totals->unwatched, -1);
	moved = counters > 1 && (frame->task != task || frame->moves != flow->moves);
	if (moved)
		INCREMENT(totals->moved, 1);
	else if ((moved = counters > 1 && frame->gaps != thread->gaps))
		INCREMENT(totals->gapped, 1);
	added = added_by(hit, func);
	entry.key.func = func;
	entry.key.tid = per_thread ? hit->tid : 0;
	entry.on_cpu = call.paused[0] - frame->start.paused[0];
	EACH_COUNTER(c) {
		if (c > 0 && moved) {
			call.value[c] = UNKNOWN;
			continue;
		}
		call.value[c] -= frame->start.value[c];
		if (hit->roles & RETURN)
			call.value[c] += own_return.value[c];
		entry.key.counter = c;
		entry.paused = c > 0 ? call.paused[c] - frame->start.paused[c] : 0;
		entry.added_before = frame->added[c];
		tally(&totals->sums[c], &entry, (__s64 *)&call.value[c], added ? &added->value[c] : NULL);
	}
	if (call.value[0] > totals->slow_floor)
		keep_slow(totals, &call, hit->tid);
forget:
	release(hit, thread, frame);
	return 0;
}

// leave ends every call that returns from the hit's stack pointer.
__noinline int leave(struct hit *hit)
{
	struct frame_key key;
	struct frame *first;

	if (!hit)
		return 0;
	key = hit->frame;
	first = bpf_map_lookup_elem(&frames, &key);
	if (!first)
		return 0;
	// The frame may be left over from a call that never returned. Within the function
	// itself it cannot be, and there another tracer may have replaced the return address.
	if (first->return_to && first->return_to != hit->return_to && (first->funcs[0] != hit->func || !(hit->roles & RETURN)))
		return 0;
#pragma unroll
	for (int link = CHAIN - 1; link >= 0; link--) {
		if (link < first->links) {
			hit->frame.link = key.link = link;
			finish(hit, link ? bpf_map_lookup_elem(&frames, &key) : first, first->funcs[link]);
		}
	}
	hit->frame.link = 0;
	return 0;
}

// resume notes that Go's scheduler is about to run a goroutine on this thread.
static __always_inline void resume(struct hit *hit, __u64 goroutine)
{
	struct flow_key key = {goroutine, hit->frame.tgid};
	struct thread *thread = bpf_map_lookup_elem(&threads, &hit->task);
	struct flow *flow = bpf_map_lookup_elem(&goroutines, &key);
	__u64 previous = 0;

	if (thread) {
		previous = thread->flow.partner;
		thread->flow.partner = goroutine;
	}
	if (flow) {
		flow->moves += flow->partner != hit->task || previous != goroutine;
		flow->partner = hit->task;
	}
}

static __always_inline void place(struct hit *hit, __u64 sp, __u64 goroutine)
{
	__u64 stack_top = 0;

	hit->frame.position = sp;
	if (hit->roles & IN_GO) {
		bpf_probe_read_user(&stack_top, sizeof(stack_top), (void *)goroutine + 8); // g.stack.hi
		hit->frame.owner = goroutine;
		hit->frame.position = stack_top - sp;
	}
}

// is_replaced reports whether a probe only waits for its removal. A call that is under way may still return by it.
static __always_inline int is_replaced(__u64 cookie)
{
	__u32 pid = cookie >> 32;
	struct process *process = bpf_map_lookup_elem(&processes, &pid);

	return !process || (process->generation != GENERATION(cookie) && !(cookie & RETURN_PROBE));
}

SEC("uprobe")
int hotbee_probe(__u64 *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs), ip = regs[IP], sp = regs[SP];
	__u32 index = SITE_INDEX(cookie), pid = cookie >> 32, roles;
	struct site *site = bpf_map_lookup_elem(&sites, &index);
	struct hit hit = {};

	// A child of vfork shares its parent's probes.
	if (!enabled || !site || (identify(&hit) && pid && pid != hit.pid) || is_replaced(cookie))
		return 0;
	roles = site->roles;
	hit.func = site->func;
	if (roles & RESUME) {
		resume(&hit, regs[GO_ARG0]);
		return 0;
	}
	if (roles & LANDING || cookie & RETURN_PROBE) {
		hit.roles = cookie & RETURN_PROBE ? roles & (SEALED | VOUCHED) : roles & IN_GO;
		hit.return_to = ip;
		place(&hit, sp - PUSHED_BY_CALL, regs[GO_G]);
		leave(&hit);
		if (cookie & RETURN_PROBE) {
			charge(&hit, site->cost_returned);
			return 0;
		}
	}
#ifdef __TARGET_ARCH_x86
	hit.return_to = 0;
	if (roles & (ENTRY | RETURN) && !(roles & SEALED))
		read_return_address(&hit, sp);
#else
	hit.return_to = regs[LR];
#endif
	hit.roles = roles;
	place(&hit, sp, regs[GO_G]);
	if (roles & ENTRY)
		enter(&hit, site->cost_inside);
	if (roles & RESTART) {
		struct frame *first = bpf_map_lookup_elem(&frames, &hit.frame);

		if (first)
			first->restarting = 1;
	}
	if (roles & RETURN)
		leave(&hit);
	charge(&hit, site->cost_after);
	return 0;
}

// pass takes the entry or the exit of a function that the kernel hooks on both sides.
static __always_inline void pass(__u32 index, __u64 position, int is_exit)
{
	struct site *site = bpf_map_lookup_elem(&sites, &index);
	struct hit hit = {};

	if (!site || !(site->roles & ENTRY) || (in_kernel && !is_target()))
		return;
	identify(&hit);
	hit.frame.owner = hit.task;
	hit.frame.position = position;
	hit.func = site->func;
	if (is_exit) {
		leave(&hit);
		charge(&hit, site->cost_after);
	} else {
		enter(&hit, site->cost_inside);
	}
}

// A trampoline gives fentry and fexit the same context, which lies on the stack.
static __always_inline int pass_trampoline(void *ctx, int is_exit)
{
	__u64 before;

	if (!enabled)
		return 0;
	before = raise_guard();
	if (!in_kernel || before != bpf_get_current_task())
		pass(bpf_get_attach_cookie(ctx), (__u64)ctx, is_exit);
	return lower_guard(before);
}

SEC("fentry")
int hotbee_fentry(void *ctx)
{
	return pass_trampoline(ctx, 0);
}

SEC("fexit")
int hotbee_fexit(void *ctx)
{
	return pass_trampoline(ctx, 1);
}

SEC("kprobe")
int hotbee_kprobe(__u64 *regs)
{
	__u64 before, cookie, position = regs[SP];

	if (!enabled)
		return 0;
	before = raise_guard();
	if (before == bpf_get_current_task())
		return 0;
	cookie = bpf_get_attach_cookie(regs);
	if (cookie & RETURN_PROBE)
		position -= PUSHED_BY_CALL;
	// A function that jumps to another shares its stack pointer with it.
	position ^= SITE_INDEX(cookie) << 48;
	pass(SITE_INDEX(cookie), position, !!(cookie & RETURN_PROBE));
	return lower_guard(before);
}

SEC("raw_tp/sched_process_free")
int hotbee_free(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 before = raise_guard(), task = ctx->args[0];
	struct thread *thread = bpf_map_lookup_elem(&threads, &task);

	if (thread) {
		drop_spare(thread);
		bpf_map_delete_elem(&threads, &task);
	}
	if (follows_forks)
		bpf_map_delete_elem(&offspring, &task);
	return lower_guard(before);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
