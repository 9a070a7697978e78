// Does as tc does: it loads a program, leaves it with the kernel and ends. The program filters the socket at descriptor 3.
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	static const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
	static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = 2, .prog_name = "left"};
	load.insns = (unsigned long)code;
	load.license = (unsigned long)"GPL";
	int program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (program < 0 || setsockopt(3, SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof(program)) != 0) {
		perror("brief");
		return 1;
	}
	close(program);
	usleep(1000); // about what tc takes to attach it
	return 0;
}
