package resolve

import "hotbee/internal/profile"

// locationCache is one goroutine's way into the shared table, without locks.
//
// Lookups are bound by cache misses. So where only functions matter, a function is painted
// onto small dense pages when it is first met, and only its ragged ends need slots of their own.
type locationCache struct {
	table *Table
	exact slotTable // to a packed location
	pages slotTable // to an index in painted
	// painted has a packed location, plus one, for each granule that lies wholly inside a known function.
	painted []*[pageSize / granuleSize]uint32
	// located is indexed by LocationID, and has the locations that this goroutine has met.
	located []*located
}

const (
	pageSize    = 4096
	granuleSize = 16
)

func newLocationCache(table *Table) locationCache {
	return locationCache{table: table, exact: newSlotTable(), pages: newSlotTable()}
}

// forgetIfLarge bounds the cache at some 200 MB, which only made-up addresses reach.
func (c *locationCache) forgetIfLarge() {
	if c.exact.used > 1<<21 || len(c.painted) > 1<<16 {
		c.exact, c.pages = newSlotTable(), newSlotTable()
		c.painted = nil
	}
}

func unpack(packed uint32) (profile.LocationID, traits) {
	return profile.LocationID(packed >> traitBits), traits(packed & (1<<traitBits - 1))
}

func (c *locationCache) locateIn(source sourceID, at place) (profile.LocationID, traits) {
	pageKey := slot{addr: at.addr / pageSize, tag: uint32(source) + 1}
	if page := c.pages.find(pageKey); page.tag != 0 {
		if packed := c.painted[page.value][at.addr%pageSize/granuleSize]; packed != 0 {
			return unpack(packed - 1)
		}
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
		c.paint(pageKey, l.Function, key.value)
	}
	return unpack(key.value)
}

// meet asks the shared table.
func (c *locationCache) meet(source sourceID, at place) *located {
	l := c.table.locate(source, at)
	if missing := int(l.id) + 1 - len(c.located); missing > 0 {
		c.located = append(c.located, make([]*located, missing)...)
	}
	c.located[l.id] = l
	return l
}

func (c *locationCache) paint(pageKey slot, f *profile.Function, packed uint32) {
	if c.pages.find(pageKey).tag == 0 {
		pageKey.value = uint32(len(c.painted))
		c.painted = append(c.painted, new([pageSize / granuleSize]uint32))
		c.pages.add(pageKey)
	}
	page := c.painted[c.pages.find(pageKey).value]
	pageStart := pageKey.addr * pageSize
	firstWhole := (max(f.Start, pageStart) - pageStart + granuleSize - 1) / granuleSize
	for i := firstWhole; i < uint64(len(page)); i++ {
		if pageStart+(i+1)*granuleSize-f.Start > f.Size {
			break
		}
		page[i] = packed + 1
	}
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
