// Package waiting adds the event offcpu-time to a recording: the time that the target's threads spend off the CPU.
package waiting

import (
	"errors"
	"os"
	"slices"
	"time"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/offcpu"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/workflow/record"
)

// DefaultLongWait lets a thread have at most ten single waits a second.
const DefaultLongWait = 100 * time.Millisecond

const (
	// epochLength is for how long short waits are summed. It is just under the pump's longest sleep.
	epochLength = 200 * time.Millisecond
	// Waits that are under way are written in parts, so that they show in the time that they cover, and a killed
	// recorder loses little. Where there are many, the parts grow longer and so keep to a rate.
	shortestPart       = time.Second
	partBytesPerSecond = 256 << 10
)

// Request says whether waits are recorded.
type Request struct {
	// Beside adds them to the other events, or to cpu-clock. Otherwise only '-e offcpu-time' asks for them.
	Beside bool
	// LongWait is the length from which a wait is not summed with others.
	LongWait time.Duration
}

// IsWanted reports whether a recording with these events has waits.
func (r Request) IsWanted(events []string) bool {
	return r.Beside || slices.ContainsFunc(events, event.NamesWaits)
}

// Check refuses a target whose waits cannot be told from others.
func Check(target *record.Target) error {
	switch {
	case len(target.CPUs) > 0:
		return errors.New("a thread that waits is on no CPU, so waits cannot go with -C; use -a or -p")
	case len(target.Cgroups) > 0:
		return errors.New("waits cannot go with -G; record with --all-cgroups, and report with --sort cgroup")
	}
	return nil
}

// recorder is the waits of one recording.
type recorder struct {
	request Request
	event   *record.Event
	tracer  *offcpu.Tracer
	writer  writer

	started              bool
	epochAt, nextPartsAt time.Time
	announcedLost        uint64
}

// AddTo makes a recording honour a request.
func AddTo(options *record.Options, request Request) {
	if !request.IsWanted(options.Events) {
		return
	}
	if len(options.Events) == 0 {
		// Cycles could not be added to the time of waits.
		options.Events = []string{event.Fallback}
	}
	r := &recorder{request: request}
	options.Extensions = append(options.Extensions, &record.Extension{
		Plan:    r.plan,
		Opened:  r.load,
		Begin:   r.writer.begin,
		Tick:    r.tick,
		End:     r.end,
		Summary: r.writer.summary,
		Close:   r.close,
	})
}

// findEvent adds the event to a plan that lacks it.
func findEvent(p *record.Plan) (*record.Event, error) {
	named := slices.DeleteFunc(slices.Clone(p.Events), func(e *record.Event) bool { return !e.IsWaits })
	switch {
	case len(named) == 0:
		added := &record.Event{Event: event.Waits()}
		return added, p.Add(added)
	case len(named) > 1:
		return nil, errors.New(perfdata.OffCPUEvent + " can be recorded only once")
	case named[0].Prepare != nil:
		return nil, errors.New(perfdata.OffCPUEvent + " takes no filter; choose among the waits in 'hotbee report'")
	}
	return named[0], nil
}

func (r *recorder) plan(p *record.Plan) (err error) {
	r.event, err = findEvent(p)
	if err != nil {
		return err
	}
	r.event.External = true
	r.event.Switch = r.turn
	// Recent perf would take raw data for a sample of its own making.
	r.event.Attr.SampleType &^= perfdata.SampleRaw | perfdata.SampleAddr | perfdata.SampleDataSrc
	r.event.Attr.SampleType |= perfdata.SamplePeriod | perfdata.SampleWeight
	return nil
}

func (r *recorder) load(p *record.Plan) (err error) {
	if p.PerfClock || p.Clock != clock.Monotonic {
		return errors.New("waits are timed on the monotonic clock, so they cannot go with a hardware trace or another -k")
	}
	attr := &r.event.Attr
	options := offcpu.Options{
		AllTasks:  p.SystemWide,
		Tids:      p.Tids,
		Inherit:   p.Inherit,
		CopyBytes: attr.StackUser,
		Cgroups:   attr.SampleType&perfdata.SampleCgroup != 0,
		LongWait:  uint64(r.request.LongWait),
		RingBytes: p.Options.RingPages * os.Getpagesize() * len(p.CPUs),
	}
	if slices.Contains(p.Pids, p.Pid) {
		options.Tids = nil
		options.Command = p.Pid
	}
	r.tracer, err = offcpu.Load(options)
	if err != nil {
		return err
	}
	p.Wake = append(p.Wake, r.tracer.FD())
	r.writer.event = r.event
	return nil
}

func (r *recorder) turn(on bool) error {
	if !on {
		return r.tracer.Stop()
	}
	r.started = true
	r.epochAt = time.Now()
	r.nextPartsAt = r.epochAt.Add(shortestPart)
	return r.tracer.Start()
}

// tick lets a round end only with an epoch. A sum has the time of its first wait, and is written up to two epochs
// later, which is as late as perf allows a record to be.
func (r *recorder) tick(stream *record.Stream) error {
	if !r.started {
		return nil
	}
	if err := r.tracer.Ended(r.writer.write); err != nil {
		return err
	}
	now := time.Now()
	if now.Sub(r.epochAt) < epochLength {
		stream.ProlongRound()
		return nil
	}
	r.epochAt = now
	if now.After(r.nextPartsAt) {
		before := r.writer.bytes
		if err := r.tracer.Open(r.writer.write); err != nil {
			return err
		}
		paidOff := time.Duration(r.writer.bytes-before) * time.Second / partBytesPerSecond
		r.nextPartsAt = now.Add(max(shortestPart, paidOff) - epochLength/2)
	}
	return errors.Join(r.tracer.NextEpoch(r.writer.write), r.countLosses(stream, false))
}

func (r *recorder) end(stream *record.Stream, last bool) error {
	if !r.started {
		return nil
	}
	return errors.Join(r.tracer.All(r.writer.write), r.countLosses(stream, last))
}

func (r *recorder) countLosses(stream *record.Stream, last bool) error {
	losses, err := r.tracer.Losses()
	if losses.Waits > r.announcedLost {
		stream.Annex(&annex.Loss{Samples: losses.Waits - r.announcedLost})
		r.announcedLost = losses.Waits
	}
	if losses.UserStacks > 0 {
		stream.Note(profile.Notice{Kind: profile.FirstStacksDenied, Count: losses.UserStacks})
	}
	if losses.Threads > 0 && last {
		stream.Note(profile.Notice{Kind: profile.ThreadsNotFollowed, Count: losses.Threads})
	}
	return err
}

func (r *recorder) close() {
	if r.tracer != nil {
		r.tracer.Close()
	}
}
