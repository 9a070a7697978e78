package run

import "time"

// showProgress is for an input so long that the fewest rounds outlast the duration. The caller calls stop.
func (b *bench) showProgress() (stop func()) {
	var expected time.Duration
	for _, s := range b.subjects {
		expected += 2 * fewestRounds * s.passTime
	}
	show := b.options.Measuring
	if show == nil || expected <= b.duration()*time.Duration(len(b.subjects)) {
		return func() {}
	}
	ended := make(chan struct{})
	go func() {
		start := time.Now()
		for {
			select {
			case <-ended:
				return
			case <-time.After(100 * time.Millisecond):
				show(int64(min(time.Since(start), expected-1)), int64(expected))
			}
		}
	}()
	return func() {
		ended <- struct{}{}
		show(1, 1)
	}
}
