package resolve

import "hotbee/internal/profile"

// paintedPages remember which functions lie in each small page of code, where only functions matter. Lookups are
// bound by cache misses, so all of a page's are in one cache line. A page may push out another, or lack room for a
// function: there is always a slower way.
type paintedPages struct {
	pages []paintedPage // a power of two
	added int
}

type paintedPage struct {
	number uint64
	// tag is the source, plus one.
	tag, count uint32
	spans      [6]paintedSpan
}

type paintedSpan struct {
	start, size uint16
	packed      uint32
}

const (
	pageSize     = 1024
	fewestPages  = 1 << 6
	largestPages = 1 << 16
)

func newPaintedPages() paintedPages { return paintedPages{pages: make([]paintedPage, fewestPages)} }

// slotOf keeps a source's neighbouring pages apart.
func (p *paintedPages) slotOf(tag uint32, number uint64) *paintedPage {
	const golden = 0x9e3779b1
	return &p.pages[(number+uint64(tag*golden>>16))&uint64(len(p.pages)-1)]
}

func (p *paintedPages) find(source sourceID, addr uint64) (packed uint32, found bool) {
	tag, number := uint32(source)+1, addr/pageSize
	page := p.slotOf(tag, number)
	if page.tag != tag || page.number != number {
		return 0, false
	}
	for _, span := range page.spans[:page.count] {
		if uint16(addr%pageSize)-span.start < span.size {
			return span.packed, true
		}
	}
	return 0, false
}

// paint notes the part of a function that is in an address's page.
func (p *paintedPages) paint(source sourceID, addr uint64, f *profile.Function, packed uint32) {
	if addr-f.Start >= f.Size {
		return
	}
	p.growIfCrowded()
	tag, number := uint32(source)+1, addr/pageSize
	page := p.slotOf(tag, number)
	if page.tag != tag || page.number != number {
		*page = paintedPage{number: number, tag: tag}
		p.added++
	}
	if int(page.count) == len(page.spans) {
		return
	}
	offset := addr % pageSize
	before := min(addr-f.Start, offset)
	after := min(f.Size-(addr-f.Start), pageSize-offset)
	page.spans[page.count] = paintedSpan{start: uint16(offset - before), size: uint16(before + after), packed: packed}
	page.count++
}

func (p *paintedPages) growIfCrowded() {
	if 4*p.added < len(p.pages) || len(p.pages) == largestPages {
		return
	}
	old := p.pages
	p.pages = make([]paintedPage, 4*len(old))
	for _, page := range old {
		if page.tag != 0 {
			*p.slotOf(page.tag, page.number) = page
		}
	}
}
