package perfevent

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/format/perfdata"
)

// NotOnThisMachine is why an event that the kernel does not know cannot be opened.
const NotOnThisMachine = "this machine does not have it (most virtual machines have no hardware events)"

func isDenied(err error) bool { return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) }

// IsUnsupported reports whether an error of opening says that the machine has no such event, or not in that form.
func IsUnsupported(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return slices.Contains([]unix.Errno{unix.ENOENT, unix.ENODEV, unix.EOPNOTSUPP, unix.ENXIO, unix.EINVAL}, errno)
}

// explain words the kernel's refusal of an event.
func (s *Set) explain(name string, e *event.Event, at Place, err error) error {
	if isDenied(err) {
		return host.Explain(err, likelyOperation(e, at))
	}
	verb, cause := "sample", samplingCause(e, err)
	if s.Rings == nil {
		if errors.Is(err, unix.EMFILE) {
			return fmt.Errorf("cannot count %s: each thread or CPU needs a descriptor for each event; raise 'ulimit -n'", name)
		}
		verb, cause = "count", generalCause(err)
	}
	if cause == "" {
		return fmt.Errorf("cannot %s %s: %w", verb, name, err)
	}
	return fmt.Errorf("cannot %s %s: %s (%w)", verb, name, cause, err)
}

func samplingCause(e *event.Event, err error) string {
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENODEV):
		return NotOnThisMachine + "; try -e " + event.Fallback
	case errors.Is(err, unix.EOPNOTSUPP) && e.Attr.Precise() > 0:
		return "its PMU cannot sample that precisely; try fewer p's, or :P"
	case errors.Is(err, unix.EOPNOTSUPP):
		return "its PMU cannot sample in this way; try 'hotbee stat'"
	case errors.Is(err, unix.EINVAL) && hasChosenClock(&e.Attr) && !clock.Source(e.Attr.ClockID).IsSafeInNMI():
		return "the kernel allows this clock only for events that never come as an NMI, such as cpu-clock; try -k monotonic"
	case errors.Is(err, unix.EINVAL):
		return "the kernel rejects it: it may only count, or not fit its group or modifiers; -v shows each attempt"
	case errors.Is(err, unix.EMFILE):
		return "each thread needs a descriptor on each CPU; raise 'ulimit -n', or use -a"
	}
	return generalCause(err)
}

func generalCause(err error) string {
	switch {
	case errors.Is(err, unix.EBUSY):
		return "another profiler has its PMU to itself"
	case errors.Is(err, unix.ENOSYS):
		return "this kernel or sandbox has no perf events"
	}
	return ""
}

// likelyOperation is the privilege that a refused event most likely lacked.
func likelyOperation(e *event.Event, at Place) host.Operation {
	isTracepoint := e.Attr.Type == perfdata.PMUTracepoint
	switch {
	case at.Tid == Any:
		return host.SampleCPUs
	case errors.Is(unix.Kill(at.Tid, 0), unix.EPERM):
		return host.SampleOthers
	case isTracepoint && e.Attr.SampleType&perfdata.SampleRaw != 0:
		return host.SampleRaw
	case isTracepoint, e.LevelsSet && !e.Attr.Has(perfdata.FlagExcludeKernel):
		return host.SampleKernel
	}
	return host.SampleUser
}
