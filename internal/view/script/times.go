package script

// Times says what times are counted from.
type Times uint8

// The origins of times.
const (
	Absolute Times = iota
	SinceFirst
	SincePrevious
)

// timeOrigin follows the events that are printed, in their order.
type timeOrigin struct {
	at    uint64
	isSet bool
}

// since returns the time to print for an event.
func (o *timeOrigin) since(time uint64, times Times) uint64 {
	// The records of what was there before the recording have no time.
	if times == Absolute || time == 0 {
		return time
	}
	if !o.isSet {
		*o = timeOrigin{time, true}
	}
	elapsed := time - min(o.at, time)
	if times == SincePrevious {
		o.at = time
	}
	return elapsed
}
