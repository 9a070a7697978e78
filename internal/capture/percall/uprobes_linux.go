package percall

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

// EveryProcess stands for all processes, present and future.
const EveryProcess = 0

// ErrGone is the failure to probe a process that has ended, or whose anchor has.
var ErrGone = errors.New("the process has ended")

// ErrRefused is the kernel's answer to a probe that lies outside its file, among other causes that it does not name.
var ErrRefused = errors.New("the kernel refuses a probe in that place")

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
	// bulkProgram is for uprobe_multi, and singleProgram for a perf event on each site.
	bulkProgram, singleProgram *ebpf.Program
	kprobeProgram              *ebpf.Program

	siteCount   uint32
	generations uint32
	processes   map[int]*probedProcess
	requests    *ringbuf.Reader
}

// processValue is struct process.
type processValue struct{ Anchor, Generation, OutlivesAnchor uint32 }

type probedProcess struct {
	processValue
	links []io.Closer
	sites map[uint32]bool
	// isBulk needs an anchor that leads its process, since uprobe_multi takes no other.
	isBulk bool
}

// Placement is sites of one file.
type Placement struct {
	File  *File
	Sites []Site
}

// ProbesAreCheap says whether probes are removed all at once, and not at a fifth of a second each.
func ProbesAreCheap() bool { return canProbeInBulk() }

func (m *Meter) probeProgram(isBulk bool) (_ *ebpf.Program, err error) {
	p := &m.probes
	if isBulk && p.bulkProgram == nil {
		p.bulkProgram, err = m.load("hotbee_probe", func(spec *ebpf.ProgramSpec) {
			spec.AttachType = ebpf.AttachTraceUprobeMulti
		})
	}
	if isBulk {
		return p.bulkProgram, err
	}
	if p.singleProgram == nil {
		p.singleProgram, err = m.load("hotbee_probe", nil)
	}
	return p.singleProgram, err
}

// Probe gives a process these probes in place of any that it has, and has it send Requests.
// They are tied to the anchor, which is one of its threads that runs.
func (m *Meter) Probe(pid, anchor int, placements []Placement) error {
	const generations = 1 << 15
	m.probes.generations++
	process := &probedProcess{
		processValue: processValue{Anchor: uint32(anchor), Generation: m.probes.generations % generations},
		sites:        map[uint32]bool{},
		isBulk:       anchor == pid && canProbeInBulk(),
	}
	if process.isBulk {
		process.OutlivesAnchor = 1
	}
	// Earlier probes that still work go on counting until all the new ones are there.
	meanwhile := process.processValue
	if earlier := m.probes.processes[pid]; earlier != nil {
		meanwhile.Generation = earlier.Generation
		defer m.release(earlier.links)
	}
	m.probes.processes[pid] = process
	known := m.maps.Maps["processes"]
	err := known.Put(uint32(pid), meanwhile)
	for _, placement := range placements {
		if err == nil {
			err = m.ProbeMore(pid, placement)
		}
	}
	return errors.Join(err, known.Put(uint32(pid), process.processValue))
}

// Reanchor names the thread for a process's later probes, and leaves those that it has. It reports false if
// those have gone with their anchor. The ones that stay do not reach code that is mapped from now on.
func (m *Meter) Reanchor(pid, anchor int) bool {
	process := m.probes.processes[pid]
	if process == nil || process.OutlivesAnchor == 0 {
		return false
	}
	process.isBulk = false
	process.Anchor = uint32(anchor)
	return m.maps.Maps["processes"].Put(uint32(pid), process.processValue) == nil
}

// ProbeMore adds to the probes of a process. A site that is there already gains the new roles.
func (m *Meter) ProbeMore(pid int, placement Placement) error {
	process := m.probes.processes[pid]
	if process == nil {
		return ErrGone
	}
	var entries, returns link.UprobeMultiOptions
	for _, site := range placement.Sites {
		known, err := m.define(placement.File, site)
		if err != nil {
			return err
		}
		if process.sites[known.index] {
			continue
		}
		process.sites[known.index] = true
		cookie := uint64(pid)<<32 | uint64(process.Generation)<<16 | uint64(known.index)
		entries.Addresses = append(entries.Addresses, site.Offset)
		entries.Cookies = append(entries.Cookies, cookie)
		if site.Roles&Sealed != 0 {
			const returnProbe = 1 << 31
			returns.Addresses = append(returns.Addresses, site.Offset)
			returns.Cookies = append(returns.Cookies, cookie|returnProbe)
		}
	}
	err := m.attach(process, placement.File.path, &returns, true)
	if err == nil {
		err = m.attach(process, placement.File.path, &entries, false)
	}
	if err != nil && pid != EveryProcess && (errors.Is(err, unix.ESRCH) || hasEnded(pid)) {
		return ErrGone
	}
	if errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("%w (%w)", ErrRefused, unix.EINVAL) // without the library's guesses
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

func (m *Meter) attach(process *probedProcess, path string, sites *link.UprobeMultiOptions, atReturn bool) error {
	if len(sites.Addresses) == 0 {
		return nil
	}
	program, err := m.probeProgram(process.isBulk)
	if err != nil {
		return err
	}
	executable, err := link.OpenExecutable(path)
	if err != nil {
		return err
	}
	attachAll, attachOne := executable.UprobeMulti, executable.Uprobe
	if atReturn {
		attachAll, attachOne = executable.UretprobeMulti, executable.Uretprobe
	}
	keep := func(attached link.Link, err error) error {
		if err == nil {
			process.links = append(process.links, attached)
		}
		return err
	}
	if process.isBulk {
		sites.PID = process.Anchor
		return keep(attachAll(nil, program, sites))
	}
	for i, offset := range sites.Addresses {
		options := link.UprobeOptions{Address: offset, Cookie: sites.Cookies[i], PID: int(process.Anchor)}
		if err := keep(attachOne("hotbee", program, &options)); err != nil {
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
	_ = m.maps.Maps["processes"].Delete(uint32(pid)) // it need not be there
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

func (m *Meter) closeProbes() {
	for pid := range m.probes.processes {
		m.Unprobe(pid)
	}
	if m.probes.requests != nil {
		m.probes.requests.Close()
	}
	m.probes.bulkProgram.Close()
	m.probes.singleProgram.Close()
}
