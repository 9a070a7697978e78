package record

import (
	"slices"

	"hotbee/internal/capture/mounts"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// Cgroups returns an extension that records the cgroup of each sample's task.
func Cgroups() *Extension {
	supported := perfevent.CanSampleCgroups()
	var earlier []perfdata.Cgroup // as of the last window's start
	return &Extension{
		Plan: func(p *Plan) error {
			if !supported {
				return nil
			}
			p.Tracking |= perfdata.FlagCgroup // names those that are made later
			if p.Tracking&perfdata.FlagMmap == 0 {
				// The kernel's is_sb_event overlooks a CPU's event that tracks only cgroups.
				// It counts this flag, which alone brings no records.
				p.Tracking |= perfdata.FlagCommExec
			}
			for _, e := range p.Events {
				e.Attr.SampleType |= perfdata.SampleCgroup
			}
			return nil
		},
		Begin: func(s *Stream) error {
			if !supported {
				s.Note(profile.Notice{Kind: profile.NoCgroupsInSamples})
				return nil
			}
			present := presentCgroups()
			for _, cgroup := range withRemoved(present, earlier) {
				s.Records(cgroup.Append(nil, s.Attr()))
			}
			earlier = present
			return nil
		},
	}
}

// cgroupMounts are those of the hierarchy that has the perf_event controller, by which events and samples go.
func cgroupMounts() []mounts.Mount {
	if hierarchy := mounts.Of("cgroup", "perf_event"); hierarchy != nil {
		return hierarchy
	}
	return mounts.Of("cgroup2", "")
}

func presentCgroups() []perfdata.Cgroup {
	var cgroups []perfdata.Cgroup
	for _, mount := range cgroupMounts() {
		for folder := range mount.Folders() {
			cgroups = append(cgroups, perfdata.Cgroup{ID: folder.Inode, Path: folder.Inside})
		}
	}
	return cgroups
}

// withRemoved adds the cgroups that were removed during the last window, whose final samples may fall into the next.
func withRemoved(present, earlier []perfdata.Cgroup) []perfdata.Cgroup {
	isPresent := map[uint64]bool{}
	for _, cgroup := range present {
		isPresent[cgroup.ID] = true
	}
	cgroups := slices.Clone(present)
	for _, cgroup := range earlier {
		if !isPresent[cgroup.ID] {
			cgroups = append(cgroups, cgroup)
		}
	}
	return cgroups
}
