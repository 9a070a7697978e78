package coresight

// addressSize is how much of an address a packet holds.
type addressSize uint8

const (
	exactMatch addressSize = iota + 1 // none: the header's low bits choose one of the last three
	short
	long32
	long64
)

// addressForm describes a header that an address follows.
type addressForm struct {
	kind  Kind
	size  addressSize
	thumb bool
}

var addressForms = [256]addressForm{
	0x82: {AddressContext, long32, false}, 0x83: {AddressContext, long32, true},
	0x85: {AddressContext, long64, false}, 0x86: {AddressContext, long64, true},

	0x90: {Address, exactMatch, false}, 0x91: {Address, exactMatch, false}, 0x92: {Address, exactMatch, false},
	0x95: {Address, short, false}, 0x96: {Address, short, true},
	0x9a: {Address, long32, false}, 0x9b: {Address, long32, true},
	0x9d: {Address, long64, false}, 0x9e: {Address, long64, true},

	0xa0: {Q, exactMatch, false}, 0xa1: {Q, exactMatch, false}, 0xa2: {Q, exactMatch, false},
	0xa5: {Q, short, false}, 0xa6: {Q, short, true},
	0xaa: {Q, long32, false}, 0xab: {Q, long32, true},

	0xb0: {SourceAddress, exactMatch, false}, 0xb1: {SourceAddress, exactMatch, false},
	0xb2: {SourceAddress, exactMatch, false},
	0xb4: {SourceAddress, short, false}, 0xb5: {SourceAddress, short, true},
	0xb6: {SourceAddress, long32, false}, 0xb7: {SourceAddress, long32, true},
	0xb8: {SourceAddress, long64, false}, 0xb9: {SourceAddress, long64, true},
}

// alignment is the number of low bits that the form's addresses leave out.
func (f addressForm) alignment() int {
	if f.thumb {
		return 1
	}
	return 2
}

func (r *Parser) parseAddress(c *cursor, p *Packet) {
	form := addressForms[p.Header]
	if form.size == 0 || form.kind == SourceAddress && !r.Config.ETE {
		c.bad = true
		return
	}
	var addr pastAddress
	if form.size == exactMatch {
		addr = r.addresses[p.Header&3]
	} else {
		low, bits := readAddress(c, form)
		addr = pastAddress{r.addresses[0].value&(^uint64(0)<<bits) | low, form.thumb}
	}
	r.addresses = [3]pastAddress{addr, r.addresses[0], r.addresses[1]}
	p.Kind = form.kind
	p.Value = addr.value
	p.Thumb = addr.thumb
	switch form.kind {
	case AddressContext:
		p.Context = r.parseContext(c)
	case Q:
		p.Count = c.continued()
	}
}

// readAddress returns the low bits of an address, and their number.
func readAddress(c *cursor, form addressForm) (uint64, int) {
	shift, first := form.alignment(), c.byte()
	low := uint64(first&0x7f) << shift
	switch {
	case form.size == short && first&0x80 == 0:
		return low, shift + 7
	case form.size == short:
		return low | uint64(c.byte())<<(shift+7), shift + 15
	}
	low |= uint64(c.byte()) << (shift + 7) & 0xffff
	if form.size == long32 {
		return low | c.fixed(2)<<16, 32
	}
	return low | c.fixed(6)<<16, 64
}

// atomForm is what one header from 0xc0 on stands for.
type atomForm struct {
	atoms         uint32
	count, format uint8
}

var atomForms = func() (forms [64]atomForm) {
	set := func(header int, format uint8, atoms string) {
		form := atomForm{count: uint8(len(atoms)), format: format}
		for i, atom := range atoms {
			if atom == 'E' {
				form.atoms |= 1 << i
			}
		}
		forms[header-0xc0] = form
	}
	for i := range 21 {
		forms[i] = atomForm{1<<(i+4) - 1, uint8(i + 4), 6}
		forms[0x20+i] = atomForm{1<<(i+3) - 1, uint8(i + 4), 6}
	}
	for i := range uint32(8) {
		forms[0xf6-0xc0+i&1] = atomForm{i & 1, 1, 1}
		forms[0xd8-0xc0+i&3] = atomForm{i & 3, 2, 2}
		forms[0xf8-0xc0+i] = atomForm{i, 3, 3}
	}
	for i, atoms := range []string{"NEEE", "NNNN", "NENE", "ENEN"} {
		set(0xdc+i, 4, atoms)
	}
	for header, atoms := range map[int]string{0xf5: "NEEEE", 0xd5: "NNNNN", 0xd6: "NENEN", 0xd7: "ENENE"} {
		set(header, 5, atoms)
	}
	return forms
}()
