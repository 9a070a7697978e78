package replay

import (
	"errors"
	"io"
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
	"hotbee/internal/replay/scan"
	"hotbee/internal/symbols/timeline"
)

// following is the state of a recording that is read while it arrives.
type following struct {
	*scan.Follower
	// first is the step that opening took.
	first scan.Step
}

// Follow opens a stream without waiting for its end, where its format allows that. Such a recording serves
// only one call of Stream, without relative times. Until that returns it has only some of its loads, and no warnings.
// The name is for messages, or "-" for standard input.
func Follow(name string, stream io.Reader, options Options) (*Recording, error) {
	if name == "-" {
		name = stdinName
	}
	opened, err := perfdata.FollowStream(stream, scan.NeedsEnd())
	if err != nil || !opened.IsFollowed() {
		return load(name, opened, err, options)
	}
	file := &records.File{File: opened, Name: name}
	follower := scan.Follow(file, options.Symbols)
	first, err := follower.Next()
	if err != nil {
		follower.Stop()
		return nil, records.CannotRead(name, errors.Join(err, opened.Close()))
	}
	r := newRecording(file, follower.Result, options.Symbols)
	r.following = &following{Follower: follower, first: first}
	return r, nil
}

// IsFollowed reports whether the recording is read while it arrives.
func (r *Recording) IsFollowed() bool { return r.following != nil }

// follow prints each step's records that are due. What addresses mean changes between steps, so each has its own table.
func (s *streamer) follow(also []perfdata.RecordType) (warnings []profile.Notice, err error) {
	r := s.r
	waiting := backlog{oldest: timeline.Forever}
	step := r.following.first
	for {
		for _, block := range step.Blocks {
			waiting.add(r, block, also)
		}
		budget := r.file.NewBudget()
		err := s.print(budget, func(emit func([]timedRecord) bool) { waiting.emitBefore(step.Horizon, emit) })
		switch {
		case err != nil || step.Horizon == timeline.Forever:
			return warnings, err
		case budget.IsSpent():
			return warnings, records.CannotRead(r.Name, budget.Refusal(spentOnStacks))
		}
		if waiting.size() > budget.Ample() {
			warnings = []profile.Notice{{Kind: profile.OrderOverBudget}}
			r.following.StopWaiting()
		}
		step, err = r.following.Next()
		if err != nil {
			return warnings, records.CannotRead(r.Name, err)
		}
		r.machine.Kernel, r.machine.Loads = r.scanned.Kernel, r.scanned.Loads.All
	}
}

// NeedsEnd reports whether the query chooses samples by where they are in the whole recording.
func (q *Query) NeedsEnd() bool {
	return slices.ContainsFunc(q.OnlyTimes, func(span TimeRange) bool { return span.Relative })
}
