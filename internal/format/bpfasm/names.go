package bpfasm

import "strings"

const helperPrefix = "bpf_"

// sourceName returns the name under which a program calls a kernel function. The verifier picks
// a helper's implementation by the type of the program or the map, and that is what the code calls.
func sourceName(callee string, kfunc bool) string {
	callee, _, _ = strings.Cut(callee, ".") // the compiler's .isra.0 and the like
	if kfunc {
		return kfuncName(callee)
	}
	return helperName(callee)
}

func helperName(callee string) string {
	if helper, ok := renamed[callee]; ok {
		return helperPrefix + helper
	}
	for _, rule := range mapMethods {
		if strings.Contains(callee, rule.part) && !strings.HasPrefix(callee, helperPrefix) {
			return helperPrefix + rule.helper
		}
	}
	// An implementation's name has the helper's words in order, among others: bpf_xdp_fib_lookup, bpf_get_stackid_tp.
	words, best := strings.Split(callee, "_"), ""
	for _, helper := range helperNames {
		if len(helper) > len(best) && hasInOrder(words, helper) {
			best = helper
		}
	}
	if best == "" {
		return kfuncName(callee)
	}
	return helperPrefix + best
}

func hasInOrder(words []string, name string) bool {
	for _, word := range words {
		if next, rest, more := strings.Cut(name, "_"); next == word {
			if !more {
				return true
			}
			name = rest
		}
	}
	return false
}

// mapMethods know the functions of each type of map, which the verifier calls directly.
var mapMethods = []struct{ part, helper string }{
	{"_lookup_percpu_elem", "map_lookup_percpu_elem"},
	{"_lookup", "map_lookup_elem"},
	{"_update_elem", "map_update_elem"},
	{"_delete_elem", "map_delete_elem"},
	{"_map_redirect", "redirect_map"},
}

// renamed has the implementations whose names do not give their helpers away.
var renamed = map[string]string{
	"bpf_user_rnd_u32":              "get_prandom_u32",
	"bpf_get_raw_cpu_id":            "get_smp_processor_id",
	"bpf_event_output_data":         "perf_event_output",
	"bpf_skb_event_output":          "perf_event_output",
	"bpf_xdp_event_output":          "perf_event_output",
	"bpf_for_each_array_elem":       "for_each_map_elem",
	"bpf_for_each_hash_elem":        "for_each_map_elem",
	"bpf_each_rhash_elem":           "for_each_map_elem",
	"bpf_flow_dissector_load_bytes": "skb_load_bytes",
	"bpf_sk_lookup_assign":          "sk_assign",

	"sk_reuseport_load_bytes":          "skb_load_bytes",
	"sk_reuseport_load_bytes_relative": "skb_load_bytes_relative",
}

// kfuncName undoes the verifier's choice among a kfunc's variants, and the macros that hide an argument.
func kfuncName(callee string) string {
	for _, metadata := range []string{"rx_timestamp", "rx_hash", "rx_vlan_tag"} {
		if strings.HasSuffix(callee, "_"+metadata) { // a driver's own function
			return "bpf_xdp_metadata_" + metadata
		}
	}
	for _, variant := range []string{"_impl", "_non_sleepable", "_sleepable"} {
		callee = strings.TrimSuffix(callee, variant)
	}
	switch callee {
	case "bpf_dynptr_from_skb_rdonly":
		return "bpf_dynptr_from_skb"
	case "bpf_set_dentry_xattr_locked", "bpf_remove_dentry_xattr_locked":
		return strings.TrimSuffix(callee, "_locked")
	}
	return callee
}

// mapArgument returns the register in which a helper takes a map, or a pointer into one.
func mapArgument(helper string) (register int, ok bool) {
	name := strings.TrimPrefix(helper, helperPrefix)
	switch name {
	case "tail_call", "perf_event_output", "skb_output", "xdp_output", "get_stackid", "skb_under_cgroup",
		"sock_map_update", "sock_hash_update", "sk_redirect_map", "sk_redirect_hash", "msg_redirect_map",
		"msg_redirect_hash", "sk_select_reuseport":
		return 2, true
	case "for_each_map_elem", "redirect_map", "perf_event_read", "perf_event_read_value", "get_local_storage",
		"current_task_under_cgroup", "user_ringbuf_drain", "spin_lock", "spin_unlock":
		return 1, true
	}
	for _, family := range []string{"map_", "ringbuf_", "timer_", "arena_"} {
		if strings.HasPrefix(name, family) {
			return 1, true
		}
	}
	return 1, strings.HasSuffix(name, "_storage_get") || strings.HasSuffix(name, "_storage_delete")
}
