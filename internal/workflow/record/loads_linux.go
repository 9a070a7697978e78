package record

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
)

// loadFeed reports the code that any process loads into the kernel or unloads, on rings of
// its own, so that a flood of samples cannot push these records out.
type loadFeed struct {
	opener  *perfevent.Opener
	attr    perfdata.Attr
	decoder *perfdata.Decoder
	rings   ringSet
	fds     []int
	cpus    map[int]*cpuWitness
	raw     []byte
	// skipPrograms leaves only the code that is no program, such as trampolines.
	skipPrograms bool
	// reportedLost is how many lost records are accounted for.
	reportedLost uint64
	toldLost     uint64
}

// cpuWitness tells whether a CPU's events still run: their time stands still once it has been offline.
type cpuWitness struct {
	fd      int
	enabled uint64
}

const loadFlags = perfdata.FlagKsymbol | perfdata.FlagBPFEvent

// open needs the privilege to watch whole CPUs. After a failure the feed is empty.
func (f *loadFeed) open(p *Plan) error {
	f.attr = perfdata.Attr{
		Type: perfdata.PMUSoftware, Config: perfdata.SoftwareDummy, ReadFormat: perfdata.ReadTimeEnabled | perfdata.ReadLost,
		SampleType: perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU,
		Flags:      perfdata.FlagDisabled | perfdata.FlagSampleIDAll | perfdata.FlagExcludeKernel | loadFlags,
	}
	p.setClock(&f.attr)
	f.skipPrograms = p.Options.OnlyPrograms != nil
	f.decoder = perfdata.NewDecoder([]perfdata.Event{{Attr: f.attr}})
	// Without CAP_IPC_LOCK these rings must leave room for the samples'.
	f.rings = ringSet{pages: 8, shrink: true}
	if host.Current().Has(host.CapIPCLock) {
		f.rings.pages = ringBytes / os.Getpagesize()
	}
	f.cpus = map[int]*cpuWitness{}
	cpus, err := host.OnlineCPUs()
	for _, cpu := range cpus {
		if err = f.openCPU(cpu); err != nil {
			f.close()
			*f = loadFeed{}
			break
		}
	}
	return err
}

// active is false without the privilege, and before Linux 5.1.
func (f *loadFeed) active() bool { return f.attr.Has(perfdata.FlagBPFEvent) }

func (f *loadFeed) openCPU(cpu int) error {
	fd, err := f.opener.Open(perfevent.Request{Name: "BPF loads", Attr: &f.attr, Tid: perfevent.Any, CPU: cpu, Group: perfevent.Any})
	if err != nil {
		return err
	}
	f.fds, f.cpus[cpu] = append(f.fds, fd), &cpuWitness{fd: fd}
	_, err = f.rings.join(fd, place{perfevent.Any, cpu})
	return err
}

// enable starts the feed. A CPU that is opened later starts at once: enabling a dead event would restart its time.
func (f *loadFeed) enable() error {
	f.attr.Flags &^= perfdata.FlagDisabled
	for _, witness := range f.cpus {
		if err := perfevent.Enable(witness.fd); err != nil {
			return fmt.Errorf("cannot watch for BPF programs: %w", err)
		}
	}
	return nil
}

// uncoveredCPUs are online, and have no event that ran since the last call.
func (f *loadFeed) uncoveredCPUs() []int {
	if len(f.cpus) == 0 {
		return nil
	}
	online, _ := host.OnlineCPUs()
	return slices.DeleteFunc(online, func(cpu int) bool {
		witness := f.cpus[cpu]
		return witness != nil && witness.running()
	})
}

func (w *cpuWitness) running() bool {
	var reading [3 * 8]byte
	if n, _ := unix.Read(w.fd, reading[:]); n < 16 {
		return false
	}
	before := w.enabled
	w.enabled = binary.NativeEndian.Uint64(reading[8:])
	return w.enabled > before
}

// drain appends the waiting records in the layout of attr, and counts those that were lost.
func (f *loadFeed) drain(dst []byte, attr *perfdata.Attr) (records []byte, lost uint64) {
	f.raw = f.raw[:0]
	for _, ring := range f.rings.rings {
		f.raw = ring.Drain(f.raw)
	}
	for _, record := range perfdata.Records(f.raw) {
		switch record.Type {
		case perfdata.RecordKsymbol:
			symbol, err := f.decoder.Ksymbol(record)
			if _, _, isProgram := bpfprog.SplitSymbol(symbol.Name); err == nil && (!isProgram || !f.skipPrograms) {
				dst = symbol.Append(dst, attr)
			}
		case perfdata.RecordBPFEvent:
			if event, err := f.decoder.BPFEvent(record); err == nil && !f.skipPrograms {
				dst = event.Append(dst, attr)
			}
		case perfdata.RecordLost:
			if loss, err := f.decoder.Lost(record); err == nil {
				f.toldLost += loss.Count
			}
		default:
		}
	}
	return dst, f.report(f.toldLost)
}

// untoldLost counts losses that no LOST record has followed yet.
func (f *loadFeed) untoldLost() uint64 {
	var total uint64
	for _, fd := range f.fds {
		total += perfevent.Lost(fd, &f.attr)
	}
	return f.report(total)
}

func (f *loadFeed) report(total uint64) uint64 {
	more := max(total, f.reportedLost) - f.reportedLost
	f.reportedLost += more
	return more
}

func (f *loadFeed) close() {
	f.rings.close()
	for _, fd := range f.fds {
		unix.Close(fd)
	}
}
