package event

import (
	"fmt"
	"math"
	"strings"

	"hotbee/internal/format/perfdata"
)

// The HW_BREAKPOINT_* bits.
const (
	breakOnRead = 1 << iota
	breakOnWrite
	breakOnExecute
)

func isBreakpoint(text string) bool { return strings.HasPrefix(text, "mem:") }

// breakpoint reads "mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]".
func breakpoint(text string) (attr perfdata.Attr, modifiers string, err error) {
	place, rest, _ := strings.Cut(strings.TrimPrefix(text, "mem:"), ":")
	access, modifiers, _ := strings.Cut(rest, ":")
	if isModifiers(access) && modifiers == "" {
		access, modifiers = "", access
	}
	attr = perfdata.Attr{Type: perfdata.PMUBreakpoint, SamplePeriod: 1, Config2: 4}
	switch access {
	case "", "rw", "wr":
		attr.BreakpointType = breakOnRead | breakOnWrite
	case "r":
		attr.BreakpointType = breakOnRead
	case "w":
		attr.BreakpointType = breakOnWrite
	case "x":
		attr.BreakpointType, attr.Config2 = breakOnExecute, 8
	default:
		return attr, "", fmt.Errorf("a breakpoint's access is r, w, rw or x, not %q", access)
	}
	address, length, hasLength := strings.Cut(place, "/")
	attr.Config1, err = term{"the address", address, true}.number(0, math.MaxUint64)
	if err == nil && hasLength {
		attr.Config2, err = term{"the length", length, true}.number(1, 8)
	}
	return attr, modifiers, err
}
