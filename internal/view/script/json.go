package script

import (
	"strings"

	"hotbee/internal/replay"
	"hotbee/internal/view/jsonview"
)

// jsonEvent is one line of --json.
type jsonEvent struct {
	Type    string      `json:"type"`
	Comm    string      `json:"comm"`
	Pid     *int32      `json:"pid"`
	Tid     *int32      `json:"tid"`
	CPU     *int32      `json:"cpu"`
	Time    *uint64     `json:"time"`
	Event   string      `json:"event,omitempty"`
	Period  *uint64     `json:"period,omitempty"`
	Program string      `json:"prog,omitempty"`
	Text    string      `json:"text,omitempty"`
	Stack   []jsonFrame `json:"stack,omitempty"`
}

type jsonFrame struct {
	Addr       jsonview.Address `json:"addr"`
	Symbol     *string          `json:"sym"`
	DSO        string           `json:"dso"`
	SourceLine *string          `json:"srcline"`
}

func (p *printer) newJSONFrame(frame *replay.Frame) jsonFrame {
	described := jsonFrame{
		Addr:       jsonview.Address(frame.Addr),
		DSO:        frame.Function.Object.Name,
		SourceLine: jsonview.Known(p.place(&frame.Source)),
	}
	if frame.Function.Symbol != "" {
		described.Symbol = &frame.Function.Name
	}
	return described
}

func newJSONEvent(e *replay.Event) jsonEvent {
	known := func(n int32) *int32 {
		if n < 0 {
			return nil
		}
		return &n
	}
	origin := &e.Origin
	return jsonEvent{
		Type: e.Record.Type.String(), Comm: e.Comm,
		Pid: known(origin.Pid), Tid: known(origin.Tid), CPU: known(origin.CPU), Time: jsonview.Known(origin.Time),
	}
}

func (p *printer) appendJSONRecord(out []byte, e *replay.Event, details string) ([]byte, error) {
	event := newJSONEvent(e)
	event.Text = strings.Trim(details, ": ")
	return jsonview.AppendLine(out, event)
}

func (p *printer) appendJSONSample(out []byte, e *replay.Event) ([]byte, error) {
	event := newJSONEvent(e)
	l := &p.layouts[e.Origin.Event]
	event.Event = p.recording.File.Events[e.Origin.Event].Name
	event.Period = &e.Sample.Period
	event.Text = p.traceText(e, l)
	if program := e.Charge().Load; program != nil {
		event.Program = program.Name
	}
	frames := e.Chain
	if !l.stacks || len(frames) == 0 {
		frames = []replay.Frame{e.Leaf}
	} else if p.options.MaxStack > 0 {
		frames = frames[:min(len(frames), p.options.MaxStack)]
	}
	for i := range frames {
		event.Stack = append(event.Stack, p.newJSONFrame(&frames[i]))
	}
	return jsonview.AppendLine(out, event)
}
