package script

import (
	"cmp"
	"fmt"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/view/jsonview"
)

// jsonTraceEvent is one line of --json for an event of a hardware trace.
type jsonTraceEvent struct {
	jsonEvent
	Instruction string     `json:"insn,omitempty"`
	Disassembly string     `json:"disasm,omitempty"`
	Flags       string     `json:"flags,omitempty"`
	To          *jsonFrame `json:"to,omitempty"`
	Depth       *int       `json:"depth,omitempty"`
	Code        uint8      `json:"code,omitempty"`
}

func (p *tracePrinter) sampleJSON(event *perfdata.Event, stack []replay.Frame) jsonTraceEvent {
	e := jsonTraceEvent{jsonEvent: newJSONEvent(&p.event)}
	e.Event = event.Name
	e.Period = &p.started.period
	if p.started.program != nil {
		e.Program = p.started.program.Name
	}
	for i := range stack {
		if stack[i].Addr != 0 {
			e.Stack = append(e.Stack, p.newJSONFrame(&stack[i]))
		}
	}
	return e
}

func (p *tracePrinter) appendJSON(e jsonTraceEvent) {
	var err error
	p.out, err = jsonview.AppendLine(p.out, e)
	p.err = cmp.Or(p.err, err)
}

func (p *tracePrinter) instructionJSON(v *replay.TraceStep, index int) {
	e := p.sampleJSON(&p.events[0], p.event.Chain)
	e.Instruction = fmt.Sprintf("%x", v.Code.Bytes(index))
	if p.instructions.fields&Disassembly != 0 {
		e.Disassembly = disassemble(v, index)
	}
	p.appendJSON(e)
}

func (p *tracePrinter) branchJSON(v *replay.TraceStep, from, to replay.Frame) {
	e := p.sampleJSON(&p.events[1], []replay.Frame{from})
	e.Flags = v.Branch.String()
	e.Depth = new(v.Depth())
	if to.Addr != 0 {
		e.To = new(p.newJSONFrame(&to))
	}
	p.appendJSON(e)
}

func (p *tracePrinter) noteJSON(v *replay.TraceStep, name, text string) {
	event := replay.Event{Origin: perfdata.Origin{Pid: v.Pid, Tid: v.Tid, CPU: v.CPU, Time: v.Time}, Comm: v.Comm()}
	event.Record.Type = perfdata.RecordSample
	if v.Note.Fault != 0 {
		event.Record.Type = perfdata.RecordAuxtraceError
	}
	e := jsonTraceEvent{jsonEvent: newJSONEvent(&event), Code: uint8(v.Note.Fault)}
	e.Event = name
	e.Text = text
	if v.From != 0 {
		e.Stack = []jsonFrame{p.newJSONFrame(new(v.Resolve(v.From)))}
	}
	p.appendJSON(e)
}
