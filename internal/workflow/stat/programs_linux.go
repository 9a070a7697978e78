package stat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cilium/ebpf"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/base/spelling"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/runstats"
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
	types    map[uint32]*bpfprog.BTF
	stats    io.Closer
	started  bool
}

type programFunc struct {
	*bpfprog.Func
	handle *ebpf.Program // keeps the statistics readable after the program's owner has let go
	probed bool
	// first and last are the kernel's statistics at the start and the end, if they stand in for probes, or those came late.
	first, last *bpfprog.Info
	notes       []string
}

func (p *programs) open() error {
	p.unseen, p.types = slices.Clone(p.session.options.Programs), map[uint32]*bpfprog.BTF{}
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
	if p.refusal = p.openMeter(p.room, true); p.refusal == nil {
		p.refusal = p.meter.CalibratePrograms()
	}
	if p.refusal != nil {
		p.calls.close()
		p.session.warn("there are only run counts and mean times, from the kernel's statistics, since fentry and fexit do not work here: " + p.refusal.Error())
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
		handle, err := ebpf.NewProgramFromID(ebpf.ProgramID(id))
		if err != nil {
			continue // it has gone
		}
		wanted := p.wantedIn(handle)
		if len(wanted) == 0 {
			handle.Close()
		}
		for _, f := range wanted {
			found = append(found, &programFunc{Func: f, handle: handle})
		}
	}
	return found, nil
}

func (p *programs) wantedIn(handle *ebpf.Program) (wanted []*bpfprog.Func) {
	raw, err := bpfinfo.Program(handle.FD())
	if err != nil {
		return nil
	}
	if _, known := p.types[raw.BTFID]; !known && raw.BTFID != 0 {
		clear(p.types) // the programs of one object come one after another
		if object, err := bpfinfo.BTFByID(raw.BTFID); err == nil {
			p.types[raw.BTFID], _ = bpfprog.ParseBTF(object.ID, object.Data) // without it, the short name is left
		}
	}
	program, err := bpfprog.Parse(raw, p.types[raw.BTFID], false)
	if err != nil {
		return nil
	}
	for _, f := range program.Funcs {
		if !p.started {
			p.names = append(p.names, f.Label())
		}
		if slices.ContainsFunc(p.session.options.Programs, func(name string) bool { return namesFunc(name, f) }) {
			wanted = append(wanted, f)
			p.unseen = slices.DeleteFunc(p.unseen, func(name string) bool { return namesFunc(name, f) })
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
	if err := p.meter.ProbeProgram(f.handle, f.Name, len(p.measured)); err != nil {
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
		f.handle.Close()
		return nil
	}
	if p.meter != nil {
		obstacle := p.obstacle(f)
		if f.probed = obstacle == ""; !f.probed {
			f.notes = append(f.notes, obstacle)
		}
	}
	p.measured = append(p.measured, f)
	switch {
	case f.probed && p.started && f.Index == 0 && p.stats != nil:
		f.first = &bpfprog.Info{}
	case f.probed && p.started:
		f.notes = append(f.notes, "it was loaded after the start, and runs before its probes were in place are missing")
	case f.probed:
	case f.Index > 0:
		f.notes = append(f.notes, "only its whole program can be measured: see "+f.Program.Funcs[0].Label())
		return p.measure(&programFunc{Func: f.Program.Funcs[0], handle: f.handle})
	default:
		f.first = &bpfprog.Info{}
		return p.needStats()
	}
	return nil
}

func (p *programs) needStats() (err error) {
	if p.stats == nil {
		p.stats, err = runstats.Enable()
	}
	return err
}

func (p *programs) start() error {
	for _, f := range p.measured {
		if f.first != nil {
			info, err := bpfinfo.Info(f.handle.FD())
			if err != nil {
				return err
			}
			f.first = &info
		}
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
	for _, f := range p.measured {
		if f.first != nil {
			info, err := bpfinfo.Info(f.handle.FD())
			if err != nil {
				return err
			}
			f.last = &info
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
		return nil, fmt.Errorf("nothing that %s loaded was seen to match: %w", p.session.options.Command[0], p.notFound())
	}
	result, err := p.read()
	for i, f := range p.measured {
		if target := &result.Targets[i]; f.probed && f.last != nil && f.last.RunCount > target.Calls {
			target.Early, target.Calls = f.last.RunCount-target.Calls, f.last.RunCount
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
		target := counts.Target{Name: f.Label(), Program: f.Program.Funcs[0].Label(), ProgramID: f.Program.Raw.ID, Notes: f.notes}
		if f.probed {
			target.HasCalls, target.HasReturns = true, true
			result.Targets = append(result.Targets, p.newTarget(target, new(p.meter.ProgramBias())))
			continue
		}
		if target = p.newTarget(target, nil); f.last != nil {
			runs, wall := f.last.RunCount-f.first.RunCount, &target.Counters[0]
			target.HasCalls, target.Calls, target.Finished = true, runs, runs
			wall.Known, wall.Measured, wall.Total = runs > 0, runs, f.last.RunTime-f.first.RunTime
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
	if p.stats != nil {
		p.stats.Close()
	}
	for _, f := range p.measured {
		f.handle.Close()
	}
}
