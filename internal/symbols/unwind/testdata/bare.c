/* Calls through two functions that keep frame pointers and have no call frame information, as a JIT compiler's would. */
static volatile long sink;
void bare_outer(void);

__attribute__((noipa, used)) void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

#ifdef __x86_64__
#define BODY(callee) "push %rbp\n mov %rsp, %rbp\n sub $32, %rsp\n call " callee "\n leave\n ret\n"
#else
#define BODY(callee) "stp x29, x30, [sp, -48]!\n mov x29, sp\n bl " callee "\n ldp x29, x30, [sp], 48\n ret\n"
#endif
#define BARE(name, callee) ".type " name ", %function\n" name ":\n" BODY(callee) ".size " name ", .-" name "\n"
__asm__(".text\n" BARE("bare_inner", "spin") BARE("bare_outer", "bare_inner"));

__attribute__((noipa)) static void before(void)
{
	volatile char room[100];
	room[0] = 1;
	bare_outer();
	sink += room[0];
}

int main(void)
{
	for (int i = 0; i < 50; i++)
		before();
	return 0;
}
