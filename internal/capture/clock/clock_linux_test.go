package clock

import (
	"math"
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestCPUClocksStandStillDuringSleep(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const nap = 50 * time.Millisecond
	start := Now()
	before := OwnThreadCPU()
	time.Sleep(nap)
	byID := ThreadCPU(unix.Gettid())
	after := OwnThreadCPU()
	if passed := Since(start); passed < nap {
		t.Errorf("%v passed in a sleep of %v", passed, nap)
	}
	if byID < before || byID > after || after-before >= nap {
		t.Errorf("the thread's clock read %v, then %v by its ID, then %v", before, byID, after)
	}
	if process := ProcessCPU(os.Getpid()); process < after {
		t.Errorf("the process has used %v, and one of its threads %v", process, after)
	}
}

func TestATaskThatIsGoneHasUsedNothing(t *testing.T) {
	const beyondPidMax = math.MaxInt32 >> 4
	if used := ProcessCPU(beyondPidMax); used != 0 {
		t.Errorf("it has used %v", used)
	}
}

func TestAge(t *testing.T) {
	anHourAgo := read(unix.CLOCK_BOOTTIME) - time.Hour
	if age := Age(uint64(anHourAgo)); age < time.Hour || age > time.Hour+time.Minute {
		t.Errorf("the age is %v", age)
	}
}
