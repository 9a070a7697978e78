package agent

import (
	"maps"
	"time"

	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/annex"
)

// loaders are the processes that have just loaded a program, by pid. They are likely to load another, and may have
// ended by the time that is reported.
type loaders map[int]sighting

type sighting struct {
	owner annex.Owner
	at    time.Time
}

// sightingLife is too short for a pid to be used again.
const sightingLife = time.Second

// find returns an owner without a name if the process has gone unseen.
func (l loaders) find(pid int) annex.Owner {
	if time.Since(l[pid].at) > sightingLife {
		l[pid] = sighting{procfs.Owner(pid), time.Now()}
	}
	return l[pid].owner
}

func (l loaders) forgetOld() {
	maps.DeleteFunc(l, func(_ int, seen sighting) bool { return time.Since(seen.at) > sightingLife })
}
