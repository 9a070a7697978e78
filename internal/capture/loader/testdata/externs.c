#include "common.h"

extern unsigned LINUX_KERNEL_VERSION __kconfig;
extern _Bool LINUX_HAS_SYSCALL_WRAPPER __kconfig;
extern int LINUX_NO_SUCH_FACT __kconfig __weak;
extern const void no_such_symbol __ksym __weak;
extern int no_such_variable __ksym __weak;

SEC("xdp") int entry(struct xdp_md *ctx)
{
	if (LINUX_KERNEL_VERSION >> 16 < 5 || LINUX_NO_SUCH_FACT || &no_such_variable || &no_such_symbol)
		return 0;
	return 41 + LINUX_HAS_SYSCALL_WRAPPER;
}
