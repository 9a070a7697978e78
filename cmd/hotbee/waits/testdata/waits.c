// Threads that wait in known ways, and measure for how long.
//
//	waits		prints JSON: each function's time asleep, and each thread's life and time on a run queue
//	waits stuck	prints a line once one thread waits for a lock for ever, and sleeps
//	waits pipe N	sends a byte to and fro N times on one CPU, and prints the nanoseconds of one round
#define _GNU_SOURCE
#pragma GCC optimize("no-omit-frame-pointer", "no-optimize-sibling-calls")
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa)) static
#define MS 1000000L

// The C library has no frame pointers. syscall() leaves that register alone, and hides only these callers of it.
FRAME long now(clockid_t clock)
{
	struct timespec time;

	syscall(SYS_clock_gettime, clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

FRAME void nap(long nanoseconds)
{
	struct timespec time = {nanoseconds / (1000 * MS), nanoseconds % (1000 * MS)};

	syscall(SYS_nanosleep, &time, NULL);
}

static volatile int lock = 1;

FRAME void take_lock(void)
{
	while (lock)
		syscall(SYS_futex, &lock, FUTEX_WAIT_PRIVATE, 1, NULL);
}

static __thread int schedstat;

FRAME long time_on_queue(void)
{
	char text[100] = "";

	syscall(SYS_pread64, schedstat, text, sizeof(text) - 1, 0);
	return atol(strchr(text, ' '));
}

struct times {
	long wall, running, runnable;
};

// read_times tries again if the thread was preempted between the readings.
FRAME struct times read_times(void)
{
	struct times times;

	do {
		times.runnable = time_on_queue();
		times.running = now(CLOCK_THREAD_CPUTIME_ID);
		times.wall = now(CLOCK_MONOTONIC);
	} while (times.runnable != time_on_queue());
	return times;
}

FRAME long time_asleep(void (*function)(void))
{
	struct times before = read_times(), after;

	function();
	after = read_times();
	return after.wall - before.wall - (after.running - before.running) - (after.runnable - before.runnable);
}

FRAME void long_sleep(void) { nap(200 * MS); }
FRAME void brief_sleeps(void) { nap(2 * MS); }
FRAME void short_sleeps(void) { nap(5 * MS); }
FRAME void lock_wait(void) { take_lock(); }

static long in_long_sleep, in_brief_sleeps, in_short_sleeps, in_lock_wait;

FRAME void sleeper(void)
{
	in_long_sleep = time_asleep(long_sleep);
	lock = 0;
	syscall(SYS_futex, &lock, FUTEX_WAKE_PRIVATE, 1);
}

// These take turns at the same depth, so only their return addresses tell them apart.
FRAME void napper(void)
{
	for (int i = 0; i < 40; i++) {
		in_brief_sleeps += time_asleep(brief_sleeps);
		in_short_sleeps += time_asleep(short_sleeps);
	}
}

FRAME void locker(void) { in_lock_wait = time_asleep(lock_wait); }

FRAME void spinner(void)
{
	while (now(CLOCK_THREAD_CPUTIME_ID) < 100 * MS)
		for (volatile int i = 0; i < 100000; i++)
			;
}

struct thread {
	const char *name;
	void (*work)(void);
	pthread_t handle;
	long tid, elapsed, runnable;
};

FRAME void *live(void *argument)
{
	struct thread *thread = argument;
	struct times before, after;

	schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
	before = read_times();
	thread->work();
	after = read_times();
	thread->tid = gettid();
	thread->elapsed = after.wall - before.wall;
	thread->runnable = after.runnable - before.runnable;
	return NULL;
}

static cpu_set_t this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	return cpus;
}

static void measure(void)
{
	struct thread threads[] = {
		{"locker", locker}, {"sleeper", sleeper}, {"napper", napper}, {"spinner", spinner}, {"spinner", spinner},
	};
	const int count = sizeof(threads) / sizeof(threads[0]);
	cpu_set_t cpus = this_cpu();

	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i].handle, NULL, live, &threads[i]);
	printf("{\"threads\": [");
	for (int i = 0; i < count; i++) {
		struct thread *t = &threads[i];

		pthread_join(t->handle, NULL);
		printf("%s{\"work\": \"%s\", \"tid\": %ld, \"elapsed\": %ld, \"runnable\": %ld}", i ? ", " : "", t->name,
		       t->tid, t->elapsed, t->runnable);
	}
	printf("], \"asleep\": {\"long_sleep\": %ld, \"brief_sleeps\": %ld, \"short_sleeps\": %ld, \"lock_wait\": %ld}}\n",
	       in_long_sleep, in_brief_sleeps, in_short_sleeps, in_lock_wait);
}

FRAME void *stuck_thread(void *unused)
{
	lock_wait();
	return NULL;
}

FRAME void stay_stuck(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, stuck_thread, NULL);
	puts("stuck");
	fflush(stdout);
	nap(1000000 * MS);
}

FRAME void ping_pong(long rounds)
{
	cpu_set_t cpus = this_cpu();
	int ping[2], pong[2];
	char byte = 0;
	long start;

	sched_setaffinity(0, sizeof(cpus), &cpus);
	if (pipe(ping) || pipe(pong))
		exit(1);
	if (!fork()) {
		close(ping[1]);
		while (read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1)
			;
		_exit(0);
	}
	start = now(CLOCK_MONOTONIC);
	for (long i = 0; i < rounds; i++)
		if (write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1)
			exit(1);
	printf("%ld\n", (now(CLOCK_MONOTONIC) - start) / rounds);
}

int main(int argc, char **argv)
{
	if (argc == 3)
		ping_pong(atol(argv[2]));
	else if (argc == 2)
		stay_stuck();
	else
		measure();
	return 0;
}
