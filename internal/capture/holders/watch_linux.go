package holders

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"hotbee/internal/capture/clock"
	"hotbee/internal/format/annex"
)

// The kernel announces loads but not attachments, so a Watch polls. A load, which an attachment
// usually follows, or a new link starts quick scans for that program. Full scans catch the rest.
const (
	freshFor = 3 * time.Second
	// quickCredit is the rest that quick scans may owe, so that a burst of loads is still followed closely.
	quickCredit = 10 * time.Second
	maxFresh    = 1024
)

// Pace says how often a Watch looks.
type Pace struct {
	// firstDelay follows a load, and doubles up to pollInterval.
	firstDelay, pollInterval, fullInterval time.Duration
	// Each kind of scan pauses restFactor times the CPU time that it took.
	restFactor int
}

// Eager takes up to 0.5% of a CPU for each kind of scan. Leisurely takes a tenth of that, for what runs all day.
var (
	Eager     = Pace{5 * time.Millisecond, 100 * time.Millisecond, time.Second, 200}
	Leisurely = Pace{50 * time.Millisecond, 5 * time.Second, time.Minute, 2000}
)

// Watch follows the holders of all programs in the background.
type Watch struct {
	Pace
	stop          context.CancelFunc
	loaded        chan struct{}
	scanned, done chan struct{} // closed after the first full scan, and at the end

	mu    sync.Mutex
	fresh map[uint32]freshProgram
	known Table
	news  Table
}

// freshProgram was loaded lately, and is not yet known to be attached.
type freshProgram struct {
	loader int
	since  time.Time
}

// StartWatch starts with a full scan. Without the privilege to read programs, the Watch finds nothing.
func StartWatch(pace Pace) *Watch {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watch{
		Pace: pace,
		stop: stop, loaded: make(chan struct{}, 1), scanned: make(chan struct{}), done: make(chan struct{}),
		fresh: map[uint32]freshProgram{}, known: Table{}, news: Table{},
	}
	go w.run(ctx)
	return w
}

// Loaded tells the Watch of a new program, and of the process that loaded it.
func (w *Watch) Loaded(program uint32, loader int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.fresh) < maxFresh {
		w.fresh[program] = freshProgram{loader, time.Now()}
	}
	select {
	case w.loaded <- struct{}{}:
	default:
	}
}

// Unloaded spares the Watch from looking for a program.
func (w *Watch) Unloaded(program uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.fresh, program)
}

// News returns what was found since the last call.
func (w *Watch) News() []*annex.Holders {
	w.mu.Lock()
	defer w.mu.Unlock()
	news := w.news.copies()
	clear(w.news)
	return news
}

// Known returns all that was ever found about the programs that still exist.
func (w *Watch) Known() []*annex.Holders {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.known.copies()
}

func (t Table) copies() (list []*annex.Holders) {
	for _, id := range slices.Sorted(maps.Keys(t)) {
		list = append(list, &annex.Holders{
			ProgramID:   id,
			Owners:      slices.Clone(t[id].Owners),
			Attachments: slices.Clone(t[id].Attachments),
		})
	}
	return list
}

func (t Table) entry(program uint32) *annex.Holders {
	if t[program] == nil {
		t[program] = &annex.Holders{ProgramID: program}
	}
	return t[program]
}

// Stop ends the Watch, after waiting some time for its first full scan. It reports whether that finished.
func (w *Watch) Stop(patience time.Duration) (complete bool) {
	select {
	case <-w.scanned:
		complete = true
	case <-time.After(patience):
	}
	w.stop()
	<-w.done
	return complete
}

func (w *Watch) run(ctx context.Context) {
	defer close(w.done)
	runtime.LockOSThread() // for its CPU clock
	defer runtime.UnlockOSThread()
	var scanner Scanner
	rest, err := w.scan(ctx, &scanner, Scope{})
	close(w.scanned)
	if err != nil {
		return
	}
	nextFull := time.Now().Add(max(rest, w.fullInterval))
	quickOwed := time.Now()
	for delay := w.firstDelay; w.sleep(ctx, &delay); {
		now := time.Now()
		if now.After(nextFull) {
			rest, _ = w.scan(ctx, &scanner, Scope{})
			nextFull = time.Now().Add(max(rest, w.fullInterval))
		} else if quickOwed.Sub(now) < quickCredit {
			if scope := w.quickScope(scanner.newlyLinked(ctx)); len(scope.Programs) > 0 {
				rest, _ = w.scan(ctx, &scanner, scope)
				quickOwed = now.Add(max(quickOwed.Sub(now), 0) + rest)
			}
		}
	}
}

// sleep waits for delay and doubles it, but a load starts it again from the shortest.
func (w *Watch) sleep(ctx context.Context, delay *time.Duration) (awake bool) {
	select {
	case <-ctx.Done():
	case <-time.After(*delay):
		*delay = min(2**delay, w.pollInterval)
	case <-w.loaded:
		*delay = w.firstDelay
		select {
		case <-ctx.Done():
		case <-time.After(w.firstDelay):
		}
	}
	return ctx.Err() == nil
}

func (w *Watch) quickScope(linked []uint32) Scope {
	w.mu.Lock()
	defer w.mu.Unlock()
	scope := Scope{Quick: true, Programs: linked}
	for _, program := range linked {
		if known := w.known[program]; known != nil {
			for _, owner := range known.Owners {
				scope.Pids = append(scope.Pids, int(owner.Pid))
			}
		}
	}
	for program, fresh := range w.fresh {
		scope.Programs = append(scope.Programs, program)
		scope.Pids = append(scope.Pids, fresh.loader)
		if time.Since(fresh.since) > freshFor {
			delete(w.fresh, program)
		}
	}
	slices.Sort(scope.Pids)
	scope.Pids = slices.Compact(scope.Pids)
	return scope
}

// scan adds a scan's findings, and returns the rest that it has earned.
func (w *Watch) scan(ctx context.Context, scanner *Scanner, scope Scope) (rest time.Duration, err error) {
	start := clock.OwnThreadCPU()
	found, err := scanner.Scan(ctx, scope)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !scope.Quick && err == nil {
		maps.DeleteFunc(w.known, func(program uint32, _ *annex.Holders) bool { return found[program] == nil })
	}
	for program, holders := range found {
		for _, owner := range holders.Owners {
			if addOwner(w.known.entry(program), owner) {
				addOwner(w.news.entry(program), owner)
			}
		}
		for _, attachment := range holders.Attachments {
			if addAttachment(w.known.entry(program), attachment) {
				addAttachment(w.news.entry(program), attachment)
			}
			delete(w.fresh, program)
		}
	}
	return time.Duration(w.restFactor) * (clock.OwnThreadCPU() - start), err
}
