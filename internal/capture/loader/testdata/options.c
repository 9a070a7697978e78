#include "common.h"

extern _Bool CONFIG_BPF_SYSCALL __kconfig;
extern enum libbpf_tristate CONFIG_BPF __kconfig;
extern int CONFIG_HZ __kconfig;
extern int CONFIG_NO_SUCH_OPTION __kconfig WEAK;

SEC("xdp") int entry(struct xdp_md *ctx)
{
	if (CONFIG_BPF != TRI_YES || CONFIG_HZ < 100 || CONFIG_NO_SUCH_OPTION)
		return 0;
	return 41 + CONFIG_BPF_SYSCALL;
}
