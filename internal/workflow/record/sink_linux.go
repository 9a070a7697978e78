package record

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"hotbee/internal/base/outfile"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/buildcache"
)

// pressure is how far the sink is behind.
type pressure int

const (
	room pressure = iota
	noRoomForSamples
	noRoom
)

const (
	batchSize     = 1 << 20
	plainBacklog  = 2 << 20 // beyond it, batches wait compressed
	sampleBacklog = 16 << 20
	totalBacklog  = 24 << 20
	queueLength   = 8192
)

// sink writes windows on a goroutine of its own. Its methods are the pump's, and queue the work.
type sink struct {
	options    *Options
	events     []perfdata.Event
	features   perfdata.Features
	companions map[string]*outputFile
	wakePump   func()

	jobs     chan func() error
	backlog  atomic.Int64
	flushing atomic.Bool
	broken   chan struct{} // closed once err is set
	ended    chan struct{}

	// The rest belongs to the goroutine.
	stream    *os.File // a device or FIFO that was named as the path
	pipe      io.Writer
	names     *names
	window    *window
	published bool
	unpacked  []byte
	files     []string
	last      Window
	windows   int
	bytes     int64
	err       error
}

func newSink(s *Session, events []perfdata.Event, features perfdata.Features) (*sink, error) {
	options := &s.options
	k := &sink{
		options:    options,
		events:     events,
		features:   features,
		companions: s.companions,
		wakePump:   s.poller.Wake,
		pipe:       options.Pipe,
		jobs:       make(chan func() error, queueLength),
		broken:     make(chan struct{}),
		ended:      make(chan struct{}),
	}
	if options.Path != "" && outfile.IsStream(options.Path) {
		stream, err := outfile.OpenStream(options.Path)
		if err != nil {
			return nil, err
		}
		k.stream, k.pipe = stream, stream
	}
	if k.pipe != nil && options.Windows.enabled() {
		k.stream.Close()
		return nil, errors.New("a pipe cannot be cut into several recordings; write to a file")
	}
	go k.work()
	return k, nil
}

func (k *sink) work() {
	for job := range k.jobs {
		if k.err != nil {
			continue
		}
		k.err = job()
		if k.err != nil {
			close(k.broken)
			k.wakePump()
		}
	}
	if k.window != nil {
		k.last = k.window.outcome()
		k.bytes += k.last.Size
		k.window.close()
	}
	if k.names != nil {
		k.names.close()
	}
	if k.stream != nil {
		k.stream.Close()
	}
	close(k.ended)
}

func (k *sink) pressure() pressure {
	backlog := k.backlog.Load()
	queued := len(k.jobs)
	switch {
	case backlog > totalBacklog || queued > queueLength*3/4:
		return noRoom
	case backlog > sampleBacklog || queued > queueLength/2:
		return noRoomForSamples
	}
	return room
}

func (k *sink) failed() bool {
	select {
	case <-k.broken:
		return true
	default:
		return false
	}
}

func (k *sink) name() string { return cmp.Or(k.options.Path, "the recording") }

// explain words a failure to write.
func (k *sink) explain(err error) error {
	if err == nil {
		return nil
	}
	err = outfile.CannotWrite(k.name(), err)
	if k.published && k.pipe == nil && outfile.IsFull(err) {
		return fmt.Errorf("%w; the recording stops here, and what was written can be read", err)
	}
	return err
}

func (k *sink) useKernel(kernel *kallsyms.Table, now func() uint64) {
	k.jobs <- func() error {
		k.names = newNames(k.events, kernel, now)
		if k.options.BuildIDCache != "" {
			k.names.Cache = buildcache.NewFiller(k.options.BuildIDCache)
		}
		if k.options.keepsKernelCode() {
			k.names.KeepCode(k.names.code.read)
		}
		return nil
	}
}

func (k *sink) modulesChanged(change moduleChange) {
	k.queue(0, func() { k.names.modulesChanged(change) })
}

