package profile

// Where the recorder departs from what was asked. These are told, and not kept in the recording.
const (
	CPUsOffline   NoticeKind = "cpus_offline"   // Names: the list of those that are online
	EventReplaced NoticeKind = "event_replaced" // Event, Names: its replacement
	RingsShrunk   NoticeKind = "rings_shrunk"   // Count: the pages
	RateLimited   NoticeKind = "rate_limited"   // Event, Count: the rate in Hz
)

// BinariesNotCached has a Cause. It too is only told.
const BinariesNotCached NoticeKind = "binaries_not_cached"

// What an old kernel cannot do. Each has Names: the attribute, then the first release that has it.
const (
	KernelLacksLostCount NoticeKind = "kernel_lacks_lost_count"
	KernelLacksBuildIDs  NoticeKind = "kernel_lacks_build_ids"
	KernelLacksTextPokes NoticeKind = "kernel_lacks_text_pokes"
	KernelLacksCgroups   NoticeKind = "kernel_lacks_cgroups"
	KernelLacksBPFEvents NoticeKind = "kernel_lacks_bpf_events"
	KernelLacksClockID   NoticeKind = "kernel_lacks_clock_id"
)

// What the host keeps from the recorder. A recording keeps the sentence, which readers show as a RecorderNote.
const (
	InPIDNamespace     NoticeKind = "in_pid_namespace"
	NoKernelNames      NoticeKind = "no_kernel_names" // Cause
	JITDisabled        NoticeKind = "jit_disabled"
	JITHardened        NoticeKind = "jit_hardened" // Count: the level
	JITUnlisted        NoticeKind = "jit_unlisted"
	NativeCodeWithheld NoticeKind = "native_code_withheld" // Cause
	RegistersHidden    NoticeKind = "registers_hidden"
	SampledInUserMode  NoticeKind = "sampled_in_user_mode" // Cause
	NoCgroupsInSamples NoticeKind = "no_cgroups_in_samples"
	MappingsDenied     NoticeKind = "mappings_denied"
	UntrustedTSC       NoticeKind = "untrusted_tsc"
	ProgramsDenied     NoticeKind = "programs_denied"       // Cause
	WatcherNotRealTime NoticeKind = "watcher_not_real_time" // Cause
)

// Where a limit of the user's cut the recording or the count short. A recording keeps these too.
const (
	EndedInDelay NoticeKind = "ended_in_delay"
	SizeReached  NoticeKind = "size_reached" // Count: the limit in bytes
)

// What went missing while recording. A recording keeps these too.
const (
	WatcherNotStarted    NoticeKind = "watcher_not_started" // Cause
	WatcherFailed        NoticeKind = "watcher_failed"      // Cause
	ProgramsLetGo        NoticeKind = "programs_let_go"
	ProgramsNotCopied    NoticeKind = "programs_not_copied"    // Cause
	BTFOrMapsNotCopied   NoticeKind = "btf_or_maps_not_copied" // Cause
	TrampolinesNotCopied NoticeKind = "trampolines_not_copied"
	HoldersIncomplete    NoticeKind = "holders_incomplete"
	CPUNotCovered        NoticeKind = "cpu_not_covered"  // Names: the CPU, Cause
	CPUCoveredLate       NoticeKind = "cpu_covered_late" // Names: the CPU
	ModuleReplaced       NoticeKind = "module_replaced"  // Names: the new module, then the old
)

// What the recorder counts at its end, and what the agent loses.
const (
	RecorderLostSamples  NoticeKind = "recorder_lost_samples"  // Count, Percent
	RecorderLostMappings NoticeKind = "recorder_lost_mappings" // Count
	RecorderLostTrace    NoticeKind = "recorder_lost_trace"    // Count: the gaps
	RecorderMissedCode   NoticeKind = "recorder_missed_code"   // Count
	RecorderMissedLoads  NoticeKind = "recorder_missed_loads"  // Count
	RecorderThrottled    NoticeKind = "recorder_throttled"     // Count
	LastCountsMissing    NoticeKind = "last_counts_missing"    // Count, Limit: the programs that can be held
	ProfileLost          NoticeKind = "profile_lost"           // Cause
	RecordingNotKept     NoticeKind = "recording_not_kept"     // Cause
)

// What a filter or a probe cannot see, in record and stat alike.
const (
	FilterBlindToBPF NoticeKind = "filter_blind_to_bpf"
	HitsSkipped      NoticeKind = "hits_skipped"   // Event, Count
	TasksUnprobed    NoticeKind = "tasks_unprobed" // Count

	ArgumentsUnreadable NoticeKind = "arguments_unreadable" // Event, Count
)
