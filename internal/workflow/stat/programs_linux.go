package stat

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/runstats"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
)

// roomForLater is the number of functions that may be loaded after the start and still be measured.
const roomForLater = 64

// programs counts per run of BPF programs and their functions.
type programs struct {
	calls
	refusal  error // why there is no meter
	measured []*programFunc
	room     int
	lastID   uint32
	unseen   []string // the names that have matched nothing yet
	names    []string // of all functions, to suggest one
	types    bpfinfo.TypesCache
	// handles keep the programs that are measured alive after their owners have let go.
	handles map[uint32]*bpfinfo.Handle
	poller  *runstats.Poller // nil until the kernel's statistics are needed
	started bool
}

type programFunc struct {
	*bpfprog.Func
	probed bool
	// polled says that the kernel's statistics stand in for probes, or for what those missed by coming late.
	polled bool
	runs   *annex.Timing // nil until they have been read
	notes  []string
}

func (f *programFunc) programID() uint32 { return f.Program.Raw.ID }

func (p *programs) open() error {
	p.unseen = slices.Clone(p.session.options.Programs)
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
	p.refusal = p.openMeter(p.room, true)
	if p.refusal == nil {
		p.refusal = p.meter.CalibratePrograms()
	}
	if p.refusal != nil {
		p.calls.close()
		p.session.warn("there are only run counts and mean times, from the kernel's statistics, " +
			"since fentry and fexit do not work here: " + p.refusal.Error())
	}
	for _, f := range found {
		if err := p.measure(f); err != nil {
			return err
		}
	}
	return nil
}

func isProgramID(name string) bool {
	_, err := strconv.ParseUint(name, 10, 32)
	return err == nil
}

func (p *programs) notFound() error {
	name := p.unseen[0]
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
		for _, f := range wanted {
			found = append(found, &programFunc{Func: f})
		}
	}
	return found, nil
}

func (p *programs) wantedIn(handle *bpfinfo.Handle) (wanted []*bpfprog.Func) {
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
	for _, f := range program.Funcs {
		if !p.started {
			p.names = append(p.names, f.Label())
		}
		namesIt := func(name string) bool { return namesFunc(name, f) }
		if slices.ContainsFunc(p.session.options.Programs, namesIt) {
			wanted = append(wanted, f)
			p.unseen = slices.DeleteFunc(p.unseen, namesIt)
		}
	}
	return wanted
}

func namesFunc(name string, f *bpfprog.Func) bool {
	raw := f.Program.Raw
	if f.Index == 0 && (name == raw.Name || name == fmt.Sprint(raw.ID)) || name == f.Name || name == f.Symbol() {
		return true
	}
	matches, _ := path.Match(name, f.Label()) // a bad pattern matches nothing
	return matches && !strings.HasPrefix(raw.Name, "hotbee_")
}

// obstacle says why a function cannot have probes of its own, or is "".
func (p *programs) obstacle(f *programFunc) string {
	switch {
	case f.Program.BTF == nil || f.Name == "":
		return "it has no BTF, without which fentry and fexit cannot attach"
	case f.Index > 0 && bpfasm.MayTailCall(f.Func):
		return "it makes tail calls, and fentry on such a subprogram makes some kernels loop"
	}
	if err := p.meter.ProbeProgram(f.programID(), f.Name, len(p.measured)); err != nil {
		return "fentry and fexit cannot attach to it: " + err.Error()
	}
	return ""
}

func (p *programs) measure(f *programFunc) error {
	if slices.ContainsFunc(p.measured, func(known *programFunc) bool { return known.Func == f.Func }) {
		return nil
	}
	if len(p.measured) >= p.room {
		p.session.warn(fmt.Sprintf("only the first %d programs and functions were measured", p.room))
		p.releaseUnlessMeasured(f.programID())
		return nil
	}
	if p.meter != nil {
		obstacle := p.obstacle(f)
		f.probed = obstacle == ""
		if !f.probed {
			f.notes = append(f.notes, obstacle)
		}
	}
	p.measured = append(p.measured, f)
	switch {
	case f.probed && p.started && f.Index == 0 && p.poller != nil:
		return p.poll(f)
	case f.probed && p.started:
		f.notes = append(f.notes, "it was loaded after the start, and runs before its probes were in place are missing")
	case f.probed:
	case f.Index > 0:
		f.notes = append(f.notes, "only its whole program can be measured: see "+f.Program.Funcs[0].Label())
		return p.measure(&programFunc{Func: f.Program.Funcs[0]})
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
	p.started = true
	return p.enable(true)
}

func (p *programs) work(ctx context.Context) <-chan func() {
	if !slices.ContainsFunc(p.session.options.Programs, func(name string) bool { return !isProgramID(name) }) {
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
		p.session.warn(err.Error())
	}
}

func (p *programs) stop() error { return errors.Join(p.readStats(), p.enable(false)) }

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
	}
	for _, name := range p.unseen {
		result.Warnings = append(result.Warnings, "no BPF program or function named "+name+" was loaded")
	}
	return result, err
}

func (p *programs) read() (*counts.Result, error) {
	result := &counts.Result{Mode: counts.Programs, Events: p.events()}
	for _, f := range p.measured {
		target := counts.Target{
			Name:      f.Label(),
			Program:   f.Program.Funcs[0].Label(),
			ProgramID: f.programID(),
			Notes:     f.notes,
		}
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
