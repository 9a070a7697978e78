/* Spins at the end of known chains of calls: through libc, a signal handler, the vDSO, and frames of odd shapes. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __aarch64__
#define NOINLINE __attribute__((noipa, target("branch-protection=pac-ret")))
#else
#define NOINLINE __attribute__((noipa))
#endif
static volatile long sink;

NOINLINE static void spin(void)
{
	for (int i = 0; i < 100000; i++)
		sink += i;
}

NOINLINE static void ask_time(void)
{
	struct timespec now;
	for (int i = 0; i < 2000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

NOINLINE static void through_stub(const char *text)
{
	for (int i = 0; i < 20000; i++)
		sink += strlen(text + (sink & 1));
}

NOINLINE static void handler(int signal)
{
	spin();
	sink += signal;
}

NOINLINE static void signalled(void)
{
	raise(SIGUSR1);
	sink++;
}

NOINLINE static int compare(const void *a, const void *b)
{
	spin();
	return *(const int *)a - *(const int *)b;
}

NOINLINE static void sorter(void)
{
	int numbers[] = {2, 1};
	qsort(numbers, 2, sizeof(int), compare);
	sink += numbers[0];
}

/* A frame of variable size that is also realigned needs DWARF expressions on x86-64. */
NOINLINE static void realigned(int size)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *more = alloca(size);
	more[0] = aligned[0] = 1;
	spin();
	sink += more[0] + aligned[0];
}

NOINLINE static void top(void)
{
	signalled();
	sorter();
	realigned(100);
	ask_time();
	through_stub("ab");
	sink++;
}

int main(int argc, char **argv)
{
	signal(SIGUSR1, handler);
	for (int rounds = argc > 1 ? atoi(argv[1]) : 500; rounds > 0; rounds--)
		top();
	return 0;
}
