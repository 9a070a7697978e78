// Package agent samples the whole host without end. It serves what BPF costs as metrics, pushes it to an OTLP
// endpoint, and keeps it on disk.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/view/metrics"
	"hotbee/internal/view/otlp"
	"hotbee/internal/workflow/otlphttp"
	"hotbee/internal/workflow/record"
)

// Options describe an agent. It needs an Endpoint, an address to Listen at, or a folder to Keep recordings in.
type Options struct {
	Endpoint *otlphttp.Config
	// BufferBytes bounds the profiles that wait for the endpoint.
	BufferBytes int
	Listen      string
	// MaxSeries bounds the sets of labels that programs are told apart by.
	MaxSeries int
	Keep      Keep

	Event     string
	Frequency uint64
	// CountedShare is CountNever, CountSometimes or CountAlways.
	CountedShare float64
	// Interval is the longest time that one window covers.
	Interval time.Duration
	// Duration, if not 0, ends the agent.
	Duration time.Duration
	// Notify gets warnings, and Progress the start and how the endpoint answers. Both must be set.
	Notify   func(profile.Notice)
	Progress func(message string)
	// Kernel and Host are as for a recorder: they let a benchmark stand in for a larger machine.
	Kernel perfevent.OpenFunc
	Host   *host.State
}

// Result says what became of the windows.
type Result struct {
	otlphttp.Counts
	Kept, NotKept uint64
}

// closingPatience is how long the last profiles may take to leave.
const closingPatience = 5 * time.Second

type agent struct {
	options Options
	census  *census
	counter *counter
	// tallies go from the pump to the sink, one for each window.
	tallies queue
	store   *metrics.Store
	address string
	// sender and shelf are nil unless asked for.
	sender *otlphttp.Sender
	shelf  *shelf

	feed         *otlp.Feed
	complainedAt map[profile.NoticeKind]time.Time
}

// Run returns when ctx is done or the duration is over.
func Run(ctx context.Context, options Options) (result Result, err error) {
	// record would go on without programs' code, but an agent would then have nothing to tell.
	for _, err := range bpfinfo.Programs.IDs(0) {
		if err != nil {
			return result, host.Explain(err, host.ReadBPF)
		}
		break
	}
	defer tuneRuntime()()
	a := &agent{options: options, census: newCensus(), store: metrics.NewStore(options.MaxSeries, options.CountedShare)}
	a.complainedAt = map[profile.NoticeKind]time.Time{}
	a.counter = &counter{share: options.CountedShare, census: a.census, sums: map[uint32]annex.Timing{}}
	if options.Keep.Folder != "" {
		a.shelf, err = openShelf(options.Keep)
		if err != nil {
			return result, err
		}
		defer func() { result.Kept, result.NotKept = a.shelf.kept.Load(), a.shelf.failed.Load() }()
	}
	if options.Endpoint != nil {
		a.sender = otlphttp.NewSender(options.Endpoint, options.BufferBytes, options.Progress)
		a.feed = otlp.NewFeed(options.Frequency, options.Endpoint.Resource)
		defer func() { result.Counts = a.sender.Close(closingPatience) }()
	}
	if options.Listen != "" {
		server, err := a.serve()
		if err != nil {
			return result, err
		}
		defer server.Close()
	}
	_, err = record.Run(ctx, a.recordOptions())
	return result, err
}

// tuneRuntime yields to the user's own settings. Little is allocated, and most of what stays holds no pointer, so
// collecting often is cheap. Each of Go's processors has caches of its own, and a replay a worker for each.
func tuneRuntime() (undo func()) {
	const mostProcessors = 2
	host.AvoidHugePages()
	percent, processors := debug.SetGCPercent(50), runtime.GOMAXPROCS(0)
	if os.Getenv("GOGC") != "" {
		debug.SetGCPercent(percent)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(processors, mostProcessors))
	}
	return func() {
		debug.SetGCPercent(percent)
		runtime.GOMAXPROCS(processors)
	}
}

func (a *agent) recordOptions() record.Options {
	o := &a.options
	// A window that is full ends early. One has room for some seconds of samples on any host.
	cpus, _ := cmp.Or(o.Host, host.Current()).OnlineCPUs() // the recorder reports a failure
	const smallWindow = 1 << 20
	windowBytes := max(smallWindow, int64(len(cpus))<<15)
	own := &record.Extension{Plan: onlyKernel, Started: a.announce, End: a.endWindow}
	options := record.Options{
		Target: record.Target{AllCPUs: true}, Duration: o.Duration, OnlyAtWork: true,
		Events: []string{o.Event}, Frequency: o.Frequency, RingPages: ringPages(o.Frequency),
		Windows:    record.Windows{Every: o.Interval, Bytes: windowBytes, Done: a.deliver},
		Extensions: []*record.Extension{a.census.extension(), a.counter.extension(), own, record.Cgroups()},
		Notify:     o.Notify, Kernel: o.Kernel, Host: o.Host,
	}
	// Compressing a window as it grows costs a small host more CPU than it saves memory.
	if windowBytes > smallWindow {
		options.Compression = 1
	}
	return options
}

// ringPages holds a second of deep stacks.
func ringPages(frequency uint64) int {
	pages := 8
	for uint64(pages*os.Getpagesize()) < min(frequency, 4000)*512 {
		pages *= 2
	}
	return pages
}

// onlyKernel leaves out all that concerns user code, which would cost more than all the rest.
func onlyKernel(plan *record.Plan) error {
	if len(plan.Events) != 1 {
		return errors.New("the agent samples one event; on a hybrid CPU, name one PMU's or use cpu-clock")
	}
	const mappings = perfdata.FlagMmap | perfdata.FlagMmap2 | perfdata.FlagBuildID
	const threads = perfdata.FlagComm | perfdata.FlagCommExec | perfdata.FlagTask
	plan.Tracking &^= mappings | threads
	plan.Events[0].Attr.Flags |= perfdata.FlagExcludeUser | perfdata.FlagExcludeCallchainUser
	return nil
}

func (a *agent) announce(*record.Stream) error {
	// Reading the kernel's symbols and all programs has left much that will not be needed again.
	debug.FreeOSMemory()
	o := &a.options
	var uses []string
	if a.address != "" {
		uses = append(uses, "serving http://"+a.address+"/metrics")
	}
	if a.sender != nil {
		uses = append(uses, "sending to "+o.Endpoint.Endpoint())
	}
	if a.shelf != nil {
		uses = append(uses, "keeping recordings in "+o.Keep.Folder)
	}
	const text = "sampling %s at %d Hz on every CPU, and %s every %s"
	o.Progress(fmt.Sprintf(text, o.Event, o.Frequency, strings.Join(uses, ", and "), o.Interval))
	if a.sender != nil {
		a.sender.Greet()
	}
	return nil
}

func (a *agent) endWindow(stream *record.Stream, _ bool) error {
	t := a.census.closeWindow(stream, a.counter.take())
	t.update.LacksRuns = !a.counter.isCounting()
	a.tallies.push(t)
	return nil
}
