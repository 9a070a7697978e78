package scan

import (
	"fmt"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
)

// nameTracepoints reads the tracepoints' formats, which also name the events of a file that does not.
func (r *Result) nameTracepoints() {
	if data := r.file.Features[perfdata.FeatureTracingData]; len(data) > 0 {
		formats, err := tracefmt.ParseTracingData(data)
		r.formats = formats
		if err != nil {
			r.file.Damage = append(r.file.Damage, fmt.Errorf("the fields of tracepoints cannot be shown: %w", err))
		}
	}
	for i := range r.file.Events {
		event := &r.file.Events[i]
		if event.Name != "" {
			continue
		}
		if format := r.Format(i); format != nil {
			event.Name = format.System + ":" + format.Name
		} else {
			event.Name = fmt.Sprintf("tracepoint/config=%d/", event.Attr.Config)
		}
	}
}

// Format returns the layout of an event's raw data, or nil if it is no tracepoint or the file does not say.
func (r *Result) Format(event int) *tracefmt.Format {
	if attr := &r.file.Events[event].Attr; attr.Type == perfdata.PMUTracepoint && r.formats != nil {
		return r.formats.ByID(attr.Config)
	}
	return nil
}
