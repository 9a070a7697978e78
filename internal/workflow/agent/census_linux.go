package agent

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/holders"
	"hotbee/internal/capture/host"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/mapsize"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/view/metrics"
	"hotbee/internal/workflow/record"
)

// census knows each loaded program by its labels, in a few hundred bytes. It belongs to the recorder's pump.
type census struct {
	watch    *holders.Watch
	programs map[uint32]*resident
	loaders  loaders
	// mapBytes is by map, and is read again now and then.
	mapBytes   map[uint32]uint64
	mapsReadAt time.Time
}

// resident is a loaded program.
type resident struct {
	// name is "" until it has been read, which a program that soon goes is spared.
	name, kind string
	mapIDs     []uint32
	misses     uint64
	// owner is the loader until something is found to hold the program. Then it stays, so that the labels do.
	owner       annex.Owner
	isHeld      bool
	attachments []annex.Attachment
	isGone      bool
	// isAtWork says that the window has it.
	isAtWork bool
	// isAwaited says that counts of it are yet to come, even if it is gone.
	isAwaited bool
}

// unknown is the label of an owner or a hook that nothing tells.
const unknown = "unknown"

func (r *resident) labels() metrics.Labels {
	hook := unknown
	if len(r.attachments) > 0 {
		hook = r.attachments[0].Hook
	}
	return metrics.Labels{Program: r.name, Type: r.kind, Hook: hook, Owner: cmp.Or(r.owner.Name(), unknown)}
}

func newCensus() *census { return &census{programs: map[uint32]*resident{}, loaders: loaders{}} }

func (c *census) extension() *record.Extension {
	return &record.Extension{
		Opened: func(*record.Plan) error {
			c.watch = holders.StartWatch(holders.Leisurely)
			return nil
		},
		Program: func(_ *record.Stream, raw *annex.Program, fd int, preloaded bool) error {
			c.programs[raw.ID] = &resident{kind: bpfprog.TypeName(raw.Type), mapIDs: raw.MapIDs}
			if info, err := bpfinfo.Info(fd); err == nil && preloaded {
				c.programs[raw.ID].misses = info.RecursionMisses
			}
			return nil
		},
		BPFEvent: c.reported,
		AtWork: func(_ *record.Stream, id uint32) error {
			if r := c.named(id); r != nil {
				r.isAtWork = true
			}
			return nil
		},
		Close: func() {
			if c.watch != nil {
				c.watch.Stop(0)
			}
		},
	}
}

func (c *census) reported(_ *record.Stream, event perfdata.BPFEvent) error {
	// Even a load that is gone counts: libbpf's probes announce a loader some time before its real program.
	var loader annex.Owner
	if event.Kind == perfdata.BPFLoad && event.Origin.Pid != 0 {
		loader = c.loaders.find(int(event.Origin.Pid))
	}
	r := c.programs[event.ID]
	switch {
	case r == nil:
	case event.Kind == perfdata.BPFUnload && r.name == "":
		c.watch.Unloaded(event.ID)
		delete(c.programs, event.ID)
	case event.Kind == perfdata.BPFUnload:
		c.watch.Unloaded(event.ID)
		r.isGone = true
	case event.Origin.Pid != 0:
		r.owner = loader
		c.watch.Loaded(event.ID, int(event.Origin.Pid))
	}
	return nil
}

// named returns a program with the name that a recording would give it, or nil.
func (c *census) named(id uint32) *resident {
	r := c.programs[id]
	if r == nil || r.name != "" {
		return r
	}
	raw, err := bpfinfo.ProgramByID(id)
	if err != nil {
		return nil
	}
	r.name = raw.Name
	if program, err := bpfprog.Parse(raw, bpfinfo.Types(raw.BTFID), false); err == nil {
		r.name = program.Name
	}
	r.name = cmp.Or(r.name, "unnamed")
	return r
}

// await keeps the labels of the programs that ran in a spell, which may be nil, in place of the last one's.
func (c *census) await(spell *annex.RunStats) {
	for _, r := range c.programs {
		r.isAwaited = false
	}
	if spell == nil {
		return
	}
	for _, runs := range spell.Programs {
		if runs.Runs > 0 && c.named(runs.ID) != nil {
			c.programs[runs.ID].isAwaited = true
		}
	}
}

