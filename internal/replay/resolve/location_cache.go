package resolve

import "hotbee/internal/profile"

// locationCache is one goroutine's way into the shared table, without locks.
type locationCache struct {
	table   *Table
	painted paintedPages
	exact   slotTable // to a packed location
	// located is indexed by LocationID, and has the locations that this goroutine has met.
	located []*profile.Location
}

func newLocationCache(table *Table) locationCache {
	return locationCache{table: table, painted: newPaintedPages(), exact: newSlotTable()}
}

// forgetIfLarge bounds the cache at some 100 MB, which only made-up addresses reach.
func (c *locationCache) forgetIfLarge() {
	if c.exact.used > 1<<21 {
		c.exact = newSlotTable()
	}
}

func unpack(packed uint32) (profile.LocationID, traits) {
	return profile.LocationID(packed >> traitBits), traits(packed & (1<<traitBits - 1))
}

func (c *locationCache) locateIn(source sourceID, at place) (profile.LocationID, traits) {
	if packed, found := c.painted.find(source, at.addr); found {
		return unpack(packed)
	}
	key := slot{addr: at.addr, tag: 2*uint32(source) + 1}
	if at.caller {
		key.tag++
	}
	if known := c.exact.find(key); known.tag != 0 {
		return unpack(known.value)
	}
	c.forgetIfLarge()
	l := c.meet(source, at)
	key.value = uint32(l.id)<<traitBits | uint32(l.traits)
	c.exact.add(key)
	if l.solid {
		c.painted.paint(source, at.addr, l.Function, key.value)
	}
	return unpack(key.value)
}

// meet asks the shared table.
func (c *locationCache) meet(source sourceID, at place) *located {
	l := c.table.locate(source, at)
	if missing := int(l.id) + 1 - len(c.located); missing > 0 {
		c.located = append(c.located, make([]*profile.Location, missing)...)
	}
	c.located[l.id] = &l.Location
	return l
}

// slotTable is an open-addressed map from an address and a tag to a number.
type slotTable struct {
	slots []slot
	used  int
}

// slot is free while its tag is 0.
type slot struct {
	addr       uint64
	tag, value uint32
}

func newSlotTable() slotTable { return slotTable{slots: make([]slot, 1<<8)} }

// find returns the key's slot, or the free one that it would take.
func (t *slotTable) find(key slot) *slot {
	const golden = 0x9e3779b97f4a7c15
	for i := (key.addr + uint64(key.tag)<<40) * golden >> 32; ; i++ {
		if s := &t.slots[i&uint64(len(t.slots)-1)]; s.tag == key.tag && s.addr == key.addr || s.tag == 0 {
			return s
		}
	}
}

func (t *slotTable) add(entry slot) {
	t.used++
	if 2*t.used > len(t.slots) {
		old := t.slots
		t.slots = make([]slot, 2*len(old))
		for _, s := range old {
			if s.tag != 0 {
				*t.find(s) = s
			}
		}
	}
	*t.find(entry) = entry
}
