package perfevent

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/perfdata"
)

// Feature is a part of perf_event_attr that older kernels reject.
type Feature struct {
	Name    string
	Since   string // the first Linux release that has it
	Without string // what a recording then lacks; "" if nothing that a user would miss

	flags  perfdata.AttrFlags
	format perfdata.ReadFormat
}

// features is newest first, the order in which they are given up.
var features = []*Feature{
	{Name: "read_format lost", Since: "6.0", format: perfdata.ReadLost,
		Without: "samples lost in the last moments go uncounted"},
	{Name: "build_id", Since: "5.12", flags: perfdata.FlagBuildID,
		Without: "a binary that is replaced during the recording may be taken for its successor"},
	{Name: "text_poke", Since: "5.9", flags: perfdata.FlagTextPoke,
		Without: "changes to the kernel's code are not recorded"},
	{Name: "cgroup", Since: "5.7", flags: perfdata.FlagCgroup,
		Without: "cgroups are not named"},
	{Name: "bpf_event", Since: "5.1", flags: perfdata.FlagBPFEvent,
		Without: "BPF programs are found by polling, which misses short-lived ones without counting them"},
	{Name: "ksymbol", Since: "5.1", flags: perfdata.FlagKsymbol},
	{Name: "use_clockid", Since: "4.1", flags: perfdata.FlagUseClockID,
		Without: "times are on perf's own clock"},
}

func (f *Feature) usedBy(attr *perfdata.Attr) bool {
	return attr.Has(f.flags) || attr.ReadFormat&f.format != 0
}

func (f *Feature) remove(attr *perfdata.Attr) {
	attr.Flags &^= f.flags
	attr.ReadFormat &^= f.format
	if f.flags == perfdata.FlagUseClockID {
		attr.ClockID = 0
	}
}

// Opener opens events, and remembers what the kernel turned out to lack. Its zero value uses the running kernel.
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
	// AnyPrecision lets precise_ip fall until the PMU accepts it.
	AnyPrecision bool
}

// Missing lists the features that had to be given up.
func (o *Opener) Missing() []*Feature { return o.missing }

// Open switches features off, newest first, until the kernel accepts the event. If it never does,
// the attr is left as it was, nothing is remembered, and the error is the kernel's last errno.
func (o *Opener) Open(r Request) (int, error) {
	attr, missing := *r.Attr, slices.Clip(o.missing)
	for _, feature := range missing {
		feature.remove(&attr)
	}
	for change := ""; ; {
		fd, err := o.openAtBestPrecision(r, &attr, change)
		if err == nil {
			*r.Attr, o.missing = attr, missing
			return fd, nil
		}
		next := slices.IndexFunc(features, func(f *Feature) bool { return f.usedBy(&attr) })
		if next < 0 || !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.E2BIG) {
			return -1, err
		}
		features[next].remove(&attr)
		missing, change = append(missing, features[next]), " without "+features[next].Name
	}
}

func (o *Opener) openAtBestPrecision(r Request, attr *perfdata.Attr, change string) (int, error) {
	open := o.Kernel
	if open == nil {
		open = Open
	}
	for tried := *attr; ; {
		fd, err := open(&tried, r.Tid, r.CPU, r.Group)
		if o.Log != nil {
			outcome := "ok"
			if err != nil {
				outcome = err.Error()
			}
			o.Log(fmt.Sprintf("open %s (type %d, config %#x, pid %d, cpu %d)%s: %s", r.Name, tried.Type, tried.Config, r.Tid, r.CPU, change, outcome))
		}
		if err == nil {
			*attr = tried
		}
		if err == nil || !r.AnyPrecision || tried.Precise() == 0 {
			return fd, err
		}
		tried.SetPrecise(tried.Precise() - 1)
		change = fmt.Sprintf(" with precise_ip %d", tried.Precise())
	}
}
