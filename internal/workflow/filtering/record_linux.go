package filtering

import (
	"fmt"
	"os/exec"
	"slices"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/workflow/record"
)

// recording is the filters of one recording.
type recording struct {
	// lists has the events of each entry of Options.Events.
	lists [][]Event
	// unparsed has, for each spelling, the lists that record has yet to ask for.
	unparsed map[string][][]Event
	filters  []*filter.Filter
	set      *filter.Set
	summary  []string
}

// AddTo makes a recording honour a request, whose events are those of the options. It compiles what needs compiling.
func AddTo(options *record.Options, request Request) error {
	request.Events = options.Events
	if !request.Needed() {
		return nil
	}
	if tasks := slices.Concat(options.Target.Pids, options.Target.Tids); len(tasks) > 0 {
		request.Scope.Pid = tasks[0]
	} else if len(options.Command.Args) > 0 {
		request.Scope.Executable, _ = exec.LookPath(options.Command.Args[0]) // record explains a failure
	}
	catalog := event.HostCatalog()
	defer catalog.Close()
	events, err := Resolve(request, catalog)
	if err != nil {
		return err
	}
	r := &recording{unparsed: map[string][][]Event{}}
	options.Events = nil
	for i, spelled := range append(slices.Clip(request.Events), event.Default) {
		list := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Spec != i })
		if len(list) > 0 {
			options.Events = append(options.Events, spelled)
			r.lists = append(r.lists, list)
			r.unparsed[spelled] = append(r.unparsed[spelled], list)
		}
	}
	extension := &record.Extension{
		ParseEvent: r.parseEvent,
		Plan:       r.plan,
		End:        r.end,
		Summary:    func() []string { return r.summary },
		Close:      r.close,
	}
	options.Extensions = append([]*record.Extension{extension}, options.Extensions...)
	return nil
}

// parseEvent leaves ordinary events to record, which may replace cycles with a timer.
func (r *recording) parseEvent(spelled string, _ *record.Plan) (events []*record.Event, _ error) {
	if lists := r.unparsed[spelled]; len(lists) > 0 && event.NamesFilters(spelled) {
		for _, e := range lists[0] {
			events = append(events, &record.Event{Event: e.Event})
		}
		r.unparsed[spelled] = lists[1:]
	}
	return events, nil
}

func (r *recording) plan(p *record.Plan) (err error) {
	taken := make([]int, len(r.lists))
	var firstHook *record.Event
	for _, e := range p.Events {
		if e.Spec < 0 || taken[e.Spec] == len(r.lists[e.Spec]) {
			continue
		}
		f := r.lists[e.Spec][taken[e.Spec]].Filter
		taken[e.Spec]++
		if f == nil {
			continue
		}
		f.Event = e.Name
		r.filters = append(r.filters, f)
		e.Prepare = func(d record.Descriptor) error { return f.Prepare(d.FD, d.CPU) }
		weighs, weighsTime := f.Weighs()
		if !f.IsHook() && weighs {
			const text = "%s returns a weight, but the samples of %s have their own; only tracepoints and probes take one"
			return fmt.Errorf(text, f.Program.Name, e.Name)
		}
		if !f.IsHook() {
			p.Note(profile.Notice{Kind: profile.FilterBlindToBPF})
			continue
		}
		// BPF's samples have a period of 0. Without the field, readers take the attr's.
		f.Period = e.Attr.SamplePeriod
		e.Attr.SampleType &^= perfdata.SamplePeriod
		if weighs {
			e.Attr.SampleType |= perfdata.SamplePeriod
			e.Weigh, e.WeighsTime = f.TakeWeight, weighsTime
		}
		// The header still calls it a tracepoint.
		e.Attr.Type, e.Attr.Config = perfdata.PMUSoftware, perfdata.SoftwareBPFOutput
		e.EveryTask = true
		if firstHook == nil {
			firstHook = e
			e.Switch = func(on bool) error { return r.set.Switch(on) }
		}
	}
	if firstHook != nil && p.Options.Target.PerThread {
		return fmt.Errorf("%s cannot go with --per-thread, since BPF writes its samples to each CPU's ring", firstHook.Name)
	}
	target := filter.Target{
		AllTasks: p.SystemWide,
		Pids:     p.Pids,
		Tids:     p.Tids,
		CPUs:     p.Options.Target.CPUs,
		Inherit:  p.Inherit,
		FromExec: slices.Contains(p.Pids, p.Pid),
	}
	r.set, err = filter.Load(r.filters, filter.Options{Catalog: p.Catalog, Record: true, Target: target})
	return err
}

func (r *recording) end(stream *record.Stream, last bool) error {
	if !last {
		return nil
	}
	results, warnings, err := Results(r.set, r.filters)
	for _, warning := range warnings {
		stream.Note(warning)
	}
	r.summary = results
	return err
}

func (r *recording) close() {
	if r.set != nil {
		_ = r.set.Close() // the kernel frees all of it when the process ends
	}
}
