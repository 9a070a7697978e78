// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What is kept of finished calls. tally_linux.go mirrors these structs.

#define SLOWEST 5
#define EXACT_BITS 10 // values below 1024 have a bucket each
#define STEP_BITS 5   // above, each power of two has 32

const volatile __u32 per_thread;

struct totals_key {
	__u32 func;
	__u32 place; // a thread, or else a CPU
};

struct sums {
	__u64 measured, scaled;
	__u64 total; // without what recursive calls have added already
	__u64 sum;
	__u64 inverted_min, max;
};

struct slow_call {
	__u64 ended;
	__u64 tid;
	__s64 value[COUNTERS]; // -1 where it is unknown
};

struct totals {
	__u64 calls, finished, too_deep, moved, gapped;
	__u64 unwatched; // calls under way that may return where there is no probe
	__u64 overhead;	 // the wall time that was taken off the finished calls
	char comm[16];
	struct sums sums[COUNTERS];
	__u64 slow_floor;
	struct slow_call slowest[SLOWEST];
};

struct bucket_key {
	__u32 func, tid;
	__u32 counter, bucket;
};


_Static_assert(sizeof(struct totals) <= sizeof(zeros), "new entries are copied from zeros");

MAP(totals, HASH, struct totals_key, struct totals, 1);
MAP(buckets, HASH, struct bucket_key, __u64, 1);

__u64 lost_calls; // for want of room in totals

#define INCREMENT(field, by) __sync_fetch_and_add(&(field), (by))

static __always_inline struct totals *totals_of(__u32 func, __u32 tid)
{
	struct totals_key key = {func, per_thread ? tid : bpf_get_smp_processor_id()};
	struct totals *found = bpf_map_lookup_elem(&totals, &key);

	if (found)
		return found;
	bpf_map_update_elem(&totals, &key, zeros, BPF_NOEXIST);
	found = bpf_map_lookup_elem(&totals, &key);
	if (found)
		bpf_get_current_comm(found->comm, sizeof(found->comm));
	return found;
}

// The functions that are not static are verified once each, however often they are called.

__noinline int bucket_of(__u64 value)
{
	__u32 power = 0;

	if (value < 1 << EXACT_BITS)
		return value;
#pragma unroll
	for (__u32 step = 32; step > 0; step /= 2)
		if (value >> (power + step))
			power += step;
	return (1 << EXACT_BITS) + ((power - EXACT_BITS) << STEP_BITS) + (value >> (power - STEP_BITS) & ((1 << STEP_BITS) - 1));
}

__noinline int add_value(struct sums *sums, struct bucket_key *key, __u64 value, __u64 fresh)
{
	__u64 *calls;

	if (!sums)
		return 0;
	INCREMENT(sums->measured, 1);
	INCREMENT(sums->sum, value);
	INCREMENT(sums->total, fresh);
	if (~value > sums->inverted_min)
		sums->inverted_min = ~value;
	if (value > sums->max)
		sums->max = value;
	if (!key)
		return 0;
	key->bucket = bucket_of(value);
	struct bucket_key copy = *key;
	calls = find_or_add(&buckets, &copy);
	if (calls)
		INCREMENT(*calls, 1);
	return 0;
}

// keep_slow replaces the quickest of the slowest calls.
__noinline int keep_slow(struct totals *totals, struct reading *call, __u32 tid)
{
	__u64 floor = ~0ULL;
	__u32 placed = 0;

	if (!totals)
		return 0;
	if (!call)
		return 0;
#pragma unroll
	for (int i = 0; i < SLOWEST; i++) {
		struct slow_call *slot = &totals->slowest[i];

		if (!placed && slot->value[0] <= totals->slow_floor) {
			placed = 1;
			slot->ended = bpf_ktime_get_ns();
			slot->tid = tid;
			EACH_COUNTER(c)
				slot->value[c] = call->value[c];
		}
		if (slot->value[0] < floor)
			floor = slot->value[0];
	}
	totals->slow_floor = floor;
	return 0;
}
