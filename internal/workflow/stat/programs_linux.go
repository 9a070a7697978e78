package stat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/percall"
	"hotbee/internal/capture/runstats"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
)

// roomForLater is the number of functions that may be loaded after the start and still be measured.
// One program can have 256.
const roomForLater = 512

// programs counts per run of BPF programs and their functions.
type programs struct {
	calls
	refusal  error // why there is no meter
	measured []*programFunc
	room     int
	lastID   uint32
	wanted   []profile.Selector
	unseen   []profile.Selector // those that have matched nothing yet
	names    []string           // of all functions, to suggest one
	types    bpfinfo.TypesCache
	// handles keep the programs that are measured alive after their owners have let go.
	handles   map[uint32]*bpfinfo.Handle
	poller    *runstats.Poller // nil until the kernel's statistics are needed
	started   bool
	tailCalls tailCalls
}

type programFunc struct {
	*bpfprog.Func
	load   *profile.Load
	probed bool
	// polled says that the kernel's statistics stand in for probes, or for what those missed by coming late.
	polled bool
	runs   *annex.Timing // nil until they have been read
	notes  []profile.Notice
}

func (f *programFunc) programID() uint32 { return f.Program.Raw.ID }

func (p *programs) open() (err error) {
	p.wanted, err = selectorsOf(p.session.options.Programs)
	if err != nil {
		return err
	}
	p.unseen = slices.Clone(p.wanted)
	p.tailCalls.arrays = map[uint32]string{}
	p.types = bpfinfo.TypesCache{}
	p.handles = map[uint32]*bpfinfo.Handle{}
	found, err := p.findNew()
	if err != nil {
		return err
	}
	mayCome := p.session.workload != nil && !slices.ContainsFunc(p.unseen, isProgramID)
	if len(p.unseen) > 0 && !mayCome {
		return p.notFound()
	}
	if len(p.unseen) > 0 {
		// They count what a program does before it is noticed. They slow the probes too, so they precede calibration.
		if err := p.needStats(); err != nil {
			return err
		}
	}
	if err := p.openCounters(); err != nil {
		return err
	}
	p.room = len(found) + roomForLater
	p.refusal = p.openMeter(percall.Config{Funcs: p.room, Programs: true})
	if p.refusal == nil {
		p.refusal = p.meter.CalibratePrograms()
	}
	if p.refusal != nil {
		p.calls.close()
		p.session.warn(profile.Notice{Kind: profile.NoFentry, Cause: p.refusal.Error()})
	}
	for _, f := range found {
		if err := p.measure(f); err != nil {
			return err
		}
	}
	return nil
}

func (p *programs) notFound() error {
	name := string(p.unseen[0])
	if i := slices.IndexFunc(p.unseen, isProgramID); i >= 0 {
		return fmt.Errorf("no BPF program has the ID %s; 'hotbee prog list' shows them", p.unseen[i])
	}
	if hint := spelling.Hint(name, p.names); hint != "" {
		return fmt.Errorf("no BPF program or function is named %s%s", name, hint)
	}
	return fmt.Errorf("no BPF program or function is named %s; 'hotbee prog list' shows them", name)
}

// findNew returns the wanted functions of the programs that were loaded since its last call.
func (p *programs) findNew() (found []*programFunc, err error) {
	for id, err := range bpfinfo.Programs.IDs(p.lastID) {
		if err != nil {
			return nil, host.Explain(err, host.ReadBPF)
		}
		p.lastID = id
		handle, err := bpfinfo.OpenProgram(id)
		if err != nil {
			continue // it has gone
		}
		wanted := p.wantedIn(handle)
		if len(wanted) == 0 {
			handle.Close()
			continue
		}
		p.handles[id] = handle
		found = append(found, wanted...)
	}
	return found, nil
}

func (p *programs) wantedIn(handle *bpfinfo.Handle) (wanted []*programFunc) {
	raw, err := handle.Program()
	if err != nil {
		return nil
	}
	if _, known := p.types[raw.BTFID]; !known && raw.BTFID != 0 {
		clear(p.types) // the programs of one object come one after another
	}
	program, err := bpfprog.Parse(raw, p.types.Get(raw.BTFID), false)
	if err != nil {
		return nil
	}
	load := profile.LoadOf(program)
	if !p.started {
		p.names = append(p.names, profile.NamesIn([]*profile.Load{load})...)
	}
	var chosen []*bpfprog.Func
	for _, selector := range p.wanted {
		funcs := funcsOf(selector, load)
		if len(funcs) > 0 {
			chosen = append(chosen, funcs...)
			p.unseen = slices.DeleteFunc(p.unseen, func(unseen profile.Selector) bool { return unseen == selector })
		}
	}
	for _, f := range program.Funcs {
		if slices.Contains(chosen, f) {
			wanted = append(wanted, &programFunc{Func: f, load: load})
		}
	}
	return wanted
}

// probe gives a function probes of its own, or else notes why it cannot have them.
func (p *programs) probe(f *programFunc) {
	switch {
	case f.Program.BTF == nil || f.Name == "":
		f.notes = append(f.notes, profile.Notice{Kind: profile.FentryNeedsBTF})
	case f.Index > 0 && bpfasm.MayTailCall(f.Func):
		f.notes = append(f.notes, profile.Notice{Kind: profile.MakesTailCalls})
	default:
		err := p.meter.ProbeProgram(f.programID(), f.Name, len(p.measured))
		f.probed = err == nil
		if err != nil {
			f.notes = append(f.notes, profile.Notice{Kind: profile.FentryRefused, Cause: err.Error()})
		}
	}
}

