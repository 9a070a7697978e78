// Package agent samples the whole host without end, and pushes what BPF costs to an OTLP endpoint.
package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/host"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/otlp"
	"hotbee/internal/workflow/otlphttp"
	"hotbee/internal/workflow/record"
)

// Options describe an agent.
type Options struct {
	Endpoint  *otlphttp.Config
	Event     string
	Frequency uint64
	// Interval is the longest time that one profile covers.
	Interval time.Duration
	// Duration, if not 0, ends the agent.
	Duration time.Duration
	// BufferBytes bounds the profiles that wait for the endpoint.
	BufferBytes int
	// Notify gets warnings, and Progress the start and how the endpoint answers. Both must be set.
	Notify   func(profile.Notice)
	Progress func(message string)
}

const (
	// windowBytes ends a window early, which keeps memory flat however many programs come and go.
	windowBytes = 1 << 20
	// closingPatience is how long the last profiles may take to leave.
	closingPatience = 5 * time.Second
)

// Run returns when ctx is done or the duration is over, with what became of the profiles.
func Run(ctx context.Context, options Options) (otlphttp.Counts, error) {
	// record would go on without programs' code, but an agent would then have nothing to tell.
	for _, err := range bpfinfo.Programs.IDs(0) {
		if err != nil {
			return otlphttp.Counts{}, host.Explain(err, host.ReadBPF)
		}
		break
	}
	if os.Getenv("GOGC") == "" {
		// Little is allocated, and most of what stays holds no pointer, so collecting often is cheap.
		defer debug.SetGCPercent(debug.SetGCPercent(40))
	}

	a := &agent{options: options, sender: otlphttp.NewSender(options.Endpoint, options.BufferBytes, options.Progress)}
	_, err := record.Run(ctx, record.Options{
		Target: record.Target{AllCPUs: true}, Duration: options.Duration,
		Events: []string{options.Event}, Frequency: options.Frequency, RingPages: ringPages(options.Frequency),
		Windows:    record.Windows{Every: options.Interval, Bytes: windowBytes, Done: a.push},
		Extensions: []*record.Extension{{Plan: onlyKernel, Started: a.announce}, record.Cgroups()},
		Notify:     options.Notify,
	})
	return a.sender.Close(closingPatience), err
}

// ringPages holds two seconds of deep stacks.
func ringPages(frequency uint64) int {
	pages := 8
	for uint64(pages*os.Getpagesize()) < min(frequency, 4000)*1024 {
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

type agent struct {
	options Options
	sender  *otlphttp.Sender
	greeted bool
}

func (a *agent) announce(*record.Stream) error {
	o := &a.options
	o.Progress(fmt.Sprintf("sampling %s at %d Hz on every CPU, and sending to %s every %s",
		o.Event, o.Frequency, o.Endpoint.Endpoint(), o.Interval))
	return nil
}

func (a *agent) push(window record.Window) {
	data, samples, err := a.encode(window)
	switch {
	case err != nil:
		a.options.Notify(profile.Notice{Kind: profile.ProfileLost, Cause: err.Error()})
	case samples > 0 || !a.greeted: // the first goes even if empty, so that a wrong setting shows at once
		a.greeted = true
		a.sender.Send(data)
	}
}

func (a *agent) encode(window record.Window) (data []byte, samples uint64, err error) {
	recording, err := replay.OpenBytes("the agent's recording", window.Data, replay.Options{})
	if err != nil {
		return nil, 0, err
	}
	defer recording.Close()
	p, err := recording.Profile(replay.Query{Stacks: true, WholeFunctions: true})
	if err != nil {
		return nil, 0, err
	}
	// The wall clock may have been set since the recording began.
	p.Header.Clock = &perfdata.ClockReference{WallTime: uint64(time.Now().UnixNano()), RawTime: clock.Now()}
	counts := a.sender.Counts()
	return otlp.Encode(cost.Main(p), otlp.Options{
		OnlyBPF: true, Start: window.Start, End: window.End,
		Resource: a.options.Endpoint.Resource, DroppedProfiles: counts.Dropped + counts.Refused,
	})
}
