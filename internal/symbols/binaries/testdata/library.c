/* Code of many shapes. It needs no headers, so it builds for every target. */
extern int elsewhere(int);
extern int also_elsewhere(int);
volatile int sink;

static inline __attribute__((always_inline)) int innermost(int x)
{
	sink = x * 31; /* line: innermost */
	return sink;
}

static inline __attribute__((always_inline)) int middle(int x)
{
	return innermost(x + 1) ^ x; /* line: middle */
}

static __attribute__((noinline)) int private_loop(int n)
{
	int sum = 0;
	for (int i = 0; i < n; i++) {
		if (__builtin_expect(sink == 12345, 0))
			sum -= elsewhere(middle(sum));
		sum += innermost(i);
	}
	return sum;
}

int outer(int x)
{
	int y = middle(x); /* line: outer */
	return also_elsewhere(private_loop(y)) + 1;
}

/* An unlikely path that GCC moves to with_cold_part.cold. */
extern void give_up(int) __attribute__((cold, noreturn));
int with_cold_part(int x)
{
	if (x == 77) {
		sink = x;
		give_up(sink + x);
	}
	return x + sink;
}

/* --gc-sections drops this one, and leaves its DWARF at address 0. */
__attribute__((visibility("hidden"))) int discarded(int x)
{
	for (int i = 0; i < x; i++)
		sink += middle(i);
	return sink;
}

#define ALIAS(name, of) int name(int) __attribute__((alias(#of)))
int __strong(int x) { return x + 1; }
ALIAS(weak_with_longer_name, __strong) __attribute__((weak));
int __reserved_and_long(int x) { return x + 2; }
ALIAS(plain, __reserved_and_long);
int brief(int x) { return x + 3; }
ALIAS(much_longer, brief);
static int local_with_longer_name(int x) { return x + 4; }
ALIAS(global, local_with_longer_name);

#if defined(__x86_64__) || defined(__aarch64__)
__asm__(".text\n"
	".globl unsized\n.type unsized, %function\nunsized:\nunsized_twin:\n nop\n nop\n"
	"untyped_label:\n nop\n ret\n");
#endif
