// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Counters of one thread, made from counters of whole CPUs.
//
// Inherited events cannot be read from BPF, and an event for each thread would miss a new thread's
// first calls. So each CPU's counters run freely, and a thread keeps the offset that turns the
// count of the CPU it is on into its own. Only differences of such counts have a meaning.

#define COUNTERS 9 // wall time, then the events

const volatile __u32 counters = 1;
const volatile __u32 can_scale;
const volatile __u32 array_events; // a bit for each counter that another BPF program keeps
const volatile __u32 array_offsets[COUNTERS];
const volatile __u32 clock_events; // a bit for each counter that is the time on a CPU

#define EACH_COUNTER(c) _Pragma("unroll") for (__u32 c = 0; c < COUNTERS; c++) if (c < counters)

#define MAP(name, kind, key_type, value_type, entries) \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_##kind);     \
		__uint(key_size, sizeof(key_type));    \
		__uint(value_size, sizeof(value_type)); \
		__uint(max_entries, entries);          \
	} name SEC(".maps")

// Zeros from which entries are made that would not fit on the stack.
const __u64 zeros[128];

struct reading {
	__u64 value[COUNTERS];
	// The time for which an event was multiplexed out. Slot 0 has the time on a CPU instead.
	__u64 paused[COUNTERS];
};

// A thread or a goroutine.
struct flow {
	__s64 overhead[COUNTERS]; // what the probes that it hit have added
	__u64 partner;		  // a thread's latest goroutine, a goroutine's latest thread
	__u64 moves;		  // how often a goroutine changed thread, or shared its thread
};

struct frame_key {
	__u64 owner;	// a goroutine or a task, or 0: C code may move its coroutines between threads
	__u64 position; // the stack pointer; in Go, whose stacks move, the depth
	__u32 tgid, link;
};

struct thread {
	struct flow flow;
	struct reading offset;
	__u64 switches;
	__u32 is_off_cpu;
	__u32 gaps; // switches that the hook did not see, across which counts are meaningless
	struct frame_key spare; // of its last call, kept because the next is likely to need it
};

MAP(threads, HASH, __u64, struct thread, 1); // by task_struct

#define EVENT_MAP(n)                                      \
	MAP(event##n, PERF_EVENT_ARRAY, __u32, __u32, 0); \
	MAP(array##n, PERCPU_ARRAY, __u32, __u64, 1)
EVENT_MAP(1);
EVENT_MAP(2);
EVENT_MAP(3);
EVENT_MAP(4);
EVENT_MAP(5);
EVENT_MAP(6);
EVENT_MAP(7);
EVENT_MAP(8);

// An event that this CPU lacks, as on a hybrid processor, stands still at 0.
static __always_inline void read_event(void *event, void *array, __u32 c, struct reading *into)
{
	if (c >= counters)
		return;
	if (clock_events & 1 << c) {
		into->value[c] = into->value[0];
		into->paused[c] = 0;
	} else if (array_events & 1 << c) {
		__u32 first = 0;
		void *value = bpf_map_lookup_elem(array, &first);

		into->value[c] = value ? *(__u64 *)(value + array_offsets[c]) : 0;
		into->paused[c] = 0;
	} else if (can_scale) {
		struct bpf_perf_event_value read;

		bpf_perf_event_read_value(event, BPF_F_CURRENT_CPU, &read, sizeof(read));
		into->value[c] = read.counter;
		into->paused[c] = read.enabled - read.running;
	} else {
		__s64 count = bpf_perf_event_read(event, BPF_F_CURRENT_CPU);

		into->value[c] = count & ~(count >> 63);
		into->paused[c] = 0;
	}
}

static __always_inline void read_cpu(struct reading *into)
{
	into->value[0] = into->paused[0] = bpf_ktime_get_ns();
	read_event(&event1, &array1, 1, into);
	read_event(&event2, &array2, 2, into);
	read_event(&event3, &array3, 3, into);
	read_event(&event4, &array4, 4, into);
	read_event(&event5, &array5, 5, into);
	read_event(&event6, &array6, 6, into);
	read_event(&event7, &array7, 7, into);
	read_event(&event8, &array8, 8, into);
}

// read_flow gives the current thread's counts without the flow's overhead.
static __always_inline void read_flow(struct thread *thread, struct flow *flow, struct reading *into)
{
	// A probe can be preempted, which changes the offset under it.
	for (int tries = 0; tries < 3; tries++) {
		__u64 switches = *(volatile __u64 *)&thread->switches;

		if (*(volatile __u32 *)&thread->is_off_cpu) {
			thread->is_off_cpu = 0;
			thread->gaps++;
		}
		read_cpu(into);
		EACH_COUNTER(c) {
			into->value[c] += thread->offset.value[c] - flow->overhead[c];
			into->paused[c] += thread->offset.paused[c];
		}
		asm volatile("" ::: "memory");
		if (switches == *(volatile __u64 *)&thread->switches)
			break;
	}
}

static __always_inline void *find_or_add(void *map, const void *key)
{
	void *found = bpf_map_lookup_elem(map, key);

	if (found)
		return found;
	bpf_map_update_elem(map, key, zeros, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
}

static __always_inline void shift(struct thread *thread, const struct reading *cpu, __s64 sign)
{
	EACH_COUNTER(c) {
		if (c > 0) // wall time runs on
			thread->offset.value[c] += sign * cpu->value[c];
		thread->offset.paused[c] += sign * cpu->paused[c];
	}
	thread->gaps += thread->is_off_cpu == (sign > 0);
	thread->is_off_cpu = sign > 0;
	thread->switches++;
}

SEC("raw_tp/sched_switch")
int hotbee_switch(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 before = raise_guard(), prev = ctx->args[1], next = ctx->args[2];
	struct thread *leaving = bpf_map_lookup_elem(&threads, &prev);
	struct thread *coming = bpf_map_lookup_elem(&threads, &next);
	struct reading cpu;

	// Keeps clang from testing the two pointers with one OR, which the verifier forbids.
	__u64 known = !!leaving;
	asm volatile("" : "+r"(known));
	if (!known && !coming)
		return lower_guard(before);
	read_cpu(&cpu);
	if (leaving)
		shift(leaving, &cpu, 1);
	if (coming)
		shift(coming, &cpu, -1);
	return lower_guard(before);
}
