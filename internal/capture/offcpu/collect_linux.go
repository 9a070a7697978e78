package offcpu

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"hotbee/internal/capture/clock"
)

// stay tells one stay off the CPU from all others.
type stay struct {
	tid   int32
	since uint64
}

// Losses count what is missing.
type Losses struct {
	// Waits found the ring full.
	Waits uint64
	// Threads found no room, and were not followed.
	Threads uint64
	// UserStacks could not be read, of threads that waited at the start.
	UserStacks uint64
}

// Start begins to time waits, those that are under way too.
func (t *Tracer) Start() error {
	if err := t.loaded.Variables["enabled"].Set(uint32(1)); err != nil {
		return err
	}
	if err := t.findPresent(); err != nil {
		return fmt.Errorf("cannot find the threads that wait already: %w", err)
	}
	return t.eachOpen(func(e entry) {
		if h := e.header(); h.Found != 0 {
			stack, isReadable := t.completeStack(e)
			t.found[h.Tid] = stack
			if !isReadable {
				t.losses.UserStacks++
			}
		}
	})
}

func (t *Tracer) findPresent() error {
	iterator, err := link.AttachIter(link.IterOptions{Program: t.loaded.Programs["hotbee_waits_present"]})
	if err != nil {
		return err
	}
	defer iterator.Close()
	walk, err := iterator.Open()
	if err != nil {
		return err
	}
	defer walk.Close()
	_, err = io.Copy(io.Discard, walk)
	return err
}

// Stop ends the timing. The waits that were under way stay open until this moment.
func (t *Tracer) Stop() error {
	err := t.loaded.Variables["enabled"].Set(uint32(0))
	t.stoppedAt = clock.Now()
	time.Sleep(hookTime)
	return err
}

// hookTime is far longer than a hook runs.
const hookTime = time.Millisecond

// Ended hands over the waits that the kernel has sent. Each is valid during the call.
func (t *Tracer) Ended(take func(*Wait)) error {
	t.ring.SetDeadline(time.Unix(1, 0))
	// What arrives meanwhile is left for the next call.
	for left := t.ring.AvailableBytes(); left > 0; left -= len(t.record.RawSample) + ringHeaderSize {
		if err := t.ring.ReadInto(&t.record); errors.Is(err, os.ErrDeadlineExceeded) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot read the waits: %w", err)
		}
		take(t.ended(t.record.RawSample))
	}
	return nil
}

const ringHeaderSize = 8

func (t *Tracer) ended(e entry) *Wait {
	h := e.header()
	id := stay{h.Tid, h.Since}
	wait := h.between(max(h.Since, t.givenUntil[id]), h.Until)
	wait.End = h.Sent
	wait.Asleep += h.Carried.Asleep
	wait.Runnable += h.Carried.Runnable
	wait.Stack = t.stackOf(e)
	delete(t.givenUntil, id)
	if h.Found != 0 {
		delete(t.found, h.Tid)
	}
	if h.Key != 0 {
		first := wait
		first.Stack = wait.clone()
		t.firsts[h.Key%2][h.Key] = first
	}
	return &wait
}

// Open hands over what has passed of the long waits that are under way, and after Stop of all. Call Ended first.
func (t *Tracer) Open(take func(*Wait)) error {
	now := t.stoppedAt
	var shortest uint64
	if now == 0 {
		now = clock.Now()
		// One that may yet end as a short wait would be summed whole.
		shortest = t.longestSummed() + uint64(hookTime)
	}
	return t.eachOpen(func(e entry) {
		h := e.header()
		if h.Since+shortest > now {
			return
		}
		id := stay{h.Tid, h.Since}
		wait := h.between(max(h.Since, t.givenUntil[id]), now)
		wait.Stack = t.stackOf(e)
		t.givenUntil[id] = now
		take(&wait)
	})
}

// eachOpen reads in batches, since a walk by keys starts over whenever a thread exits under it.
func (t *Tracer) eachOpen(visit func(entry)) error {
	const batch = 64
	size := entrySize(t.options.CopyBytes)
	keys := make([]uint64, batch)
	values := reflect.MakeSlice(reflect.SliceOf(reflect.ArrayOf(size, reflect.TypeFor[byte]())), batch, batch)
	var cursor ebpf.MapBatchCursor
	for {
		count, err := t.loaded.Maps["threads"].BatchLookup(&cursor, keys, values.Interface(), nil)
		for i := range count {
			e := entry(values.Index(i).Bytes())
			if h := e.header(); h.Since != 0 && h.Until == 0 {
				visit(e)
			}
		}
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read the waits that are under way: %w", err)
		}
	}
}

// NextEpoch hands over the sums of the epoch before this one, and starts the next. Call Ended first.
func (t *Tracer) NextEpoch(take func(*Wait)) error {
	const batch = 1024
	parity := (t.epoch + 1) % 2
	source := t.loaded.Maps[[]string{"even_sums", "odd_sums"}[parity]]
	keys := make([]uint64, batch)
	sums := make([]sum, batch)
	var cursor ebpf.MapBatchCursor
	for done := false; !done; {
		count, err := source.BatchLookupAndDelete(&cursor, keys, sums, nil)
		done = errors.Is(err, ebpf.ErrKeyNotExist)
		if err != nil && !done {
			return fmt.Errorf("cannot read the sums of short waits: %w", err)
		}
		for i, key := range keys[:count] {
			wait, isKnown := t.firsts[parity][key]
			wait.Asleep, wait.Runnable = sums[i].Asleep, sums[i].Runnable
			if isKnown {
				take(&wait)
			} else if sums[i] != (sum{}) {
				t.losses.Waits++
			}
		}
	}
	clear(t.firsts[parity])
	t.epoch++
	return t.loaded.Variables["epoch"].Set(t.epoch)
}

// All hands over all waiting up to now, but for the short waits that are under way.
func (t *Tracer) All(take func(*Wait)) error {
	err := errors.Join(t.Ended(take), t.NextEpoch(take))
	time.Sleep(hookTime)
	return errors.Join(err, t.Ended(take), t.NextEpoch(take), t.Open(take))
}

// Losses are the totals so far.
func (t *Tracer) Losses() (Losses, error) {
	var lost struct{ Waits, Threads uint64 }
	err := t.loaded.Variables["lost"].Get(&lost)
	losses := t.losses
	losses.Waits += lost.Waits
	losses.Threads = lost.Threads
	return losses, err
}
