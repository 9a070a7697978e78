package sentence

import (
	"strings"

	"hotbee/internal/profile"
)

func ofKernelCode(n *profile.Notice) string {
	switch n.Kind {
	case profile.KernelWithoutLines:
		if n.Cause != "" {
			return "the code has no source lines, since " + n.Cause
		}
		if strings.HasPrefix(name(n, 0), "[kernel.") {
			return "source lines need the debug file of Linux " + name(n, 1) + ". Install it, or name it with --vmlinux"
		}
		return "source lines need the debug file of the module " + name(n, 0) + " of Linux " + name(n, 1) +
			". Install it, here or under --symfs"
	case profile.KernelAsBuilt:
		return "the code is that of " + name(n, 0) + ". A running kernel patches itself, " +
			"so some calls, jumps and returns ran as other instructions"
	}
	return ""
}
