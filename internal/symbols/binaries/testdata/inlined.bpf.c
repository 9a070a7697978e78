/* Two programs whose sections both start at offset 0. */
static inline __attribute__((always_inline)) int load(volatile int *word)
{
	return *word + 1; /* line: load */
}

__attribute__((section("xdp"))) int first(int *ctx)
{
	return load(ctx); /* line: first */
}

__attribute__((section("tc"))) int second(int *ctx)
{
	return load(ctx + 1); /* line: second */
}
