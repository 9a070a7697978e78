package replay

import (
	"cmp"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay/hwtrace"
	"hotbee/internal/replay/records"
	"hotbee/internal/replay/resolve"
)

// These are the types of hardware traces that a Recording's methods take and give.
type (
	// Itrace says which events to make of a hardware trace.
	Itrace = hwtrace.Itrace
	// TraceStep is a step of a hardware trace, resolved.
	TraceStep = hwtrace.Step
	// TraceSink receives the events that an Itrace asks for.
	TraceSink = hwtrace.Sink
	// TracePacket is a packet of a hardware trace.
	TracePacket = hwtrace.Packet
	// PacketLister lists the packets of a recording's trace.
	PacketLister = hwtrace.PacketLister
)

// ParseItrace reads the value of --itrace.
func ParseItrace(spec string) (*Itrace, error) { return hwtrace.ParseItrace(spec) }

// HasTrace reports whether the recording holds a hardware trace.
func (r *Recording) HasTrace() bool { return r.Counts[perfdata.RecordAuxtrace] > 0 }

// TraceEvents describes the events that a query makes of the trace: instructions and then branches.
// They are numbered after the file's own.
func (r *Recording) TraceEvents(q *Query) ([]perfdata.Event, error) {
	index, err := r.traceIndex()
	if err != nil {
		return nil, err
	}
	return index.Events(q.itrace()), nil
}

// ScriptItrace is what perf script makes of the recording's trace when it is not told.
func (r *Recording) ScriptItrace() *Itrace {
	index, err := r.traceIndex()
	return &Itrace{Branches: err == nil && index.IsCoreSight(), Calls: true, Errors: true, Power: true, PTWrites: true}
}

// NewPacketLister is for one pass over the recording's AUXTRACE records.
func (r *Recording) NewPacketLister() (*PacketLister, error) {
	index, err := r.traceIndex()
	if err != nil {
		return nil, err
	}
	return hwtrace.NewPacketLister(index), nil
}

func (r *Recording) newTracer(
	table *resolve.Table, options *Itrace, chosen records.Selection,
) (*hwtrace.Tracer, error) {
	index, err := r.traceIndex()
	if err != nil {
		return nil, err
	}
	return hwtrace.NewTracer(index, hwtrace.Setup{
		Resolver:  table.NewResolver(),
		Kernel:    r.scanned.Kernel.Image,
		Symbols:   r.symbols,
		Options:   options,
		Selection: chosen,
	}), nil
}

// isTraced reports whether an event is the one that gave the trace, and so no samples.
func (r *Recording) isTraced(attr *perfdata.Attr) bool {
	if !r.HasTrace() {
		return false
	}
	index, err := r.traceIndex()
	return err == nil && index.Attr() == attr
}

// itrace is what a query makes of a trace. Unless it says otherwise, that is an exact count of instructions.
func (q *Query) itrace() *Itrace {
	return cmp.Or(q.Itrace, &Itrace{Instructions: true, Callers: hwtrace.DefaultCallers})
}
