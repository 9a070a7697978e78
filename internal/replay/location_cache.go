package replay

import "hotbee/internal/profile"

// locationCache is one goroutine's way into the shared table, without locks.
//
// Lookups are bound by cache misses. So where only functions matter, one slot answers
// for a whole granule of addresses, unless a function ends inside it.
type locationCache struct {
	table   *locationTable
	slots   []locationSlot // open-addressed
	entries int
	// located is indexed by LocationID, and has the locations that this goroutine has met.
	located []*located
}

// locationSlot is free while its tag is 0.
type locationSlot struct {
	addr uint64
	tag  uint32 // the source, above one of the kinds of slot
	id   uint32 // the LocationID above its traits, or splitGranule
}

// The kinds of slot.
const (
	slotLeaf = iota + 1
	slotCaller
	slotGranule
	slotKindBits = 2
)

const (
	granuleSize  = 128
	splitGranule = 1<<32 - 1
)

func newLocationCache(table *locationTable) locationCache {
	return locationCache{table: table, slots: make([]locationSlot, 1<<10)}
}

func (c *locationCache) locateIn(source sourceID, at place) (profile.LocationID, traits) {
	id := uint32(splitGranule)
	if c.table.wholeFunctions {
		key := locationSlot{addr: at.addr / granuleSize, tag: uint32(source)<<slotKindBits | slotGranule}
		if slot := c.find(key); slot.tag != 0 {
			id = slot.id
		} else {
			id = c.addGranule(key, source, at)
		}
	}
	if id == splitGranule {
		key := locationSlot{addr: at.addr, tag: uint32(source)<<slotKindBits | slotLeaf}
		if at.caller {
			key.tag += slotCaller - slotLeaf
		}
		if slot := c.find(key); slot.tag != 0 {
			id = slot.id
		} else {
			id = c.add(key, c.meet(source, at).packed())
		}
	}
	return profile.LocationID(id >> traitBits), traits(id & (1<<traitBits - 1))
}

func (l *located) packed() uint32 { return uint32(l.id)<<traitBits | uint32(l.traits) }

func (c *locationCache) addGranule(key locationSlot, source sourceID, at place) uint32 {
	first, l := key.addr*granuleSize, c.meet(source, at)
	// Asking at both ends also notices most symbols that lie inside another.
	for _, end := range []uint64{first, first + granuleSize - 1} {
		if f := l.Function; !l.whole || end-f.Start >= f.Size || c.meet(source, place{addr: end}) != l {
			return c.add(key, splitGranule)
		}
	}
	return c.add(key, l.packed())
}

func (c *locationCache) meet(source sourceID, at place) *located {
	l := c.table.locate(source, at)
	if missing := int(l.id) + 1 - len(c.located); missing > 0 {
		c.located = append(c.located, make([]*located, missing)...)
	}
	c.located[l.id] = l
	return l
}

// find returns the key's slot, or the free one that it would take.
func (c *locationCache) find(key locationSlot) *locationSlot {
	const golden = 0x9e3779b97f4a7c15
	for i := (key.addr + uint64(key.tag)<<40) * golden >> 32; ; i++ {
		if slot := &c.slots[i&uint64(len(c.slots)-1)]; slot.tag == key.tag && slot.addr == key.addr || slot.tag == 0 {
			return slot
		}
	}
}

func (c *locationCache) add(key locationSlot, id uint32) uint32 {
	if c.entries++; 2*c.entries > len(c.slots) {
		old := c.slots
		c.slots = make([]locationSlot, 2*len(old))
		for _, slot := range old {
			if slot.tag != 0 {
				*c.find(slot) = slot
			}
		}
	}
	key.id = id
	*c.find(key) = key
	return id
}
