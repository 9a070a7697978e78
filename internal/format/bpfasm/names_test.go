package bpfasm

import "testing"

func TestSourceName(t *testing.T) {
	for callee, want := range map[string]string{
		"bpf_ktime_get_ns":                       "bpf_ktime_get_ns",
		"bpf_ktime_get_boot_ns":                  "bpf_ktime_get_boot_ns",
		"__htab_map_lookup_elem":                 "bpf_map_lookup_elem",
		"htab_lru_percpu_map_lookup_percpu_elem": "bpf_map_lookup_percpu_elem",
		"trie_lookup_elem":                       "bpf_map_lookup_elem",
		"sock_hash_lookup":                       "bpf_map_lookup_elem",
		"sock_map_update_elem":                   "bpf_map_update_elem",
		"bpf_sock_map_update":                    "bpf_sock_map_update",
		"bloom_map_peek_elem":                    "bpf_map_peek_elem",
		"dev_hash_map_redirect":                  "bpf_redirect_map",
		"bpf_xdp_redirect":                       "bpf_redirect",
		"bpf_xdp_fib_lookup":                     "bpf_fib_lookup",
		"bpf_tc_sk_lookup_tcp":                   "bpf_sk_lookup_tcp",
		"bpf_probe_read_compat_str":              "bpf_probe_read_str",
		"bpf_perf_event_output_raw_tp":           "bpf_perf_event_output",
		"bpf_get_stackid_pe":                     "bpf_get_stackid",
		"bpf_get_socket_ptr_cookie":              "bpf_get_socket_cookie",
		"sk_skb_pull_data":                       "bpf_skb_pull_data",
		"bpf_skb_load_helper_8_no_cache":         "bpf_skb_load_helper_8_no_cache",
		"":                                       "",
	} {
		if got := sourceName(callee, false); got != want {
			t.Errorf("helper %q: got %q, want %q", callee, got, want)
		}
	}
	for callee, want := range map[string]string{
		"bpf_copy_from_user_str":     "bpf_copy_from_user_str",
		"bpf_obj_new_impl":           "bpf_obj_new",
		"bpf_dynptr_from_skb_rdonly": "bpf_dynptr_from_skb",
		"veth_xdp_rx_hash":           "bpf_xdp_metadata_rx_hash",
	} {
		if got := sourceName(callee, true); got != want {
			t.Errorf("kfunc %q: got %q, want %q", callee, got, want)
		}
	}
}

func TestEveryHelperKeepsItsName(t *testing.T) {
	for _, helper := range helperNames {
		if got := sourceName(helperPrefix+helper, false); got != helperPrefix+helper {
			t.Errorf("%s is taken for %s", helper, got)
		}
	}
}
