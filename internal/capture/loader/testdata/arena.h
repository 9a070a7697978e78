#include "common.h"

struct {
	__uint(type, 33); // BPF_MAP_TYPE_ARENA
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 4);
} arena SEC(".maps");

// These two spell out what clang 19 makes of address_space(1), so that an older one can build them.
#define IN_ARENA SEC(".addr_space.1")

static __always_inline volatile int *usable(volatile void *address)
{
	volatile int *cast;
	asm volatile("r1 = %1\n.byte 0xbf, 0x11, 1, 0, 1, 0, 0, 0\n%0 = r1" : "=r"(cast) : "r"(address) : "r1");
	return cast;
}
