// Single-steps a child of itself through libc, and has libipt encode what it did as Intel PT.
//
//	singlestep COUNT FOLDER
//
// FOLDER gets the trace, the addresses that ran (8 bytes each), and the child's mappings.
#define _GNU_SOURCE
#include <intel-pt.h>
#include <math.h>
#include <regex.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static int compare(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static void work(void)
{
	static jmp_buf back;

	for (unsigned round = 0;; round++) {
		char *words[40];
		regex_t pattern;

		for (int i = 0; i < 40; i++)
			if (asprintf(&words[i], "%x-%g", rand(), sin(round + i)) < 0)
				_exit(1);
		qsort(words, 40, sizeof(*words), compare);
		regcomp(&pattern, "^[0-9a-f]+-(0\\.[1-5]|-)", REG_EXTENDED);
		for (int i = 0; i < 40; i++) {
			if (!regexec(&pattern, words[i], 0, NULL, 0))
				srand(strtod(strchr(words[i], '-'), NULL) * 1e6 + getppid() % 2);
			free(words[i]);
		}
		regfree(&pattern);
		if (!setjmp(back))
			longjmp(back, 1);
	}
}

enum kind { PLAIN, CONDITIONAL, CALL, INDIRECT_CALL, INDIRECT_JUMP, RETURN, SYSCALL };

// The child is a fork, so its code is at the same addresses here. A conditional branch also gets its length.
static enum kind classify(const uint8_t *start, int *length)
{
	const uint8_t *op = start;

	while (memchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", *op, 10) || (*op & 0xf0) == 0x40)
		op++;
	*length = op - start + (*op == 0x0f ? 6 : 2);
	if ((*op & 0xf0) == 0x70 || (*op & 0xfc) == 0xe0 || (*op == 0x0f && (op[1] & 0xf0) == 0x80))
		return CONDITIONAL;
	if (*op == 0xff && (op[1] >> 3 & 7) == 2)
		return INDIRECT_CALL;
	if (*op == 0xff && (op[1] >> 3 & 7) == 4)
		return INDIRECT_JUMP;
	if (*op == 0x0f && op[1] == 0x05)
		return SYSCALL;
	return *op == 0xe8 ? CALL : *op == 0xc3 || *op == 0xc2 ? RETURN : PLAIN;
}

static struct pt_encoder *encoder;
static uint64_t last_ip, branches, returns[64];
static int branch_count, depth, known;

static void put(struct pt_packet packet)
{
	if (pt_enc_next(encoder, &packet) < 0)
		exit(1);
}

static void flush(void)
{
	if (branch_count)
		put((struct pt_packet){branch_count > 6 ? ppt_tnt_64 : ppt_tnt_8, .payload.tnt = {branch_count, branches}});
	branches = branch_count = 0;
}

static void branch(int taken)
{
	branches = branches << 1 | taken;
	if (++branch_count == 47)
		flush();
}

static void address(enum pt_packet_type type, uint64_t ip)
{
	uint64_t changed = ip ^ last_ip;

	flush();
	put((struct pt_packet){type, .payload.ip = {changed >> 16 == 0 ? pt_ipc_update_16 : changed >> 32 == 0 ? pt_ipc_update_32 : pt_ipc_sext_48, ip}});
	last_ip = ip;
}

static void synchronize(uint64_t ip)
{
	flush();
	put((struct pt_packet){ppt_psb});
	last_ip = known = 0;
	put((struct pt_packet){ppt_mode, .payload.mode = {pt_mol_exec, .bits.exec.csl = 1}});
	address(ppt_fup, ip);
	put((struct pt_packet){ppt_psbend});
}

static void encode(pid_t child, uint64_t ip, uint64_t next)
{
	int length;
	enum kind kind = classify((const uint8_t *)ip, &length);

	if (kind == CALL || kind == INDIRECT_CALL) {
		long stack = ptrace(PTRACE_PEEKUSER, child, offsetof(struct user, regs.rsp), 0);

		returns[++depth & 63] = ptrace(PTRACE_PEEKDATA, child, stack, 0);
		known += known < 64;
	}
	if (kind == CONDITIONAL) {
		branch(next != ip + length);
	} else if (kind == RETURN && known && (known--, returns[depth-- & 63] == next)) {
		branch(1);
	} else if (kind == SYSCALL) {
		flush();
		put((struct pt_packet){ppt_tip_pgd});
		address(ppt_tip_pge, next);
	} else if (kind == RETURN || kind == INDIRECT_CALL || kind == INDIRECT_JUMP) {
		address(ppt_tip, next);
	}
}

static uint64_t stopped_at(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
		exit(1);
	return ptrace(PTRACE_PEEKUSER, child, offsetof(struct user, regs.rip), 0);
}

int main(int argc, char **argv)
{
	static uint8_t trace[16 << 20];
	struct pt_config config;
	uint64_t ip, size;
	cpu_set_t here;
	pid_t child;

	if (argc != 3 || chdir(argv[2]))
		return 2;
	// Two processes that take turns do so faster on one CPU.
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	if (!(child = fork())) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		raise(SIGSTOP);
		work();
	}
	pt_config_init(&config);
	config.begin = trace, config.end = trace + sizeof(trace);
	encoder = pt_alloc_encoder(&config);
	FILE *addresses = fopen("addresses", "wb"), *maps = fopen("/proc/self/maps", "r"), *copy = fopen("maps", "w"), *out = fopen("trace", "wb");

	ip = stopped_at(child);
	ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
	for (long count = 0; count < atol(argv[1]); count++) {
		uint64_t next;

		if (count % 20000 == 0)
			synchronize(ip);
		// A repeated string instruction stops once for each round, and is traced once.
		do
			ptrace(PTRACE_SINGLESTEP, child, 0, 0);
		while ((next = stopped_at(child)) == ip);
		fwrite(&ip, sizeof(ip), 1, addresses);
		encode(child, ip, next);
		ip = next;
	}
	address(ppt_fup, ip);
	put((struct pt_packet){ppt_tip_pgd});
	kill(child, SIGKILL);
	pt_enc_get_offset(encoder, &size);
	fwrite(trace, 1, size, out);
	for (int c; (c = getc(maps)) != EOF;)
		putc(c, copy);
	return 0;
}
