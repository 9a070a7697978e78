package record

import (
	"slices"

	"hotbee/internal/format/perfdata"
)

// weigh sets the periods of the samples whose events have a Weigh.
func (s *Session) weigh(records []byte) {
	events := s.plan.Events
	if !slices.ContainsFunc(events, func(e *Event) bool { return e.Weigh != nil }) {
		return
	}
	var sample perfdata.Sample
	for _, record := range perfdata.Records(records) {
		if record.Type != perfdata.RecordSample || s.decoder.Sample(record, &sample) != nil {
			continue
		}
		if e := events[sample.Event]; e.Weigh != nil {
			e.Attr.SetPeriod(record, e.Weigh(&sample))
		}
	}
}

func (p *Plan) timedEvents() (names []string) {
	for _, e := range p.Events {
		if e.WeighsTime {
			names = append(names, e.Name)
		}
	}
	return names
}
