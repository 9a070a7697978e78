package debuginfo

import (
	"errors"
	"fmt"
)

// Tags (DW_TAG_*).
const (
	tagInlinedSubroutine = 0x1d
	tagSubprogram        = 0x2e
)

// inlinedCalls is the tree of a unit's inlined calls.
type inlinedCalls struct {
	all    []inlinedCall // callers before their callees
	byAddr spans
}

type inlinedCall struct {
	origin     value
	file, line uint32
	caller     int32 // -1 for a call from a real function
}

func (u *unit) readCalls() inlinedCalls {
	calls, err := u.walkEntries()
	if err != nil {
		u.data.report(fmt.Errorf("DWARF unit at offset %#x: %w", u.unitOffset, err))
	}
	calls.byAddr = calls.byAddr.sorted()
	return calls
}

func (u *unit) walkEntries() (calls inlinedCalls, err error) {
	body := u.body()
	r := u.data.reader(body.contents)
	r.Bytes(u.firstEntry - u.unitOffset)
	var e entry
	enclosing := []int32{-1} // for each open entry, the innermost inlined call around its children
	for r.Len() > 0 {
		code := r.Uvarint()
		if code == 0 {
			enclosing = enclosing[:max(1, len(enclosing)-1)]
			continue
		}
		shape := body.abbrevs.find(code)
		if shape == nil {
			return calls, errBadAbbrevs
		}
		if shape.tag == tagInlinedSubroutine {
			e = entry{}
		}
		if err := u.readEntry(&r, len(body.contents), shape, &e); err != nil {
			return calls, err
		}
		current := enclosing[len(enclosing)-1]
		switch shape.tag {
		case tagSubprogram:
			current = -1
		case tagInlinedSubroutine:
			index, before := int32(len(calls.all)), len(calls.byAddr)
			u.eachRange(&e, func(low, high uint64) {
				calls.byAddr = append(calls.byAddr, span{low: low, high: high, item: index})
			})
			if len(calls.byAddr) > before || shape.hasChildren && u.data.keep(itemCost) {
				calls.all = append(calls.all, inlinedCall{
					origin: e[origin],
					file:   uint32(e[callFile].number),
					line:   uint32(e[callLine].number),
					caller: current,
				})
				current = index
			}
		}
		if len(enclosing) > 4*maxNesting {
			return calls, errors.New("its entries nest too deeply")
		}
		if shape.hasChildren {
			enclosing = append(enclosing, current)
		}
	}
	return calls, r.Err()
}

func (u *unit) inlinedAt(addr uint64) []InlinedCall {
	calls := u.calls()
	innermost := int32(-1)
	for index := range calls.byAddr.covering(addr) {
		innermost = max(innermost, index)
	}
	var chain []InlinedCall
	for i := innermost; i >= 0 && len(chain) < maxNesting; i = calls.all[i].caller {
		call := calls.all[i]
		name, startLine := u.declarationOf(call.origin)
		chain = append(chain, InlinedCall{name, Line{u.lineTable().file(call.file), int(call.line)}, startLine})
	}
	return chain
}

// eachRange calls add for each range of code that an entry covers.
func (u *unit) eachRange(e *entry, add func(low, high uint64)) {
	addLive := func(low, high uint64) {
		if low >= u.data.lowestCode && low < high && u.data.keep(itemCost) {
			add(low, high)
		}
	}
	switch list := e[rangeList]; {
	case list.class == rangeListIndex:
		base := u.root[rangeListsBase].number
		r := u.data.rangeLists.from(base + list.number*uint64(u.offsetSize))
		u.readRangeList(base+r.Uint(u.offsetSize), addLive)
	case list.class != absent && u.version >= 5:
		u.readRangeList(list.number, addLive)
	case list.class != absent:
		u.readOldRanges(list.number, addLive)
	case e[highPC].class == constant:
		low := u.address(e[lowPC])
		addLive(low, low+e[highPC].number)
	default:
		addLive(u.address(e[lowPC]), u.address(e[highPC]))
	}
}

// readOldRanges reads .debug_ranges, of DWARF 4 and before.
func (u *unit) readOldRanges(offset uint64, add func(low, high uint64)) {
	list := u.listAt(u.data.ranges, offset)
	for {
		found, ok := list.nextOld()
		if !ok {
			return
		}
		add(found.Low, found.High)
	}
}

func (u *unit) readRangeList(offset uint64, add func(low, high uint64)) {
	const cost = 8 // more than most entries' bytes, for each is kept as a span
	list := u.listAt(u.data.rangeLists, offset)
	for u.data.spend(cost) {
		found, ok := list.read(list.r.U8())
		if !ok {
			return
		}
		if list.r.Err() == nil {
			add(found.Low, found.High)
		}
	}
}
