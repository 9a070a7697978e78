package jsonview

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"hotbee/internal/analysis/counts"
)

// perfCountJSON is a line of perf stat -j.
type perfCountJSON struct {
	Interval       *float64 `json:"interval,omitempty"`
	Thread         string   `json:"thread,omitempty"`
	Value          string   `json:"counter-value"`
	Unit           string   `json:"unit"`
	Event          string   `json:"event"`
	Variance       *float64 `json:"variance,omitempty"`
	Runtime        int64    `json:"event-runtime"`
	RunningPercent float64  `json:"pcnt-running"`
	MetricValue    float64  `json:"metric-value"`
	MetricUnit     string   `json:"metric-unit"`
}

// PerfStat prints plain counts as perf stat -j does: a line for each event.
func PerfStat(w io.Writer, r *counts.Result) (err error) {
	var out []byte
	for _, t := range r.Rows() {
		for i := range r.Events {
			out, err = AppendLine(out, perfCount(r, &t, i))
			if err != nil {
				return err
			}
		}
	}
	_, err = w.Write(out)
	return err
}

func perfCount(r *counts.Result, t *counts.Target, index int) perfCountJSON {
	e, c := r.Events[index], &t.Counters[index]
	scale, unit := e.PlainUnit()
	line := perfCountJSON{
		Value: e.Absence(), Unit: unit, Event: e.Name,
		Runtime: c.Running.Nanoseconds(), RunningPercent: c.RunningPercent(),
	}
	if c.Known {
		line.Value = fmt.Sprintf("%f", float64(c.Total)*cmp.Or(scale, 1))
	}
	if r.IsInterval {
		line.Interval = new(r.End.Seconds())
	}
	if t.Tid != 0 {
		line.Thread = fmt.Sprintf("%s-%d", t.Name, t.Tid)
	}
	if r.Repeats != nil {
		spread, _ := r.Repeats.Totals[index].ErrorPercent()
		line.Variance = &spread
	}
	if ratio, ok := r.Ratio(t, index); ok {
		line.MetricValue = ratio.Value
		line.MetricUnit = strings.TrimPrefix(ratio.Unit, "% ")
	}
	return line
}
