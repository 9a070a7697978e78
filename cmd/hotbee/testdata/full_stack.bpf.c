// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A program that leaves an instrumented copy no room: it fills the stack of 512 bytes, and has a block that needs every register.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

SEC("xdp")
__attribute__((naked)) int full_stack(void)
{
	asm volatile("r0 = *(u32 *)(r1 + 12); *(u64 *)(r10 - 512) = r0;"
		     "r1 = 1; r2 = 2; r3 = 3; r4 = 4; r5 = 5; r6 = 6; r7 = 7; r8 = 8; r9 = 9;"
		     "if r0 == 7 goto +1; r0 += r1;"
		     "r0 += r1; r0 += r2; r0 += r3; r0 += r4; r0 += r5; r0 += r6; r0 += r7; r0 += r8; r0 += r9;"
		     "r0 &= 1; exit");
}
