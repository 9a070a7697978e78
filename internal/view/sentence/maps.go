package sentence

import (
	"fmt"

	"hotbee/internal/profile"
)

func ofMapContents(n *profile.Notice) string {
	source := name(n, 0) + ": "
	switch n.Kind {
	case profile.MapEntriesEvicted:
		return fmt.Sprintf("%d of %d entries did not fit in map %s, since an LRU map evicts before it is full; "+
			"raise its max_entries to keep them all", n.Count, n.Total, name(n, 0))
	case profile.MapGrown:
		return source + fmt.Sprintf("map %s gets the %d max_entries of the original, "+
			"since the entries do not fit in the declared %d", name(n, 1), n.Count, n.Limit)
	case profile.MapUnlisted:
		return "map " + name(n, 0) + " is left out, since the kernel does not list one of the type " + name(n, 1)
	case profile.InnerMapsMissing:
		return source + "map " + name(n, 1) + " has IDs of inner maps that are not there, and those keys are left out; " +
			"'hotbee map dump --prog PROGRAM --json' saves inner maps too"
	case profile.TailCallElsewhere:
		return source + "map " + name(n, 1) + " holds the program " + name(n, 2) + ", which the object lacks, " +
			"so that key is left as the object declares it"
	case profile.GlobalsUntyped:
		return source + "the globals of " + name(n, 1) + " keep their initial values, since the original has no BTF"
	}
	return ""
}
