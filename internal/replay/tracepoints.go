package replay

import (
	"fmt"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
)

// nameTracepoints reads the tracepoints' formats, which also name the events of a file that does not.
func (r *Recording) nameTracepoints() {
	if data := r.File.Features[perfdata.FeatureTracingData]; len(data) > 0 {
		formats, err := tracefmt.ParseTracingData(data)
		if r.formats = formats; err != nil {
			r.File.Damage = append(r.File.Damage, fmt.Errorf("the fields of tracepoints cannot be shown: %w", err))
		}
	}
	for i := range r.File.Events {
		event := &r.File.Events[i]
		if format := r.Format(i); event.Name == "" && format != nil {
			event.Name = format.System + ":" + format.Name
		} else if event.Name == "" {
			event.Name = fmt.Sprintf("tracepoint/config=%d/", event.Attr.Config)
		}
	}
}

// Format returns the layout of an event's raw data, or nil if it is no tracepoint or the file does not say.
func (r *Recording) Format(event int) *tracefmt.Format {
	if attr := &r.File.Events[event].Attr; attr.Type == perfdata.PMUTracepoint && r.formats != nil {
		return r.formats.ByID(attr.Config)
	}
	return nil
}
