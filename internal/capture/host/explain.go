package host

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Operation is something the kernel grants only with a privilege.
type Operation int

// The operations that Explain knows.
const (
	SampleUser     Operation = iota // perf_event_open on the user's own process, in user mode
	SampleKernel                    // the same, in kernel mode too
	SampleOthers                    // perf_event_open on another user's process
	SampleCPUs                      // perf_event_open on a whole CPU
	SampleRaw                       // perf_event_open for the fields of a tracepoint
	MapRing                         // mmap of a ring buffer
	ReadBPF                         // listing programs, maps, links and BTF, and opening them by ID
	LoadBPF                         // loading a program or creating a map
	LoadTracingBPF                  // loading a tracepoint, probe, perf_event or fentry program
	LoadNetworkBPF                  // loading an XDP or tc program
	CountBPFRuns                    // BPF_ENABLE_STATS
	ReadTracefs                     // reading or mounting tracefs
	CreateProbe                     // perf_event_open for a kprobe or uprobe
	SeeAddresses                    // reading kernel addresses in /proc/kallsyms and bpf_prog_info
	RunRealTime                     // SCHED_FIFO
)

// requirement is what an operation takes.
type requirement struct {
	action       string
	capabilities []Capability
	paranoid     int  // the highest kernel.perf_event_paranoid that stands in for them
	perfEvent    bool // whether paranoid applies
	confidential bool // whether lockdown=confidentiality forbids it to root too
}

var requirements = map[Operation]requirement{
	SampleUser:   {action: "sample a process", capabilities: []Capability{CapPerfmon}, perfEvent: true, paranoid: 2},
	SampleKernel: {action: "sample the kernel", capabilities: []Capability{CapPerfmon}, perfEvent: true, paranoid: 1},
	SampleOthers: {action: "sample another user's process", capabilities: []Capability{CapPerfmon}},
	SampleCPUs:   {action: "sample whole CPUs", capabilities: []Capability{CapPerfmon}, perfEvent: true, paranoid: 0},
	SampleRaw:    {action: "record tracepoints", capabilities: []Capability{CapPerfmon}, perfEvent: true, paranoid: -1},
	MapRing:      {action: "lock memory for the ring buffers", capabilities: []Capability{CapIPCLock}},
	ReadBPF:      {action: "read BPF programs and maps", capabilities: []Capability{CapSysAdmin}},
	LoadBPF:      {action: "load BPF programs", capabilities: []Capability{CapBPF}},
	LoadTracingBPF: {
		action: "load BPF tracing programs", capabilities: []Capability{CapBPF, CapPerfmon}, confidential: true,
	},
	LoadNetworkBPF: {action: "load BPF network programs", capabilities: []Capability{CapBPF, CapNetAdmin}},
	CountBPFRuns:   {action: "count the runs of BPF programs", capabilities: []Capability{CapSysAdmin}},
	ReadTracefs:    {action: "read the list of tracepoints", capabilities: []Capability{CapSysAdmin}, confidential: true},
	CreateProbe:    {action: "create probes", capabilities: []Capability{CapSysAdmin}, confidential: true},
	SeeAddresses:   {action: "see kernel addresses", capabilities: []Capability{CapSyslog}},
	RunRealTime:    {action: "run at real-time priority", capabilities: []Capability{CapSysNice}},
}

// DeniedError is a refusal by the kernel, with its likely reason. It wraps the system call's error.
type DeniedError struct {
	Action string // "sample the kernel"
	Reason string // "it needs CAP_PERFMON"
	Fix    string // "run with sudo"; empty where the user can do nothing
	cause  error
}

func (e *DeniedError) Error() string {
	text := "cannot " + e.Action + ": " + e.Reason
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}

func (e *DeniedError) Unwrap() error { return e.cause }

// Explain turns an EPERM or EACCES into a DeniedError, which says what is missing and how to get it.
// Other errors, and nil, pass through. The verifier also answers EACCES: look for its log first.
func Explain(err error, op Operation) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if _, explained := errors.AsType[*DeniedError](err); explained {
		return err
	}
	denied := Current().Denial(op)
	denied.cause = err
	return denied
}

