package agent

import (
	"cmp"
	"sync"
	"time"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/capture/clock"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/metrics"
	"hotbee/internal/view/otlp"
	"hotbee/internal/workflow/record"
)

// queue never makes the pump wait. It is as long as the sink's own queue, which is bounded.
type queue struct {
	mu      sync.Mutex
	waiting []*tally
}

func (q *queue) push(t *tally) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, t)
}

func (q *queue) pop() *tally {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return newTally()
	}
	first := q.waiting[0]
	q.waiting = q.waiting[1:]
	return first
}

// deliver hands a window to each of its uses. One that fails does not stop the others.
func (a *agent) deliver(window record.Window) {
	t := a.tallies.pop()
	t.update.At = time.Now().Add(-clock.Since(window.End))
	if err := a.replay(window, t); err != nil {
		a.complain(profile.Notice{Kind: profile.ProfileLost, Cause: err.Error()})
	}
	a.store.Apply(&t.update)
	if a.shelf == nil {
		return
	}
	packed, err := perfdata.Compressed(window.Data)
	if err == nil {
		err = a.shelf.add(packed, t.update.At)
	}
	if err != nil {
		a.complain(profile.Notice{Kind: profile.RecordingNotKept, Cause: err.Error()})
	}
}

// complain keeps a lasting fault from filling the log, and from hiding one of another kind.
func (a *agent) complain(notice profile.Notice) {
	if time.Since(a.complainedAt[notice.Kind]) > 10*time.Minute {
		a.complainedAt[notice.Kind] = time.Now()
		a.options.Notify(notice)
	}
}

func (a *agent) replay(window record.Window, t *tally) error {
	recording, err := window.Open("the agent's recording")
	if err != nil {
		return err
	}
	defer recording.Close()
	query := replay.Query{Stacks: true, WholeFunctions: true}
	if a.sender != nil {
		query.Buckets = otlp.Buckets
	}
	p, err := recording.Profile(query)
	if err != nil {
		return err
	}
	// The wall clock may have been set since the recording began.
	p.Header.Clock = record.ReadClocks()
	account := cost.Main(p)
	t.addSamples(account)
	if a.sender == nil {
		return nil
	}
	return a.push(account, window)
}

func (t *tally) addSamples(account *cost.Account) {
	t.update.LostSamples = account.Profile.Losses.Samples
	t.update.MissedPrograms = uint64(account.Profile.Losses.Programs)
	t.update.LacksSampledTime = !account.Event.IsTime
	if t.update.LacksSampledTime {
		return
	}
	for _, load := range account.Profile.Loads {
		labels, known := t.labels[load.ID]
		if !known {
			labels = metrics.Labels{Program: load.Name, Type: cmp.Or(load.Type, unknown), Hook: unknown, Owner: unknown}
		}
		t.add(labels, metrics.Usage{SampledTime: account.Usage(load).Sampled.Period})
	}
	t.update.HookTimes = map[string]uint64{}
	for _, hook := range account.Hooks {
		t.update.HookTimes[hook.Name] = hook.Weight.Period
	}
}

func (a *agent) push(account *cost.Account, window record.Window) error {
	counts := a.sender.Counts()
	span := profile.Span{Start: window.Start, End: window.End}
	data, err := a.feed.Encode(account, span, counts.Dropped+counts.Refused)
	if len(data) > 0 {
		a.sender.Send(data)
	}
	return err
}
