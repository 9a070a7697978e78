package perfevent

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/perfdata"
)

// Opener opens descriptors, and remembers what the kernel turned out to lack. Its zero value uses the running kernel.
type Opener struct {
	Kernel OpenFunc
	Log    func(attempt string) // may be nil

	missing []*Feature
}

// Request is one event on one task and CPU.
type Request struct {
	Name string
	// Attr is changed to what the kernel accepted.
	Attr            *perfdata.Attr
	Tid, CPU, Group int
	// Cgroup, if set, narrows an event on a whole CPU to the tasks in and below this folder.
	Cgroup *os.File
	// AnyPrecision lets precise_ip fall until the PMU accepts it.
	AnyPrecision bool
	// SidesSet says that the user chose between host and guests, so that no fallback may leave the guests out.
	SidesSet bool
}

// Open is for an event that is of no use without one of its features, so it gives none up. Its error is a bare errno.
func Open(attr *perfdata.Attr, tid, cpu, group int) (int, error) {
	request := Request{Tid: tid, CPU: cpu, Group: group}
	return new(Opener).openAtBestPrecision(request, attr, "")
}

// Missing lists the features that had to be given up.
func (o *Opener) Missing() []*Feature { return o.missing }

// Open switches features off, newest first, until the kernel accepts the event. If it never does,
// the attr is left as it was, nothing is remembered, and the error is the kernel's last errno.
func (o *Opener) Open(r Request) (int, error) {
	attr := *r.Attr
	missing := slices.Clip(o.missing)
	for _, feature := range missing {
		feature.remove(&attr)
	}
	change := ""
	for {
		fd, err := o.openAtBestPrecision(r, &attr, change)
		if err == nil {
			*r.Attr = attr
			o.missing = missing
			return fd, nil
		}
		feature := nextToGiveUp(&attr, err)
		if feature == nil {
			return -1, err
		}
		feature.remove(&attr)
		missing = append(missing, feature)
		change = " without " + feature.Name
	}
}

// MaySample reports whether the machine can sample an event. One that is only denied to this user
// passes, so that the real attempt can explain that.
func (o *Opener) MaySample(name string, attr perfdata.Attr) bool {
	attr.SamplePeriod = 1 << 20
	attr.Flags |= perfdata.FlagDisabled | perfdata.FlagExcludeKernel
	fd, err := o.Open(Request{Name: name, Attr: &attr, Tid: ownThread, CPU: Any, Group: Any})
	if err == nil {
		unix.Close(fd)
	}
	return err == nil || isDenied(err)
}

// openAtBestPrecision changes attr only if it succeeds.
func (o *Opener) openAtBestPrecision(r Request, attr *perfdata.Attr, change string) (int, error) {
	tried := *attr
	for {
		fd, err := o.openWithOrWithoutGuests(r, &tried, change)
		if err == nil {
			*attr = tried
			return fd, nil
		}
		if !r.AnyPrecision || tried.Precise() == 0 {
			return -1, err
		}
		tried.SetPrecise(tried.Precise() - 1)
		change = fmt.Sprintf(" with precise_ip %d", tried.Precise())
	}
}

// openWithOrWithoutGuests changes attr only if it succeeds. Apple's PMU, and any PMU while it is lent to a virtual
// machine, refuse events that would count in guests. Other PMUs refuse exclude_guest, so that is no default.
func (o *Opener) openWithOrWithoutGuests(r Request, attr *perfdata.Attr, change string) (int, error) {
	fd, err := o.attempt(r, attr, change)
	if !errors.Is(err, unix.EOPNOTSUPP) || r.SidesSet || attr.Has(perfdata.FlagExcludeGuest) || IsSoftware(attr) {
		return fd, err
	}
	hostOnly := *attr
	hostOnly.Flags |= perfdata.FlagExcludeGuest
	fd, hostOnlyErr := o.attempt(r, &hostOnly, change+" with exclude_guest")
	if hostOnlyErr != nil {
		return -1, err
	}
	*attr = hostOnly
	return fd, nil
}

func (o *Opener) attempt(r Request, attr *perfdata.Attr, change string) (int, error) {
	open := o.Kernel
	if open == nil && r.Cgroup != nil {
		open = inCgroup(r.Cgroup)
	} else if open == nil {
		open = runningKernel
	}
	fd, err := open(attr, r.Tid, r.CPU, r.Group)
	if o.Log != nil {
		outcome := "ok"
		if err != nil {
			outcome = err.Error()
		}
		o.Log(fmt.Sprintf("open %s (type %d, config %#x, pid %d, cpu %d)%s: %s",
			r.Name, attr.Type, attr.Config, r.Tid, r.CPU, change, outcome))
	}
	return fd, err
}

// IsSoftware reports whether an event needs none of a PMU's counters.
func IsSoftware(attr *perfdata.Attr) bool {
	return attr.Type == perfdata.PMUSoftware || attr.Type == perfdata.PMUTracepoint || attr.Type == perfdata.PMUBreakpoint
}
