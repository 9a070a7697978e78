package perfdata

import (
	"fmt"
	"strconv"
	"strings"
)

// The names of bits, from the lowest up, as include/uapi/linux/perf_event.h has them.
var (
	sampleTypeNames = strings.Fields(`IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER
		STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE
		WEIGHT_STRUCT`)
	readFormatNames = strings.Fields(`TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST`)
	branchTypeNames = strings.Fields(`USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND
		CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS`)
	flagNames = strings.Fields(`disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle
		mmap comm freq inherit_stat enable_on_exec task watermark precise_ip precise_ip mmap_data sample_id_all
		exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid
		context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread
		remove_on_exec sigtrap defer_callchain defer_output`)
)

// Settings spells each field that is not 0 as "name: value". A union has all its names in braces.
func (a *Attr) Settings() []string {
	var settings []string
	add := func(name, value string) {
		if value != "" && value != "0" && value != "0x0" {
			settings = append(settings, name+": "+value)
		}
	}
	decimal := func(name string, value uint64) { add(name, strconv.FormatUint(value, 10)) }
	hex := func(name string, value uint64) { add(name, fmt.Sprintf("%#x", value)) }

	decimal("type", uint64(a.Type))
	hex("config", a.Config)
	decimal("{ sample_period, sample_freq }", a.SamplePeriod)
	add("sample_type", spellBits(uint64(a.SampleType), sampleTypeNames))
	add("read_format", spellBits(uint64(a.ReadFormat), readFormatNames))
	for bit, name := range flagNames {
		switch flag := AttrFlags(1) << bit; flag {
		case flagPreciseLow:
			decimal(name, uint64(a.Precise()))
		case flagPreciseHigh:
		default:
			decimal(name, uint64(a.Flags&flag>>bit))
		}
	}
	hex("unknown_flags", uint64(a.Flags>>len(flagNames)<<len(flagNames)))
	decimal("{ wakeup_events, wakeup_watermark }", uint64(a.Wakeup))
	decimal("bp_type", uint64(a.BreakpointType))
	hex("{ bp_addr, config1 }", a.Config1)
	hex("{ bp_len, config2 }", a.Config2)
	add("branch_sample_type", spellBits(a.BranchSampleType, branchTypeNames))
	hex("sample_regs_user", a.RegsUser)
	decimal("sample_stack_user", uint64(a.StackUser))
	add("clockid", strconv.Itoa(int(a.ClockID)))
	hex("sample_regs_intr", a.RegsIntr)
	decimal("aux_watermark", uint64(a.AuxWatermark))
	decimal("sample_max_stack", uint64(a.MaxStack))
	decimal("aux_sample_size", uint64(a.AuxSampleSize))
	hex("aux_action", uint64(a.AuxAction))
	decimal("sig_data", a.SigData)
	hex("config3", a.Config3)
	return settings
}

// spellBits gives bits that have no name as a number.
func spellBits(bits uint64, names []string) string {
	var set []string
	for bit, name := range names {
		if bits>>bit&1 != 0 {
			set = append(set, name)
		}
	}
	if unnamed := bits >> len(names) << len(names); unnamed != 0 {
		set = append(set, fmt.Sprintf("%#x", unnamed))
	}
	return strings.Join(set, "|")
}
