// Package duration reads the lengths of time that users type. term.Duration prints them.
package duration

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Parse reads Go's spellings, such as 500ms and 1m30s, whole days such as 2d, and a bare number of bareUnit.
// The result may be zero or negative: each flag has its own range.
func Parse(text string, bareUnit time.Duration) (time.Duration, error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		nanoseconds := math.Round(number * float64(bareUnit))
		if math.IsNaN(nanoseconds) || math.Abs(nanoseconds) >= math.MaxInt64 {
			return 0, fmt.Errorf("time: invalid duration %q", text)
		}
		return time.Duration(nanoseconds), nil
	}
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		// Any 16-bit number of days fits a Duration.
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	return time.ParseDuration(text)
}
