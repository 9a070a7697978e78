package perfevent

import (
	"errors"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/perfdata"
)

// Feature is a part of perf_event_attr that older kernels reject.
type Feature struct {
	Name    string
	Since   string // the first Linux release that has it
	Without Lack

	flags  perfdata.AttrFlags
	format perfdata.ReadFormat
}

// Lack is what a recording goes without, where the kernel rejects a feature.
type Lack int

// The lacks.
const (
	LacksNothing Lack = iota // that a user would miss
	LacksLostCount
	LacksBuildIDs
	LacksTextPokes
	LacksCgroups
	LacksBPFEvents
	LacksClockID
)

// features is newest first, the order in which they are given up.
var features = []*Feature{
	{Name: "read_format lost", Since: "6.0", format: perfdata.ReadLost, Without: LacksLostCount},
	{Name: "build_id", Since: "5.12", flags: perfdata.FlagBuildID, Without: LacksBuildIDs},
	{Name: "text_poke", Since: "5.9", flags: perfdata.FlagTextPoke, Without: LacksTextPokes},
	{Name: "cgroup", Since: "5.7", flags: perfdata.FlagCgroup, Without: LacksCgroups},
	{Name: "bpf_event", Since: "5.1", flags: perfdata.FlagBPFEvent, Without: LacksBPFEvents},
	{Name: "ksymbol", Since: "5.1", flags: perfdata.FlagKsymbol},
	{Name: "use_clockid", Since: "4.1", flags: perfdata.FlagUseClockID, Without: LacksClockID},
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

// nextToGiveUp is the newest feature that may be to blame for a refusal, or nil.
func nextToGiveUp(attr *perfdata.Attr, refusal error) *Feature {
	if !errors.Is(refusal, unix.EINVAL) && !errors.Is(refusal, unix.E2BIG) {
		return nil
	}
	for _, feature := range features {
		if feature.flags == perfdata.FlagUseClockID && hasChosenClock(attr) {
			continue
		}
		if feature.usedBy(attr) {
			return feature
		}
	}
	return nil
}

// CanSampleCgroups reports whether samples can have their task's cgroup.
func CanSampleCgroups() bool {
	attr := perfdata.Attr{
		Type:       perfdata.PMUSoftware,
		Config:     perfdata.SoftwareDummy,
		SampleType: perfdata.SampleCgroup,
		Flags:      perfdata.FlagDisabled | perfdata.FlagExcludeKernel,
	}
	fd, err := Open(&attr, ownThread, Any, Any)
	if err == nil {
		unix.Close(fd)
	}
	return !errors.Is(err, unix.EINVAL) // opening the real events explains any other refusal
}
