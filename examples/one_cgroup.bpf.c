// Keeps the samples of one control group (version 2) and those below it, such as a service or a container.
//
//	sudo hotbee record -a -e one_cgroup.bpf.c --set cgroup_id=$(stat -c %i /sys/fs/cgroup/system.slice/nginx.service)
#include "vmlinux.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAX_DEPTH 16

// The inode number of the group's folder.
const volatile __u64 cgroup_id;

SEC("perf_event")
int in_cgroup(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct cgroup *group = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int depth = 0; group && depth < MAX_DEPTH; depth++) {
		if (BPF_CORE_READ(group, kn, id) == cgroup_id)
			return 1;
		group = BPF_CORE_READ(group, self.parent, cgroup);
	}
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
