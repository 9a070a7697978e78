package cli

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"time"

	"hotbee/internal/base/duration"
)

// durationFlag is a length of time, in which a bare number is seconds.
type durationFlag time.Duration

// newDurationFlag sets target to its default, and returns the flag that changes it.
func newDurationFlag(target *time.Duration, initial time.Duration) *durationFlag {
	*target = initial
	return (*durationFlag)(target)
}

func (d *durationFlag) Set(text string) error {
	span, err := duration.Parse(text, time.Second)
	*d = durationFlag(span)
	return err
}

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0" // which the help takes for no default
	}
	return time.Duration(*d).String()
}

func (*durationFlag) Type() string { return "duration" }

// parseTimeLimit reads the --duration of record and stat. Nothing is 0, which is no limit.
func parseTimeLimit(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	limit, err := duration.Parse(text, time.Second)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("--duration: %q is not a time such as 500ms, 10s or 1m30s", text)
	}
	return limit, nil
}

// parseDelay reads the -D of record and stat. Nothing is 0.
func parseDelay(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	if text == "-1" {
		return 0, errors.New("perf's -D -1 waits for --control, which hotbee lacks; give a time, or attach later with -p")
	}
	delay, err := duration.Parse(text, time.Millisecond)
	if err != nil || delay < 0 {
		return 0, fmt.Errorf("-D takes one time, such as 500 (ms) or 2s, not %q; --duration sets the end", text)
	}
	return delay, nil
}

// parseByteSize reads a positive number with one of perf's units: B, K, M or G.
func parseByteSize(text string) (int64, bool) {
	text = strings.Replace(text, "k", "K", 1)
	for i, unit := range []string{"B", "K", "M", "G"} {
		if digits, ok := strings.CutSuffix(text, unit); ok {
			n, err := strconv.ParseInt(digits, 10, 32)
			return n << (10 * i), err == nil && n > 0
		}
	}
	return 0, false
}

// parseRingPages reads -m: the size of each ring of records and, after a comma, of a hardware trace's.
func parseRingPages(text string) (records, trace int, err error) {
	recordsText, traceText, _ := strings.Cut(text, ",")
	records, err = parsePageCount(recordsText)
	if err != nil {
		return 0, 0, err
	}
	trace, err = parsePageCount(traceText)
	return records, trace, err
}

// parsePageCount rounds up to a power of two. Nothing is 0.
func parsePageCount(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	pageSize := int64(os.Getpagesize())
	pages, err := strconv.ParseInt(text, 10, 32)
	if size, ok := parseByteSize(text); ok {
		pages = (size + pageSize - 1) / pageSize
		err = nil
	}
	if err != nil || pages <= 0 || pages > 1<<31/pageSize {
		return 0, fmt.Errorf("-m takes a number of pages or a size such as 8M, up to 2G, not %q", text)
	}
	return 1 << bits.Len64(uint64(pages-1)), nil
}
