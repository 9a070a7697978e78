package coresight

import (
	"fmt"
	"strconv"
)

var kindNames = [...]string{
	Async: "ASYNC", TraceInfo: "TRACE_INFO", TraceOn: "TRACE_ON", Discard: "DISCARD", Overflow: "OVERFLOW",
	Ignore: "IGNORE", Timestamp: "TIMESTAMP", TimestampMarker: "TS_MARKER", CycleCount: "CCNT", Atoms: "ATOM",
	Address: "ADDR", AddressContext: "ADDR_CTXT", SourceAddress: "SRC_ADDR", ContextChange: "CTXT",
	Exception: "EXCEPT", ExceptionReturn: "EXCEPT_RTN", Commit: "COMMIT", Cancel: "CANCEL", Mispredict: "MISPREDICT",
	Q: "Q", Event: "EVENT", TransactionStart: "TRANS_ST", TransactionCommit: "TRANS_COMMIT", Instrumentation: "ITE",
}

// Name is the packet's type and format, as OpenCSD's tools call it.
func (p *Packet) Name() string {
	name, h := "I_"+kindNames[p.Kind], p.Header
	switch form := addressForms[h]; {
	case p.Kind == Atoms:
		return name + "_F" + strconv.Itoa(int(atomForms[h-0xc0].format))
	case p.Kind == CycleCount && h >= 0x10, p.Kind == Cancel && h >= 0x38:
		return name + "_F3"
	case p.Kind == CycleCount && h < 0x0e, p.Kind == Cancel && h >= 0x34:
		return name + "_F2"
	case p.Kind == Cancel && p.mispredicts():
		return name + "_F1_MISPRED"
	case p.Kind == CycleCount || p.Kind == Cancel:
		return name + "_F1"
	case p.Kind == Q || form.size == 0:
		return name
	case form.size == exactMatch:
		return name + "_MATCH"
	default:
		size := [...]string{short: "_S_", long32: "_L_32", long64: "_L_64"}[form.size]
		return name + size + "IS" + strconv.Itoa(2-form.alignment())
	}
}

var exceptionNames = [...]string{
	"reset", "debug halt", "call", "trap", "system error", 6: "instruction debug", "data debug",
	10: "alignment", "instruction fault", "data fault", 14: "IRQ", "FIQ", exceptionTransaction: "transaction failure",
}

// String is the packet's name and values.
func (p *Packet) String() string {
	text := p.Name()
	if addressForms[p.Header].size != 0 {
		text += fmt.Sprintf(" Addr=0x%016X", p.Value)
	}
	switch p.Kind {
	case TraceInfo:
		text += fmt.Sprintf(" INFO=%#x SPEC=%d CC_THRESHOLD=%#x", p.Value, p.Count, p.Cycles)
	case Timestamp, Event, Instrumentation:
		text += fmt.Sprintf(" %#x", p.Value)
	case Exception:
		text += fmt.Sprintf(" %#x", p.Value)
		if p.Value < uint64(len(exceptionNames)) && exceptionNames[p.Value] != "" {
			text += " (" + exceptionNames[p.Value] + ")"
		}
	case Commit, Cancel, Q, CycleCount:
		text += fmt.Sprintf(" Count=%d", p.Count)
	}
	if p.Kind == CycleCount || p.Kind == Timestamp && p.Header&1 != 0 {
		text += fmt.Sprintf(" CC=%#x", p.Cycles)
	}
	if p.AtomCount > 0 {
		text += " "
	}
	for i := range p.AtomCount {
		text += string("NE"[p.Atoms>>i&1])
	}
	return text + p.Context.details()
}

func (c Context) details() string {
	if !c.Changed {
		return ""
	}
	state, security := "AArch32", "S"
	if c.Is64 {
		state = "AArch64"
	}
	if c.NonSecure {
		security = "NS"
	}
	text := fmt.Sprintf(" %s EL%d %s", state, c.Level, security)
	if c.HasID {
		text += fmt.Sprintf(" CID=0x%08x", c.ID)
	}
	if c.HasVMID {
		text += fmt.Sprintf(" VMID=0x%04x", c.VMID)
	}
	return text
}
