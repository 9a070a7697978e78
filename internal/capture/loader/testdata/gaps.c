#include "common.h"

// The kernel has len at offset 0, so a record that slips off its instruction reads another field.
struct __sk_buff___moved {
	__u32 before[2];
	__u32 len;
} __attribute__((preserve_access_index));

__noinline int first_unused(void)
{
	return 5;
}

__noinline __attribute__((aligned(ALIGN))) int second_unused(void)
{
	return 7;
}

static __noinline __attribute__((aligned(ALIGN))) int length(struct __sk_buff___moved *skb)
{
	return skb->len;
}

SEC("tc") int entry(struct __sk_buff *skb)
{
	return length((void *)skb) - 64 + 42;
}
