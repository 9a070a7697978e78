package waiting

import (
	"fmt"
	"slices"

	"hotbee/internal/capture/offcpu"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/view/term"
	"hotbee/internal/workflow/record"
)

// writer turns waits into samples.
type writer struct {
	event  *record.Event
	stream *record.Stream
	// The scheduler's own functions lie between these addresses, which are 0 if the kernel hides them.
	schedulerStart, schedulerEnd uint64
	// birthplace is where a new thread will first run.
	birthplace uint64

	chain            []uint64
	encoded          []byte
	bytes            int
	asleep, runnable uint64
}

func (w *writer) begin(stream *record.Stream) error {
	if w.stream == nil {
		w.schedulerStart = stream.KernelAddress("__sched_text_start")
		w.schedulerEnd = stream.KernelAddress("__sched_text_end")
		w.birthplace = stream.KernelAddress("ret_from_fork")
	}
	w.stream = stream
	return nil
}

// write makes a sample of each state that a wait has time in.
func (w *writer) write(wait *offcpu.Wait) {
	sample := w.sampleOf(wait)
	w.asleep += wait.Asleep
	w.runnable += wait.Runnable
	if wait.Uninterruptible {
		w.writeState(&sample, perfdata.WaitUninterruptible, wait.Asleep)
	} else {
		w.writeState(&sample, perfdata.WaitSleeping, wait.Asleep)
	}
	w.writeState(&sample, perfdata.WaitRunnable, wait.Runnable)
}

func (w *writer) writeState(sample *perfdata.Sample, state, nanoseconds uint64) {
	if nanoseconds == 0 {
		return
	}
	sample.Weight = state
	sample.Period = nanoseconds
	w.encoded = sample.Append(w.encoded[:0], &w.event.Attr)
	w.bytes += len(w.encoded)
	w.stream.Records(w.encoded)
}

func (w *writer) sampleOf(wait *offcpu.Wait) perfdata.Sample {
	origin := perfdata.Origin{Pid: wait.Pid, Tid: wait.Tid, CPU: wait.CPU, Time: wait.End, ID: w.event.IDs[0]}
	sample := perfdata.Sample{Origin: origin, Misc: perfdata.ModeUser, Cgroup: wait.Cgroup}
	if len(wait.User) > 0 {
		sample.IP = wait.User[0]
	}
	w.chain = w.appendKernelFrames(append(w.chain[:0], perfdata.ContextKernel), wait)
	if len(w.chain) > 1 {
		sample.Misc, sample.IP = perfdata.ModeKernel, w.chain[1]
	} else {
		w.chain = w.chain[:0]
	}
	if len(wait.Copy) > 0 {
		const abi64 = 2 // PERF_SAMPLE_REGS_ABI_64
		sample.UserRegs = perfdata.Regs{ABI: abi64, Values: wait.Registers}
		sample.UserStack = wait.Copy[:min(len(wait.Copy), roomForCopy(len(w.chain)))&^7]
	} else if len(wait.User) > 0 {
		w.chain = append(append(w.chain, perfdata.ContextUser), wait.User...)
	}
	sample.Callchain = w.chain
	return sample
}

// roomForCopy keeps a sample's size within its 16 bits.
func roomForCopy(frames int) int {
	const otherFields = 512
	return 1<<16 - otherFields - 8*frames
}

// appendKernelFrames leaves out the hook and the scheduler, as /proc/PID/stack does, so that
// a stack ends in the function that chose to wait. Where those cannot be told, it leaves out all.
func (w *writer) appendKernelFrames(chain []uint64, wait *offcpu.Wait) []uint64 {
	if w.schedulerEnd == 0 {
		return chain
	}
	if len(wait.Kernel)+len(wait.User) == 0 {
		return append(chain, w.birthplace)
	}
	inScheduler := func(addr uint64) bool { return w.schedulerStart <= addr && addr < w.schedulerEnd }
	for _, addr := range wait.Kernel[slices.IndexFunc(wait.Kernel, inScheduler)+1:] {
		if !inScheduler(addr) {
			chain = append(chain, addr)
		}
	}
	return chain
}

func (w *writer) summary() []string {
	asleep, runnable := term.Duration(float64(w.asleep)), term.Duration(float64(w.runnable))
	return []string{fmt.Sprintf("threads slept for %s in all, and waited for a CPU for %s", asleep, runnable)}
}
