// A server in small, with USDT probes. It prints how often a semaphore let it reach a probe.
#define _SDT_HAS_SEMAPHORES 1
#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#else
// A cross compiler lacks the header, which is the same for all machines.
#include <x86_64-linux-gnu/sys/sdt.h>
#endif
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SEMAPHORE(name) volatile unsigned short db_##name##_semaphore __attribute__((section(".probes")))
SEMAPHORE(query__start);
SEMAPHORE(step);
SEMAPHORE(stored);
SEMAPHORE(odd);
SEMAPHORE(idle);

int buffers = 128;
long table[4] = {10, 20, 30, 40};
static int reached;

__attribute__((noipa)) void query(const char *text, int rows)
{
	if (db_query__start_semaphore) {
		reached++;
		DTRACE_PROBE2(db, query__start, text, rows);
	}
}

// On x86-64, these are read at a symbol and at an index.
__attribute__((noipa)) void stored(long *values, long index) { DTRACE_PROBE2(db, stored, buffers, values[index]); }

// Each site has its arguments elsewhere.
__attribute__((noipa)) void steps(short small, unsigned char byte)
{
	DTRACE_PROBE2(db, step, small, byte);
	DTRACE_PROBE2(db, step, -1000L, (unsigned char)7);
}

__attribute__((noipa)) void odd(const char *text) { DTRACE_PROBE1(db, odd, text); }

int main(void)
{
	// On the stack, they are in memory before anything has read them.
	char one[] = "SELECT 1", other[] = "UPDATE t SET a = 2", missing[] = "/no/such/marked", endless[6000];
	for (int i = 0; i < 3; i++)
		query(one, 1);
	query(other, -2);

	buffers += getpid() > 0;
	table[2]++;
	stored(table, 2);
	steps(-5, 200);

	memset(endless, 'x', sizeof endless - 1);
	endless[sizeof endless - 1] = 0;
	odd(endless);
	odd(NULL);
	odd((const char *)8);
	DTRACE_PROBE(db, idle);
	open(missing, O_RDONLY);
	printf("reached %d\n", reached);
	return 0;
}
