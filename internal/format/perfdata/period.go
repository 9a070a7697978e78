package perfdata

import "math/bits"

// SetPeriod changes a well-formed, little-endian sample of this attr in place, if it has a period.
func (a *Attr) SetPeriod(sample Record, period uint64) {
	const before = SampleIdentifier | SampleIP | SampleTID | SampleTime | SampleAddr | SampleID | SampleStreamID |
		SampleCPU
	if a.SampleType&SamplePeriod != 0 {
		le.PutUint64(sample.Body[8*bits.OnesCount64(uint64(a.SampleType&before)):], period)
	}
}
