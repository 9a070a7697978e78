#include "arena.h"

int first IN_ARENA = 1;
int seed IN_ARENA = 30;

extern void *bpf_arena_alloc_pages(void *map, void *at, __u32 pages, int node, __u64 flags) __ksym;
extern void no_such_function(void) __ksym __weak;
extern _Bool LINUX_HAS_SYSCALL_WRAPPER __kconfig;

struct xdp_md___moved {
	__u32 data_end;
} __attribute__((preserve_access_index));

static __noinline int read_seed(void)
{
	return *usable(&seed);
}

SEC("syscall") int entry(void *ctx)
{
	void *page = bpf_arena_alloc_pages(&arena, 0, 1, -1, 0);
	if (!page)
		return 0;
	if (no_such_function)
		no_such_function();
	*usable(page) = 7;
	int four = __builtin_preserve_field_info(((struct xdp_md___moved *)0)->data_end, 0);
	return *usable(page) + read_seed() + four + LINUX_HAS_SYSCALL_WRAPPER;
}