func (p *programs) measure(f *programFunc) error {
	if slices.ContainsFunc(p.measured, func(known *programFunc) bool { return known.Func == f.Func }) {
		return nil
	}
	if len(p.measured) >= p.room {
		p.session.warn(profile.Notice{Kind: profile.TooManyPrograms, Limit: uint64(p.room)})
		p.releaseUnlessMeasured(f.programID())
		return nil
	}
	if p.meter != nil {
		p.probe(f)
	}
	p.measured = append(p.measured, f)
	p.tailCalls.expect()
	switch {
	case f.probed && p.started && f.Index == 0 && p.poller != nil:
		return p.poll(f)
	case f.probed && p.started:
		f.notes = append(f.notes, profile.Notice{Kind: profile.LoadedLate})
	case f.probed:
	case f.Index > 0:
		f.notes = append(f.notes, profile.Notice{Kind: profile.OnlyWholeProgram})
		return p.measure(&programFunc{Func: f.Program.Funcs[0], load: f.load})
	default:
		return p.poll(f)
	}
	return nil
}

// releaseUnlessMeasured lets go of a program, unless another of its functions still needs it.
func (p *programs) releaseUnlessMeasured(id uint32) {
	if !slices.ContainsFunc(p.measured, func(f *programFunc) bool { return f.programID() == id }) {
		p.handles[id].Close()
	}
}

// poll has the kernel's statistics count a program's runs.
func (p *programs) poll(f *programFunc) error {
	if err := p.needStats(); err != nil {
		return err
	}
	f.polled = true
	p.poller.Watch(f.programID())
	return nil
}

func (p *programs) needStats() (err error) {
	if p.poller == nil {
		p.poller, err = runstats.NewPoller()
	}
	return err
}

func (p *programs) start() error {
	if p.poller != nil {
		p.poller.Begin()
	}
	p.tailCalls.look(p.measured)
	p.started = true
	return p.enable(true)
}

func (p *programs) work(ctx context.Context) <-chan func() {
	if !slices.ContainsFunc(p.wanted, func(selector profile.Selector) bool { return !isProgramID(selector) }) {
		return nil
	}
	period := 50 * time.Millisecond
	if len(p.unseen) > 0 {
		period = time.Millisecond
	}
	jobs := make(chan func())
	go every(ctx, period, jobs, p.measureNew)
	return jobs
}

func (p *programs) measureNew() {
	found, err := p.findNew()
	for _, f := range found {
		err = errors.Join(err, p.measure(f))
	}
	if err != nil {
		p.session.warn(profile.Notice{Kind: profile.LaterProgramsFailed, Cause: err.Error()})
	}
	p.tailCalls.lookIfDue(p.measured)
}

func (p *programs) stop() error {
	err := errors.Join(p.readStats(), p.enable(false))
	p.tailCalls.look(p.measured)
	return err
}

func (p *programs) readStats() error {
	if p.poller == nil {
		return nil
	}
	if _, err := p.poller.Poll(); err != nil {
		return err
	}
	for _, f := range p.measured {
		if f.polled {
			f.runs = new(p.poller.Total(f.programID()))
		}
	}
	return nil
}

func (p *programs) interval() (*counts.Result, error) {
	if err := p.readStats(); err != nil {
		return nil, err
	}
	return p.sinceReported(p.read())
}

func (p *programs) total() (*counts.Result, error) {
	if len(p.measured) == 0 {
		command := p.session.options.Command[0]
		return nil, fmt.Errorf("nothing that %s loaded was seen to match: %w", command, p.notFound())
	}
	result, err := p.read()
	for i, f := range p.measured {
		target := &result.Targets[i]
		if f.probed && f.runs != nil && f.runs.Runs > target.Calls {
			target.Early = f.runs.Runs - target.Calls
			target.Calls = f.runs.Runs
		}
		p.tailCalls.qualify(f, target)
	}
	for _, selector := range p.unseen {
		notice := profile.Notice{Kind: profile.NeverLoaded, Names: []string{string(selector)}}
		result.Warnings = append(result.Warnings, notice)
	}
	return result, err
}

func (p *programs) read() (*counts.Result, error) {
	result := &counts.Result{Mode: counts.Programs, Events: p.events()}
	for _, f := range p.measured {
		target := counts.Target{Name: f.Label(), Load: f.load, Notes: f.notes}
		if f.probed {
			target.HasCalls = true
			target.HasReturns = true
			result.Targets = append(result.Targets, p.newTarget(target, new(p.meter.ProgramBias())))
			continue
		}
		target = p.newTarget(target, nil)
		if f.runs != nil {
			runs := f.runs.Runs
			wall := &target.Counters[0]
			target.HasCalls = true
			target.Calls = runs
			target.Finished = runs
			wall.Known = runs > 0
			wall.Measured = runs
			wall.Total = f.runs.Time
			wall.Sum = wall.Total
		}
		result.Targets = append(result.Targets, target)
	}
	if p.meter == nil {
		return result, nil
	}
	return result, p.fill(result)
}

func (p *programs) close() {
	p.calls.close()
	if p.poller != nil {
		p.poller.Close()
	}
	for _, handle := range p.handles {
		handle.Close()
	}
}
