package percall

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

// EveryProcess stands for all processes, present and future.
const EveryProcess = 0

// ErrGone is the failure to probe a process that has ended.
var ErrGone = errors.New("the process has ended")

// siteValue is struct site.
type siteValue struct {
	Func                                int32
	Roles                               Role
	CostInside, CostAfter, CostReturned uint32
}

// File is a binary and the sites in it.
type File struct {
	path  string
	sites map[uint64]*knownSite // by offset
}

type knownSite struct {
	Site
	index uint32
}

// NewFile names a binary. The path must lead to the same file for as long as probes are added.
func NewFile(path string) *File { return &File{path: path, sites: map[uint64]*knownSite{}} }

type prober struct {
	bulk      bool
	program   *ebpf.Program
	siteCount uint32
	processes map[int]*probedProcess
	requests  *ringbuf.Reader
}

type probedProcess struct {
	links []io.Closer
	sites map[uint32]bool
}

// ProbesAreCheap says whether probes are removed all at once, and not at a fifth of a second each.
func ProbesAreCheap() bool { return canProbeInBulk() }

func (m *Meter) loadProbe() (err error) {
	p := &m.probes
	if p.program != nil {
		return nil
	}
	p.bulk = canProbeInBulk()
	p.processes = map[int]*probedProcess{}
	p.program, err = m.load("hotbee_probe", func(spec *ebpf.ProgramSpec) {
		if p.bulk {
			spec.AttachType = ebpf.AttachTraceUprobeMulti
		}
	})
	return err
}

// Probe places probes in one process. A site that is there already gains the new roles.
func (m *Meter) Probe(pid int, file *File, sites []Site) error {
	if err := m.loadProbe(); err != nil {
		return err
	}
	process := m.probes.processes[pid]
	if process == nil {
		process = &probedProcess{sites: map[uint32]bool{}}
		m.probes.processes[pid] = process
	}
	var entries, returns link.UprobeMultiOptions
	for _, site := range sites {
		known, err := m.define(file, site)
		if err != nil {
			return err
		}
		if !process.sites[known.index] {
			process.sites[known.index] = true
			cookie := uint64(pid)<<32 | uint64(known.index)
			entries.Addresses = append(entries.Addresses, site.Offset)
			entries.Cookies = append(entries.Cookies, cookie)
			if site.Roles&Sealed != 0 {
				const returnProbe = 1 << 31
				returns.Addresses = append(returns.Addresses, site.Offset)
				returns.Cookies = append(returns.Cookies, cookie|returnProbe)
			}
		}
	}
	entries.PID = uint32(pid)
	returns.PID = uint32(pid)
	err := m.attach(process, file.path, &entries, &returns)
	if err != nil && pid != EveryProcess && (errors.Is(err, unix.ESRCH) || hasEnded(pid)) {
		return ErrGone
	}
	return host.Explain(err, host.CreateProbe)
}

func hasEnded(pid int) bool { return errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

func (m *Meter) define(file *File, site Site) (*knownSite, error) {
	known := file.sites[site.Offset]
	switch {
	case known != nil && known.Roles&site.Roles == site.Roles:
		return known, nil
	case known != nil:
		known.Roles |= site.Roles
	case m.probes.siteCount == maxSites:
		return nil, fmt.Errorf("more than %d instructions would need a probe", maxSites)
	default:
		known = &knownSite{site, m.probes.siteCount}
		file.sites[site.Offset] = known
		m.probes.siteCount++
	}
	return known, m.maps.Maps["sites"].Put(known.index, m.costs.describe(known.Site))
}

func (m *Meter) attach(process *probedProcess, path string, entries, returns *link.UprobeMultiOptions) error {
	executable, err := link.OpenExecutable(path)
	if err != nil {
		return err
	}
	keep := func(attached link.Link, err error) error {
		if err == nil {
			process.links = append(process.links, attached)
		}
		return err
	}
	if len(returns.Addresses) > 0 {
		if err := keep(executable.UretprobeMulti(nil, m.probes.program, returns)); err != nil {
			return err
		}
	}
	if len(entries.Addresses) > 0 && m.probes.bulk {
		return keep(executable.UprobeMulti(nil, m.probes.program, entries))
	}
	for i, offset := range entries.Addresses {
		options := link.UprobeOptions{Address: offset, Cookie: entries.Cookies[i], PID: int(entries.PID)}
		if err := keep(executable.Uprobe("hotbee", m.probes.program, &options)); err != nil {
			return err
		}
	}
	return nil
}

// Unprobe lets go of a process's probes.
func (m *Meter) Unprobe(pid int) {
	if process := m.probes.processes[pid]; process != nil {
		m.release(process.links)
		delete(m.probes.processes, pid)
	}
	_ = m.maps.Maps["followed"].Delete(uint32(pid)) // it need not be there
}

// frameKey is struct frame_key.
type frameKey struct {
	Owner, Position uint64
	Pid, Link       uint32
}

// DropCalls frees the room of the calls that ended processes never finished.
func (m *Meter) DropCalls(pids []int) {
	frames := m.maps.Maps["frames"]
	var key frameKey
	var value []byte
	var stale []frameKey
	for entries := frames.Iterate(); entries.Next(&key, &value); {
		if slices.Contains(pids, int(key.Pid)) {
			stale = append(stale, key)
		}
	}
	for _, key := range stale {
		_ = frames.Delete(key) // an entry can be listed twice
	}
}

// Request is something that the probes cannot do themselves.
type Request struct {
	Pid int
	// Landing is the runtime address that a call which Escapes will return to. If it is 0, the process has forked.
	Landing uint64
	InGo    bool
}

// WatchForks has a process's forks show as Requests.
func (m *Meter) WatchForks(pid int) error { return m.maps.Maps["followed"].Put(uint32(pid), uint32(1)) }

// Requests starts to deliver the probes' requests, until Close. Call it once.
func (m *Meter) Requests(forks bool) (<-chan Request, error) {
	if forks {
		if err := m.hook("hotbee_fork"); err != nil {
			return nil, err
		}
	}
	reader, err := ringbuf.NewReader(m.maps.Maps["requests"])
	if err != nil {
		return nil, err
	}
	m.probes.requests = reader
	requests := make(chan Request, 1<<12)
	go func() {
		for {
			record, err := reader.Read()
			if errors.Is(err, os.ErrClosed) {
				return
			}
			if raw := record.RawSample; len(raw) >= 16 {
				order := binary.NativeEndian
				request := Request{
					Landing: order.Uint64(raw),
					Pid:     int(order.Uint32(raw[8:])),
					InGo:    order.Uint32(raw[12:]) != 0,
				}
				select {
				case requests <- request:
				default: // the calls concerned are reported as not seen to return
				}
			}
		}
	}()
	return requests, nil
}

func (m *Meter) closeProbes() {
	for pid := range m.probes.processes {
		m.Unprobe(pid)
	}
	if m.probes.requests != nil {
		m.probes.requests.Close()
	}
	m.probes.program.Close()
}
