package record

import (
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/mounts"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// Cgroups returns an extension that records the cgroup of each sample's task.
func Cgroups() *Extension {
	supported := perfevent.CanSampleCgroups()
	return &Extension{
		Plan: func(p *Plan) error {
			if !supported {
				return nil
			}
			p.Tracking |= perfdata.FlagCgroup // names those that are made later
			if p.Tracking&perfdata.FlagMmap == 0 && host.Current().KernelAtLeast(5, 9) {
				// The kernel's is_sb_event overlooks a CPU's event that tracks only cgroups.
				// This is the quietest flag it counts.
				p.Tracking |= perfdata.FlagTextPoke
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
			// A sample names a cgroup of the hierarchy that has the perf_event controller.
			hierarchy := mounts.Of("cgroup", "perf_event")
			if hierarchy == nil {
				hierarchy = mounts.Of("cgroup2", "")
			}
			for _, mount := range hierarchy {
				for folder := range mount.Folders() {
					cgroup := perfdata.Cgroup{ID: folder.Inode, Path: folder.Inside}
					s.Records(cgroup.Append(nil, s.Attr()))
				}
			}
			return nil
		},
	}
}
