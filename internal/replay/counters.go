package replay

import (
	"runtime"

	"hotbee/internal/format/perfdata"
)

// counterDeltas turns the running totals of group reads into one sample for each counter that moved.
// It needs each counter's samples in order.
type counterDeltas map[counterKey]uint64

type counterKey struct {
	id  uint64
	tid int32
}

// each calls visit with the sample as each of its counters' events, or as it is if it reads none.
func (last counterDeltas) each(file *perfdata.File, s *perfdata.Sample, visit func()) {
	attr := &file.Events[s.Event].Attr
	if len(s.Counters) == 0 || attr.ReadFormat&perfdata.ReadID == 0 {
		visit()
		return
	}
	for _, counter := range s.Counters {
		key := counterKey{id: counter.ID}
		if attr.Has(perfdata.FlagInherit) {
			key.tid = s.Tid
		}
		event, known := file.EventOf(counter.ID)
		delta := counter.Value - last[key]
		last[key] = counter.Value
		if known && delta != 0 {
			s.Event = event
			s.ID = counter.ID
			s.Period = delta
			visit()
		}
	}
}

// cores is how many goroutines may share the samples of a pass. Running totals need their order, and so one.
func (r *Recording) cores() int {
	if r.file.SamplesHave(perfdata.SampleRead) {
		return 1
	}
	return runtime.GOMAXPROCS(0)
}