// Denial gives the likely reason why the kernel refused an operation.
func (s *State) Denial(op Operation) *DeniedError {
	need := requirements[op]
	denied := &DeniedError{Action: need.action, cause: fs.ErrPermission}
	missing := s.missing(need.capabilities)
	paranoid, _ := s.Sysctl("kernel.perf_event_paranoid")
	restrict, _ := s.Sysctl("kernel.kptr_restrict")
	switch {
	case op == SeeAddresses && restrict >= 2:
		denied.Reason = "kernel.kptr_restrict is 2, which hides them from root too"
		denied.Fix = "run 'sudo sysctl kernel.kptr_restrict=1'"
	case op == MapRing:
		limit, _ := s.Sysctl("kernel.perf_event_mlock_kb")
		denied.Reason = fmt.Sprintf("they exceed kernel.perf_event_mlock_kb (%d) and 'ulimit -l'", limit)
		denied.Fix = "give -m fewer pages, or " + s.grant([]Capability{CapIPCLock})
	case need.confidential && s.Lockdown == "confidentiality":
		denied.Reason, denied.Fix = "the kernel is locked down (confidentiality)", "boot with lockdown=integrity"
	case len(missing) > 0 && need.perfEvent && paranoid > need.paranoid:
		denied.Reason = fmt.Sprintf("kernel.perf_event_paranoid is %d, so it needs %s", paranoid, s.names(missing))
		denied.Fix = fmt.Sprintf("%s, or run 'sudo sysctl kernel.perf_event_paranoid=%d'", s.grant(missing), need.paranoid)
	case len(missing) > 0 && !need.perfEvent:
		denied.Reason, denied.Fix = "it needs "+s.names(missing), s.grant(missing)
	case need.perfEvent && paranoid > 2 && !s.Has(CapSysAdmin):
		// Debian and Ubuntu add levels at which CAP_PERFMON is not enough.
		denied.Reason = fmt.Sprintf("kernel.perf_event_paranoid is %d, so it needs CAP_SYS_ADMIN", paranoid)
		denied.Fix = s.grant([]Capability{CapSysAdmin}) + ", or run 'sudo sysctl kernel.perf_event_paranoid=2'"
	case s.Seccomp:
		denied.Reason, denied.Fix = "a seccomp filter probably forbids it", s.unconfine()
	default:
		denied.Reason = "the kernel refuses although no privilege is missing, so this host's security policy forbids it"
	}
	return denied
}

// missing names CAP_SYS_ADMIN on kernels before 5.8, which had not split it.
func (s *State) missing(needed []Capability) []Capability {
	var missing []Capability
	for _, c := range needed {
		if (c == CapPerfmon || c == CapBPF) && !s.KernelAtLeast(5, 8) {
			c = CapSysAdmin
		}
		if !s.Has(c) && !slices.Contains(missing, c) {
			missing = append(missing, c)
		}
	}
	return missing
}

func (s *State) names(capabilities []Capability) string {
	names := joinCapabilities(capabilities, "CAP_", " and ")
	if s.UserNamespace {
		names += " outside this user namespace"
	}
	return names
}

func joinCapabilities(capabilities []Capability, prefix, separator string) string {
	names := make([]string, len(capabilities))
	for i, c := range capabilities {
		names[i] = prefix + capabilityNames[c]
	}
	return strings.Join(names, separator)
}

// grant says how to get capabilities from where this process runs.
func (s *State) grant(capabilities []Capability) string {
	switch {
	case s.UserNamespace:
		return "run as the host's root user"
	case !slices.ContainsFunc(capabilities, func(c Capability) bool { return s.Bounding&(1<<c) == 0 }):
		// A container that was given them needs no restart.
	case s.Container == "kubernetes":
		return "run as root with " + joinCapabilities(capabilities, "", ", ") + " in securityContext.capabilities.add"
	case s.Container == "docker" || s.Container == "podman":
		return "run as root in a container started with " + joinCapabilities(capabilities, "--cap-add ", " ")
	}
	return "run with sudo"
}

func (s *State) unconfine() string {
	switch s.Container {
	case "kubernetes":
		return "set securityContext.seccompProfile.type to Unconfined"
	case "docker", "podman":
		return "start the container with --security-opt seccomp=unconfined"
	}
	return "allow the perf_event_open and bpf system calls in the sandbox or service unit"
}
