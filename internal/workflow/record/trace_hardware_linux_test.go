package record

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/tracefs"
	"hotbee/internal/format/perfdata"
)

const simulatedPMU = 4242

// intelSysfs describes a Skylake, and armSysfs an ETMv4 with the kernel at EL1.
var intelSysfs = map[string]string{
	"format/pt": "config:0", "format/cyc": "config:1", "format/mtc": "config:9", "format/tsc": "config:10",
	"format/noretcomp": "config:11", "format/ptw": "config:12", "format/branch": "config:13",
	"format/mtc_period": "config:14-17", "format/cyc_thresh": "config:19-22", "format/psb_period": "config:24-27",
	"caps/mtc": "1", "caps/mtc_periods": "249", "caps/psb_cyc": "1", "caps/psb_periods": "3f",
	"caps/cycle_thresholds": "3fff", "caps/ptwrite": "0",
	"nr_addr_filters": "2", "max_nonturbo_ratio": "20", "tsc_art_ratio": "168:2",
}

func armSysfs(t *testing.T) map[string]string {
	files := map[string]string{
		"format/cycacc": "config:12", "format/timestamp": "config:28", "format/retstack": "config:29",
		"format/contextid": "config:14", "format/contextid1": "config:14", "format/contextid2": "config:15",
		"format/sinkid": "config2:0-31", "sinks/tmc_etr0": "0xbeef1234",
	}
	for _, cpu := range must(host.OnlineCPUs())(t) {
		for name, value := range map[string]string{
			"trcidr/trcidr0": "0x28000ea1", "trcidr/trcidr1": "0x4100f403", "trcidr/trcidr2": "0x488",
			"trcidr/trcidr8": "0x0", "mgmt/trcauthstatus": "0xcc",
		} {
			files[fmt.Sprintf("cpu%d/%s", cpu, name)] = value
		}
	}
	return files
}

// simulator is trace hardware. Its events are the running kernel's dummy events, so that their
// rings and control pages are real, and it plays the driver's part in the AUX area behind them.
type simulator struct {
	session *Session
	asked   perfdata.Attr
	filter  string
	cpus    map[int]int // by descriptor
	rings   []*simulatedRing

	mutex   sync.Mutex
	records []byte // wait for the next tick
}

type simulatedRing struct {
	control  *unix.PerfEventMmapPage
	data     []byte
	cpu      int
	writable bool
	written  uint64
}

// simulate makes options record on a PMU with these files.
func simulate(options *Options, pmu string, files map[string]string) *simulator {
	devices := fstest.MapFS{pmu + "/type": {Data: fmt.Append(nil, simulatedPMU)}}
	for name, text := range files {
		devices[pmu+"/"+name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	m := &simulator{cpus: map[int]int{}}
	options.Catalog = event.NewCatalog(devices, func() (*tracefs.FS, error) { return nil, fs.ErrNotExist })
	options.Kernel, options.Trace.Machine = m.open, m
	options.Extensions = append(options.Extensions, &Extension{
		Plan: func(p *Plan) error {
			m.session = p.session
			return nil
		},
		Tick: func(s *Stream) error {
			m.mutex.Lock()
			defer m.mutex.Unlock()
			s.Records(m.records)
			m.records = nil
			return nil
		},
	})
	return m
}

func (m *simulator) open(attr *perfdata.Attr, tid, cpu, group int) (int, error) {
	real := *attr
	real.Flags &^= perfdata.FlagTextPoke
	if attr.Type == simulatedPMU {
		m.asked = *attr
		real.Type, real.Config = perfdata.PMUSoftware, perfdata.SoftwareDummy
		real.Config2 = 0
		real.AuxWatermark = 0
	}
	fd, err := perfevent.Open(&real, tid, cpu, group)
	m.cpus[fd] = cpu
	return fd, err
}

func (m *simulator) Map(fd int, control *unix.PerfEventMmapPage, writable bool) ([]byte, error) {
	if size := control.Aux_size; size&(size-1) != 0 || control.Aux_offset != control.Data_offset+control.Data_size {
		return nil, unix.EINVAL
	}
	data, err := unix.Mmap(-1, 0, int(control.Aux_size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	m.rings = append(m.rings, &simulatedRing{control: control, data: data, cpu: m.cpus[fd], writable: writable})
	return data, err
}

func (m *simulator) SetFilter(_ int, filter string) error {
	if len(m.rings) > 0 && filter != m.filter {
		return errors.New("the descriptors have different filters")
	}
	m.filter = filter
	return nil
}

// Clock makes the counter the events' clock itself.
func (*simulator) Clock(*unix.PerfEventMmapPage) perfdata.TimeConv {
	return perfdata.TimeConv{Mult: 1 << 10, Shift: 10, HasZero: true}
}

func (m *simulator) Counter() uint64   { return m.session.now() }
func (*simulator) PicksTraceIDs() bool { return false }

// trace puts data in the first ring as the calling thread's, once there is room, and announces it.
func (m *simulator) trace(t *testing.T, data []byte, flags uint64) {
	t.Helper()
	ring, e := m.rings[0], m.session.plan.Events[0]
	size := uint64(len(ring.data))
	await(t, "room in the AUX ring", func() bool {
		m.session.poller.Wake()
		return !ring.writable || ring.written+uint64(len(data))-atomic.LoadUint64(&ring.control.Aux_tail) <= size
	})
	m.mutex.Lock()
	defer m.mutex.Unlock()
	origin := perfdata.Origin{
		Pid:  int32(unix.Getpid()),
		Tid:  int32(unix.Gettid()),
		CPU:  int32(max(ring.cpu, 0)),
		Time: m.Counter(),
		ID:   e.IDs[0],
	}
	aux := perfdata.Aux{Origin: origin, Offset: ring.written, Size: uint64(len(data)), Flags: flags}
	if ring.written == 0 {
		origin.Time = m.session.kernel.listedAt // before anything was traced
		m.records = (&perfdata.ItraceStart{Origin: origin, Pid: origin.Pid, Tid: origin.Tid}).Append(m.records, &e.Attr)
	}
	copy(ring.data, data[copy(ring.data[ring.written%size:], data):])
	head := ring.written + uint64(len(data))
	ring.written = head
	if ring.writable {
		m.records = aux.Append(m.records, &e.Attr)
	} else {
		head %= size // as Intel PT's driver has it
	}
	atomic.StoreUint64(&ring.control.Aux_head, head)
}
