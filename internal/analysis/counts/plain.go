package counts

import "time"

// The events that are no counters, by their Generic names.
const (
	durationTime = "duration_time"
	userTime     = "user_time"
	systemTime   = "system_time"
)

func (e Event) isTool() bool {
	return e.Generic == durationTime || e.Generic == userTime || e.Generic == systemTime
}

// SetToolTimes gives those events their values, once the times and the Command are set.
// CPU times are known only for a command as a whole.
func (r *Result) SetToolTimes() {
	times := map[string]time.Duration{durationTime: r.End - r.Start}
	if r.Command != nil && r.Command.IsTarget {
		times[userTime] = r.Command.User
		times[systemTime] = r.Command.System
	}
	r.eachCounter(func(e Event, c *Counter) {
		if value, isKnown := times[e.Generic]; isKnown {
			*c = Counter{Known: true, Enabled: value, Running: value}
			c.Total = uint64(value)
		}
	})
}

// Forget makes every count unknown.
func (r *Result) Forget() {
	r.End = r.Start
	r.eachCounter(func(_ Event, c *Counter) { *c = Counter{} })
}

func (r *Result) eachCounter(visit func(Event, *Counter)) {
	for _, target := range r.Targets {
		for i, e := range r.Events {
			visit(e, &target.Counters[i])
			for _, thread := range target.Threads {
				visit(e, &thread.Counters[i])
			}
		}
	}
}

// Rows are a target's threads where those were asked for in plain counting, which then shows no sum.
func (r *Result) Rows() []Target {
	if r.Mode == Plain && len(r.Targets[0].Threads) > 0 {
		return r.Targets[0].Threads
	}
	return r.Targets
}

// PlainUnit is the unit in which perf stat gives a total, and the factor that leads there or 0.
func (e Event) PlainUnit() (scale float64, unit string) {
	if e.IsTime {
		return 1e-6, "msec"
	}
	return e.Scale, e.Unit
}

// Absence is what perf stat gives in place of a total that is not known.
func (e Event) Absence() string {
	if e.Unsupported {
		return "<not supported>"
	}
	return "<not counted>"
}
