// Keeps the large writes to /dev/null, by reading kernel structs whose layouts differ between versions.
#include "vmlinux.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

// vmlinux.h has the registers of the machine that compiles this, which need not be the guest's kind.
#ifdef __TARGET_ARCH_arm64
enum { FIRST = 0, THIRD = 2 };
#else
enum { FIRST = 14, THIRD = 12 };
#endif

#define DEV_NULL (1 << 20 | 3)

SEC("kprobe/vfs_write")
int to_null(unsigned long *registers)
{
	struct file *file = (void *)registers[FIRST];

	return BPF_CORE_READ(file, f_inode, i_rdev) == DEV_NULL && registers[THIRD] > 900;
}

// As BPF_KSYSCALL does, ask whether a system call's arguments are behind a pointer.
extern _Bool LINUX_HAS_SYSCALL_WRAPPER __kconfig;

SEC("ksyscall/write")
int wrapped(void *ctx)
{
	return LINUX_HAS_SYSCALL_WRAPPER;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
