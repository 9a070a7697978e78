package intelpt

import "slices"

// Encoder writes packets. Its zero value is ready.
type Encoder struct {
	Data     []byte
	last     uint64
	itemSize int
}

// Address writes a TIP, PGE, PGD or FUP packet in the shortest form that gives an address.
func (e *Encoder) Address(kind Kind, addr uint64) {
	for _, compression := range []uint16{Update16, Update32, Extend48, Update48, Full} {
		p := Packet{Kind: kind, Extra: compression, Value: addr &^ (^uint64(0) << (8 * addressSizes[compression]))}
		if expanded, _ := p.Address(e.last); expanded == addr {
			e.Put(p)
			return
		}
	}
}

// Put writes packets as they are.
func (e *Encoder) Put(packets ...Packet) {
	for _, p := range packets {
		e.put(p)
	}
}

func (e *Encoder) emit(payload uint64, size int, head ...byte) {
	e.Data = append(e.Data, head...)
	for i := range size {
		e.Data = append(e.Data, byte(payload>>(8*i)))
	}
}

func (e *Encoder) put(p Packet) {
	var fupBit byte
	if p.HasFUP {
		fupBit = 0x80
	}
	switch p.Kind {
	case PAD:
		e.emit(0, 1)
	case TNT:
		e.emit((p.Value|1<<p.Extra)<<1, 1)
	case TIP, PGE, PGD, FUP:
		e.emit(p.Value, addressSizes[p.Extra], byte(slices.Index(addressKinds[:], p.Kind))|byte(p.Extra)<<5)
		if addr, ok := p.Address(e.last); ok {
			e.last = addr
		}
	case ModeExec, ModeTSX:
		e.emit(p.Value|uint64(p.Kind-ModeExec)<<5, 1, 0x99)
	case TSC:
		e.emit(p.Value, 7, 0x19)
	case MTC:
		e.emit(p.Value, 1, 0x59)
	case CYC:
		e.emit(p.Value<<3|3|min(p.Value>>5, 1)<<2, 1)
		for rest := p.Value >> 5; rest != 0; rest >>= 7 {
			e.emit(rest<<1|min(rest>>7, 1), 1)
		}
	case PSB:
		e.Data, e.last = append(e.Data, SyncPattern...), 0
	case MNT:
		e.emit(p.Value, 8, escape, 0xc3, 0x88)
	case EVD:
		e.emit(p.Value, 8, escape, 0x53, byte(p.Extra))
	case BIP:
		e.emit(p.Value, e.itemSize, byte(p.Extra)<<3|4)
	case Trig:
		e.emit(p.Value, trigSize(p.Extra), 0xd9, byte(p.Extra)|fupBit)
	default:
		e.putEscaped(p, fupBit)
	}
}

func (e *Encoder) putEscaped(p Packet, fupBit byte) {
	form, payload := Packet{Kind: p.Kind}, p.Value
	switch extra := uint64(p.Extra); p.Kind {
	case LongTNT:
		payload |= 1 << extra
	case PIP:
		payload = payload>>5<<1 | extra
	case TMA:
		payload |= extra << 24
	case VMCS:
		payload >>= 12
	case BBP:
		payload, e.itemSize = payload|extra<<7, 8>>extra
	case CFE:
		payload = payload<<8 | extra | uint64(fupBit)
	case OVF:
		e.last = 0
	default:
		form.Extra, form.HasFUP = p.Extra, p.HasFUP
	}
	second := slices.IndexFunc(escapedForms[:], func(known escapedForm) bool { return known.Packet == form })
	e.emit(payload, escapedForms[second].size, escape, byte(second))
}