func (c *census) takeHolders() {
	for _, found := range c.watch.News() {
		r := c.programs[found.ProgramID]
		if r == nil {
			continue
		}
		if len(r.attachments) == 0 {
			r.attachments = found.Attachments[:min(len(found.Attachments), 1)]
		}
		owner, ok := annex.Principal(found.Owners)
		// A pin tells less than the unit or the container that loaded the program.
		isBetter := owner.Pin == "" || r.owner.Tenant == annex.Tenant{}
		if ok && !r.isHeld && isBetter {
			r.owner = owner
			r.isHeld = owner.Pin == ""
		}
	}
}

// tally is a window's share of the metrics, but for its samples, and the labels of the programs in the window.
type tally struct {
	update metrics.Update
	labels map[uint32]metrics.Labels
}

func newTally() *tally {
	update := metrics.Update{Added: map[metrics.Labels]metrics.Usage{}, Loaded: map[metrics.Labels]int{}}
	return &tally{update: update, labels: map[uint32]metrics.Labels{}}
}

// closeWindow tells the window who owns its programs. counted is what they have run.
func (c *census) closeWindow(stream *record.Stream, counted map[uint32]annex.Timing) *tally {
	c.takeHolders()
	c.loaders.forgetOld()
	t := newTally()
	for id := range c.programs {
		r := c.named(id)
		if r == nil {
			delete(c.programs, id)
			continue
		}
		labels := r.labels()
		t.add(labels, metrics.Usage{Runs: counted[id].Runs, RunTime: counted[id].Time, MissedRuns: r.newMisses(id)})
		if r.isAtWork {
			t.labels[id] = labels
			stream.Annex(r.holders(id))
			r.isAtWork = false
		}
		if !r.isGone {
			t.update.Loaded[labels]++
		} else if !r.isAwaited {
			delete(c.programs, id)
		}
	}
	t.update.MapBytes = c.mapBytesByOwner()
	return t
}

func (t *tally) add(labels metrics.Labels, more metrics.Usage) {
	if more == (metrics.Usage{}) {
		return
	}
	sum := t.update.Added[labels]
	sum.Add(more)
	t.update.Added[labels] = sum
}

func (r *resident) holders(id uint32) *annex.Holders {
	found := &annex.Holders{ProgramID: id, Attachments: r.attachments}
	if r.owner.Name() != "" {
		found.Owners = []annex.Owner{r.owner}
	}
	return found
}

func (r *resident) newMisses(id uint32) (added uint64) {
	_ = bpfinfo.Programs.Hold(id, func(fd int) {
		if info, err := bpfinfo.Info(fd); err == nil && info.RecursionMisses > r.misses {
			added = info.RecursionMisses - r.misses
			r.misses = info.RecursionMisses
		}
	})
	return added
}

// mapBytesByOwner gives a map that programs share to the owner of the oldest.
func (c *census) mapBytesByOwner() map[string]uint64 {
	if time.Since(c.mapsReadAt) > time.Minute {
		c.mapBytes, c.mapsReadAt = nil, time.Now()
	}
	byOwner := map[string]uint64{}
	seen := map[uint32]uint64{}
	for _, id := range slices.Sorted(maps.Keys(c.programs)) {
		for _, mapID := range c.programs[id].mapIDs {
			if _, isCounted := seen[mapID]; isCounted {
				continue
			}
			bytes, known := c.mapBytes[mapID]
			if !known {
				bytes = memoryOf(mapID)
			}
			seen[mapID] = bytes
			byOwner[c.programs[id].labels().Owner] += bytes
		}
	}
	c.mapBytes = seen
	return byOwner
}

// memoryOf asks the kernel where that knows. Before Linux 6.4 it counted only keys and values.
func memoryOf(id uint32) (bytes uint64) {
	_ = bpfinfo.Maps.Hold(id, func(fd int) {
		bytes = bpfinfo.StateOfMap(fd).Memory
		if knowsMapMemory() {
			return
		}
		definition, err := bpfinfo.Map(fd)
		if err != nil {
			return
		}
		cpus, _ := host.PossibleCPUs()
		if memory, known := mapsize.Of(*definition, len(cpus)); known {
			bytes = memory.Empty
		}
	})
	return bytes
}

var knowsMapMemory = sync.OnceValue(func() bool { return host.Current().KernelAtLeast(6, 4) })
