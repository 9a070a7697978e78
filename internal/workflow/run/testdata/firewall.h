static __always_inline __u64 churn(__u64 x, int times)
{
	__u64 m = x | 0x100000001;

	// A comment, which only the source file has.
#pragma nounroll
	for (int i = 0; i < times; i++)
		x = (x * 0x9e3779b97f4a7c15 + 1) % m; /* hot */
	return x;
}

static __always_inline __u64 inspect(__u64 x)
{
	return churn(x, 100); /* middle */
}
