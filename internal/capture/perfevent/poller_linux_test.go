package perfevent

import (
	"os"
	"testing"
	"time"
)

func TestSleepEndsOnlyForNews(t *testing.T) {
	p, err := NewPoller()
	if err != nil {
		t.Fatal(err)
	}
	defer p.Wake() // which must do no harm after Close
	defer p.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	fds := []int{int(reader.Fd())}
	sleepsThrough := func(timeout time.Duration) bool {
		// A signal may end one sleep early, but not ten.
		for range 10 {
			start := time.Now()
			p.WatchUntilHangUp(fds)
			p.Sleep(timeout)
			if time.Since(start) >= timeout {
				return true
			}
		}
		return false
	}

	p.Wake()
	p.Sleep(time.Hour)
	if !sleepsThrough(5 * time.Millisecond) {
		t.Error("one Wake ends every sleep")
	}
	writer.Close()
	if !sleepsThrough(5*time.Millisecond) || fds[0] != -1 {
		t.Errorf("a descriptor that has hung up is still watched as %d", fds[0])
	}
}
