package features

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

const userOnly = perfdata.FlagExcludeKernel | perfdata.FlagExcludeHV

func tryEvent(attr perfdata.Attr, tid, cpu int) error {
	attr.Flags |= perfdata.FlagDisabled
	fd, err := perfevent.Open(&attr, tid, cpu, perfevent.Any)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func tryOwnEvent(kind uint32, flags perfdata.AttrFlags) error {
	return tryEvent(perfdata.Attr{Type: kind, SamplePeriod: 1e6, Flags: flags}, 0, perfevent.Any)
}

// HasEvent tries an event on the calling thread, without ever enabling it. An error means that it could not tell.
func HasEvent(attr perfdata.Attr) (bool, error) {
	// Some PMUs cannot leave out the kernel, and some users must.
	err := tryEvent(attr, 0, perfevent.Any)
	if err != nil {
		attr.Flags |= userOnly
		err = tryEvent(attr, 0, perfevent.Any)
	}
	switch {
	case err == nil:
		return true, nil
	case perfevent.IsUnsupported(err):
		return false, nil
	}
	return false, host.Explain(err, host.SampleUser)
}

// UserSampling is sampling one's own processes in user mode.
func UserSampling() Result {
	err := tryOwnEvent(perfdata.PMUSoftware, userOnly)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.ENODEV) {
		return absent("this kernel or sandbox has no perf events (CONFIG_PERF_EVENTS)", "")
	}
	result := tried(err, host.SampleUser)
	if rate, ok := host.Sysctl("kernel.perf_event_max_sample_rate"); ok && err == nil {
		result.Detail = fmt.Sprintf("at up to %d Hz", rate)
	}
	return result
}

// KernelSampling is sampling in kernel mode, where BPF programs run.
func KernelSampling() Result { return tried(tryOwnEvent(perfdata.PMUSoftware, 0), host.SampleKernel) }

// CPUSampling is sampling whatever runs on a CPU.
func CPUSampling() Result {
	cpus, err := host.OnlineCPUs()
	if err != nil || len(cpus) == 0 {
		return Result{Detail: "the list of CPUs in /sys is unreadable"}
	}
	dummy := perfdata.Attr{Type: perfdata.PMUSoftware, Config: perfdata.SoftwareDummy, Flags: userOnly}
	return tried(tryEvent(dummy, perfevent.Any, cpus[0]), host.SampleCPUs)
}

// HardwareCounters is sampling on CPU cycles.
func HardwareCounters(catalog *event.Catalog) Result {
	var names []string
	for _, pmu := range catalog.CorePMUs() {
		names = append(names, pmu.Name)
	}
	err := tryOwnEvent(perfdata.PMUHardware, userOnly)
	switch {
	case err == nil:
		return present(strings.Join(names, ", "))
	case len(names) == 0:
		const fix = "enable the VM's virtual PMU, or use bare metal"
		return absent("no PMU, as on most virtual machines; record uses cpu-clock", fix)
	case errors.Is(err, unix.EOPNOTSUPP):
		return absent("the PMU counts but cannot interrupt; record uses cpu-clock", "")
	default:
		return unlessDenied(err, host.SampleUser)
	}
}

// HardwareTrace is Intel PT or CoreSight.
func HardwareTrace(catalog *event.Catalog) Result {
	for _, name := range []string{"intel_pt", "cs_etm"} {
		if catalog.PMU(name) != nil {
			return present(name)
		}
	}
	return absent("neither Intel PT nor CoreSight", "")
}

// KernelSymbols is seeing addresses in /proc/kallsyms.
func KernelSymbols() Result {
	file, err := os.Open("/proc/kallsyms")
	if errors.Is(err, fs.ErrNotExist) {
		return absent("this kernel has no /proc/kallsyms (CONFIG_KALLSYMS)", "")
	}
	if err != nil {
		return tried(err, host.SeeAddresses)
	}
	defer file.Close()
	// Per-CPU variables come first and may truly be at 0, so ask the first function.
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if columns := strings.Fields(lines.Text()); len(columns) > 2 && strings.EqualFold(columns[1], "t") {
			if strings.Trim(columns[0], "0") == "" {
				return tried(fs.ErrPermission, host.SeeAddresses)
			}
			return present("")
		}
	}
	return absent("/proc/kallsyms is empty, as some containers make it", "")
}

// Tracepoints is reading the kernel's list of tracepoints.
func Tracepoints(catalog *event.Catalog) Result {
	tracing, err := catalog.Tracing()
	if err != nil {
		return tried(err, host.ReadTracefs)
	}
	all, err := tracing.Match("*", "*")
	if err != nil {
		return tried(err, host.ReadTracefs)
	}
	return present(strconv.Itoa(len(all)) + " of them")
}

// Probes is creating a "kprobe" or a "uprobe".
func Probes(catalog *event.Catalog, kind string) Result {
	pmu := catalog.PMU(kind)
	if pmu == nil {
		return absent("this kernel was built without CONFIG_"+strings.ToUpper(kind)+"_EVENTS", "")
	}
	// The kernel checks privileges before it looks for the target, so one that does not exist patches no code.
	var pins runtime.Pinner
	defer pins.Unpin()
	target := append([]byte("hotbee_no_such_target"), 0)
	pins.Pin(&target[0])
	attr := perfdata.Attr{Type: pmu.Type, Config1: uint64(uintptr(unsafe.Pointer(&target[0])))}
	err := tryEvent(attr, 0, perfevent.Any)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINVAL) {
		err = nil
	}
	return tried(err, host.CreateProbe)
}

// RealTime is running a thread under SCHED_FIFO.
func RealTime() Result {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		before, err := unix.SchedGetAttr(0, 0)
		if err == nil {
			err = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0)
		}
		if err != nil || unix.SchedSetAttr(0, before, 0) == nil {
			runtime.UnlockOSThread() // a thread that cannot be restored ends with the goroutine
		}
		done <- err
	}()
	err := <-done
	if errors.Is(err, fs.ErrPermission) && host.Current().Has(host.CapSysNice) {
		const reason = "this control group has no real-time budget (cpu.rt_runtime_us)"
		return absent(reason, "run from the root control group")
	}
	return tried(err, host.RunRealTime)
}
