package record

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
)

// A recording can be narrowed to a user's processes, to a privilege level, or to cgroups.

// tasksOf leaves out the recorder, and a command that only sets the length of the recording.
func (p *Plan) tasksOf(uid uint32) (pids, tids []int, err error) {
	owned, err := procfs.ProcessesOf(uid)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list the processes: %w", err)
	}
	for _, pid := range owned {
		threads, err := procfs.Threads(pid) // it may have ended since
		if err == nil && pid != os.Getpid() && pid != p.Pid {
			pids = append(pids, pid)
			tids = append(tids, threads...)
		}
	}
	if len(pids) == 0 {
		return nil, nil, fmt.Errorf("user %d has no process; -u samples those that run already, and all that they start", uid)
	}
	return pids, tids, nil
}

func (p *Plan) setLevel(e *Event) error {
	var flag string
	switch p.Options.Level {
	case AnyLevel:
		return nil
	case UserLevel:
		flag = "--all-user"
		e.Attr.Flags |= perfdata.FlagExcludeKernel
	case KernelLevel:
		flag = "--all-kernel"
		e.Attr.Flags |= perfdata.FlagExcludeUser
	}
	e.LevelsSet = true
	if e.Attr.Has(perfdata.FlagExcludeKernel) && e.Attr.Has(perfdata.FlagExcludeUser) && !e.Attr.IsDummy() {
		return fmt.Errorf("%s and %s together leave nothing to sample; give one", e.Name, flag)
	}
	return nil
}

// checkNarrowing refuses events on which a level or a cgroup would have no effect.
func (p *Plan) checkNarrowing() error {
	if p.Options.Level == AnyLevel && len(p.Options.Target.Cgroups) == 0 {
		return nil
	}
	for _, e := range p.Events {
		if e.External || e.EveryTask && !e.Attr.IsDummy() {
			return fmt.Errorf("%s cannot go with -G, --all-user or --all-kernel, since BPF writes its samples", e.Name)
		}
	}
	return nil
}

// openCgroups opens each event's folder. They stay open for the CPUs that come online later.
func (set *eventSet) openCgroups() error {
	names := set.plan.Options.Target.Cgroups
	if len(names) == 0 {
		return nil
	}
	events := slices.DeleteFunc(slices.Clone(set.plan.Events), func(e *Event) bool { return e.EveryTask })
	if len(names) == 1 {
		names = slices.Repeat(names, len(events))
	}
	if len(names) != len(events) {
		return fmt.Errorf("-G takes one cgroup for all events or one for each of the %d, not %d", len(events), len(names))
	}
	set.cgroups = map[*Event]*os.File{}
	for i, e := range events {
		if names[i] == "" {
			continue
		}
		folder, err := openCgroup(names[i])
		if err != nil {
			return err
		}
		set.cgroups[e] = folder
	}
	return nil
}

// openCgroup takes a path below the hierarchy's mount point, with or without that in front.
func openCgroup(name string) (*os.File, error) {
	hierarchy := cgroupMounts()
	if len(hierarchy) == 0 {
		return nil, errors.New("-G needs the cgroup file system, which is not mounted")
	}
	path := name
	if top := hierarchy[0].Point; !strings.HasPrefix(name+"/", top+"/") {
		path = filepath.Join(top, name)
	}
	if _, err := os.Stat(filepath.Join(path, "cgroup.procs")); err != nil {
		return nil, fmt.Errorf("-G: %s is no cgroup; /proc/PID/cgroup names that of a process", path)
	}
	return os.Open(path)
}

func (set *eventSet) closeCgroups() {
	for _, folder := range set.cgroups {
		folder.Close()
	}
}
