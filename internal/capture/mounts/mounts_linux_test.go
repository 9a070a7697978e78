package mounts

import (
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	const mountinfo = `25 1 0:30 / /sys/fs/bpf rw shared:9 - bpf bpf rw
26 1 0:30 / /again rw - bpf bpf rw
27 1 0:31 /a\134b /with\040space rw - bpf none rw
28 1 0:32 / /bpf rw - bpfish bpf rw
29 1 0:33 / /cpu rw - cgroup cgroup rw,cpu
30 1 0:34 / /perf rw - cgroup cgroup rw,perf_event
short - bpf bpf
`
	want := []Mount{{"/", "/sys/fs/bpf", "0:30"}, {`/a\b`, "/with space", "0:31"}}
	if got := parse(mountinfo, "bpf", ""); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	want = []Mount{{"/", "/perf", "0:34"}}
	if got := parse(mountinfo, "cgroup", "perf_event"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
