package sentence

import (
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

func ofWaits(n *profile.Notice) string {
	switch n.Kind {
	case profile.ThreadsNotFollowed:
		return "the waits of " + term.Plural(n.Count, "thread") + " are missing, since too many lived at once; " +
			"attach with -p once they exist"
	case profile.FirstStacksDenied:
		return "for " + term.Plural(n.Count, "thread") + " that waited at the start, that wait lacks its callers in " +
			"user code; reading them takes CAP_SYS_PTRACE"
	}
	return ""
}