func (k *sink) begin(start *annex.Start) {
	k.jobs <- func() (err error) {
		k.published = false
		k.window, err = k.newWindow(start)
		return err
	}
}

// write copies a batch, so that a slow sink holds no more than it must, and returns the batch for reuse.
// Repeated records were in an earlier window.
func (k *sink) write(batch []byte, keepKernel []uint64, repeated bool) []byte {
	if k.backlog.Load() < plainBacklog {
		records := slices.Clone(batch)
		k.queue(len(records), func() { k.window.write(records, keepKernel, repeated) })
	} else {
		// It counts for an eighth at least, which bounds the time that the backlog takes to write.
		records := pack(batch)
		k.queue(max(len(records), len(batch)/8), func() {
			k.unpacked = records.appendTo(k.unpacked[:0])
			k.window.write(k.unpacked, keepKernel, repeated)
		})
	}
	if cap(batch) > 8*batchSize {
		return nil
	}
	return batch[:0]
}

func (k *sink) writePlain(data []byte) {
	k.queue(len(data), func() { k.window.writePlain(data) })
}

func (k *sink) queue(size int, write func()) {
	k.backlog.Add(int64(size))
	k.jobs <- func() error {
		write()
		k.backlog.Add(-int64(size))
		return nil
	}
}

// flush makes all that was written so far survive a kill.
func (k *sink) flush() {
	if !k.flushing.Swap(true) {
		k.jobs <- func() error {
			k.flushing.Store(false)
			return k.explain(k.window.flush())
		}
	}
}

// ready waits until the start of the first window is in its file. A pipe's reader is not waited for.
func (k *sink) ready() error {
	if k.pipe != nil {
		return nil
	}
	written := make(chan struct{})
	k.flush()
	k.jobs <- func() error {
		close(written)
		return nil
	}
	select {
	case <-written:
		return nil
	case <-k.broken:
		return k.err
	}
}

// publish gives the window's file its name.
func (k *sink) publish() {
	k.jobs <- func() error {
		if err := k.window.flush(); err != nil {
			return k.explain(err)
		}
		k.published = true
		if k.window.file != nil {
			k.window.file.companions = k.companions
			return k.window.file.publish()
		}
		return nil
	}
}

// end finishes the window, and then closes delivered unless that is nil.
func (k *sink) end(now uint64, delivered chan struct{}) {
	k.jobs <- func() error {
		w := k.window
		if err := w.finish(now, k.features); err != nil {
			return k.explain(err)
		}
		if w.file != nil && k.options.Windows.enabled() {
			if err := w.file.stamp(); err != nil {
				return err
			}
			k.keepNewest(w.file.path)
		} else if w.file != nil {
			w.file.locate()
		}
		k.window = nil
		k.last = w.outcome()
		k.windows++
		k.bytes += k.last.Size
		if err := w.close(); err != nil {
			return k.explain(err)
		}
		k.names.fillCache()
		if done := k.options.Windows.Done; done != nil {
			done(k.last)
		}
		if delivered != nil {
			close(delivered)
		}
		return nil
	}
}

// keepNewest takes note of a window's file, and removes the oldest if that makes too many.
func (k *sink) keepNewest(path string) {
	k.files = append(k.files, path)
	if most := k.options.Windows.MaxFiles; most > 0 && len(k.files) > most {
		_ = os.Remove(k.files[0]) // someone may have collected it
		k.files = k.files[1:]
	}
}

// finish waits for all work.
func (k *sink) finish(summary *Summary) error {
	k.abandon()
	summary.Last = k.last
	summary.Windows = k.windows
	summary.Bytes = k.bytes
	if k.names != nil && k.names.cacheErr != nil {
		notice := profile.Notice{Kind: profile.BinariesNotCached, Cause: k.names.cacheErr.Error()}
		summary.Remarks = append(summary.Remarks, notice)
	}
	return k.err
}

func (k *sink) abandon() {
	close(k.jobs)
	<-k.ended
}
