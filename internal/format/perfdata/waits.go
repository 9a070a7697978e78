package perfdata

// OffCPUEvent is perf's name for the event whose periods are nanoseconds that a thread spent off the CPU.
const OffCPUEvent = "offcpu-time"

// What a thread did off the CPU. hotbee puts it in the weight field of that event's samples, which perf's lack.
const (
	WaitSleeping = iota + 1
	WaitUninterruptible
	WaitRunnable
)

// IsOffCPU reports whether it is that event.
func (e *Event) IsOffCPU() bool {
	return e.Name == OffCPUEvent && e.Attr.Type == PMUSoftware && e.Attr.Config == SoftwareBPFOutput
}
