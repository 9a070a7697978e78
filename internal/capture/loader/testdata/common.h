// Each object here has a program named entry, which returns 42 if the object was read rightly.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char licence[] SEC("license") __weak = "GPL";
