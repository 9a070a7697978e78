package stat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hotbee/internal/capture/percall"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/profile"
)

// family is the processes that have probes. A probe is placed for one process, so that no other
// user of a library slows down, and each child gets its own when the kernel tells of the fork.
type family struct {
	requests <-chan percall.Request
	probed   map[int]bool // true for children
	passed   map[int]bool // children that have no probes
	ended    []int        // whose unfinished calls still take up room

	forks, crowded, landings int
}

func (f *functions) probeFamily(pids []int) (err error) {
	follows := !f.session.options.NoInherit && !f.session.options.AllCPUs
	f.family.probed = map[int]bool{}
	f.family.passed = map[int]bool{}
	f.family.requests, err = f.meter.Requests(follows)
	if err != nil {
		return err
	}
	for _, pid := range pids {
		for _, older := range procfs.Children(pid) {
			f.family.passed[older] = true
		}
		f.family.probed[pid] = false
		if err := f.probe(pid); err != nil {
			return err
		}
	}
	return nil
}

func (f *functions) probe(pid int) error {
	if err := f.meter.WatchForks(pid); err != nil {
		return err
	}
	for _, file := range f.files {
		if err := f.meter.Probe(pid, file.probes, file.plan.Sites()); err != nil {
			return fmt.Errorf("cannot probe %s: %w", file.name, err)
		}
	}
	return nil
}

func (f *functions) work(ctx context.Context) <-chan func() {
	jobs := make(chan func())
	go every(ctx, 250*time.Millisecond, jobs, f.forgetEnded)
	go func() {
		for {
			select {
			case request := <-f.family.requests:
				send(ctx, jobs, func() { f.serve(request) })
			case <-ctx.Done():
				return
			}
		}
	}()
	return jobs
}

func (f *functions) serve(request percall.Request) {
	if request.Landing == 0 {
		f.family.forks++
		f.probeChildren(request.Pid)
		return
	}
	// If any of this fails, the calls are reported as not seen to return.
	file, offset, err := f.files.openAt(request.Pid, request.Landing)
	if err != nil || f.family.landings >= currentLimits().landings {
		return
	}
	if f.session.options.AllCPUs {
		request.Pid = percall.EveryProcess
	}
	if site, ok := file.plan.AddLanding(offset, request.InGo); ok {
		f.family.landings++
		_ = f.meter.Probe(request.Pid, file.probes, []percall.Site{site})
	}
}

func (f *functions) probeChildren(parent int) {
	for _, child := range procfs.Children(parent) {
		if _, known := f.family.probed[child]; known || f.family.passed[child] {
			continue
		}
		if len(f.family.probed) > currentLimits().children {
			f.family.passed[child] = true
			f.family.crowded++
			continue
		}
		f.family.probed[child] = true
		if err := f.probe(child); err != nil && !errors.Is(err, percall.ErrGone) {
			f.session.warn(profile.Notice{Kind: profile.ChildFailed, Cause: err.Error()})
		}
		f.probeChildren(child)
	}
}

func (f *functions) forgetEnded() {
	for pid, isChild := range f.family.probed {
		if isChild && !procfs.IsAlive(pid) {
			f.meter.Unprobe(pid)
			delete(f.family.probed, pid)
			f.family.ended = append(f.family.ended, pid)
		}
	}
	for pid := range f.family.passed {
		if !procfs.IsAlive(pid) {
			delete(f.family.passed, pid)
		}
	}
	const worthASweep = 64
	if len(f.family.ended) >= worthASweep {
		f.meter.DropCalls(f.family.ended)
		f.family.ended = nil
	}
}

func (f *family) warnings() (warnings []profile.Notice) {
	if f.forks > 0 {
		warnings = append(warnings, profile.Notice{Kind: profile.ChildrenProbedLate, Count: uint64(f.forks)})
	}
	if f.crowded > 0 {
		warnings = append(warnings, profile.Notice{Kind: profile.ChildrenUnprobed, Count: uint64(f.crowded)})
	}
	return warnings
}
