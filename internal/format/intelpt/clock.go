package intelpt

// clock works the time stamp counter out from the timing packets. A TSC packet sets it. The TMA
// after that ties it to the crystal clock, whose ticks MTC packets count. CYC packets fill in between.
type clock struct {
	config *Config
	// now never goes back, except by a TSC packet. It is 0 until there was one.
	now uint64

	// base is the counter at the crystal tick that the last TMA named, and ticks have passed since.
	base, ticks uint64
	// crystal holds those bits of the crystal clock that are in crystalMask. The mask is 0 without a TMA.
	crystal, crystalMask uint64

	// cycles have passed at coreRatio since the counter was at anchor.
	anchor, cycles, coreRatio uint64
}

// take reports whether a packet could move the clock. reference gives the bits that a TSC packet lacks.
func (c *clock) take(p Packet, reference uint64) bool {
	switch p.Kind {
	case TSC:
		c.now = widen(p.Value, reference)
		c.anchor = c.now
		c.cycles = 0
		c.crystalMask = 0
	case TMA:
		c.base, c.ticks = c.anchor-uint64(p.Extra), 0
		c.crystal, c.crystalMask = p.Value, 0xffff
	case MTC:
		c.tick(p.Value)
	case CBR:
		c.anchor = c.estimate()
		c.cycles = 0
		c.coreRatio = p.Value
	case CYC:
		c.cycles += p.Value
	default:
		return false
	}
	if c.now != 0 {
		c.now = max(c.now, c.estimate())
	}
	return true
}

func (c *clock) tick(payload uint64) {
	if c.crystalMask == 0 || c.config.TSCRatioD == 0 {
		return
	}
	crystal, mask := payload<<c.config.MTCPeriod, uint64(1)<<(c.config.MTCPeriod+8)-1
	c.ticks += (crystal - c.crystal) & mask & c.crystalMask
	c.crystal, c.crystalMask = crystal, mask
	c.anchor, c.cycles = c.base+c.ticks*c.config.TSCRatioN/c.config.TSCRatioD, 0
}

func (c *clock) estimate() uint64 {
	if c.coreRatio == 0 {
		return c.anchor
	}
	return c.anchor + c.cycles*c.config.NominalRatio/c.coreRatio
}

// widen gives a 56-bit value the high byte that brings it nearest to a reference.
func widen(low, reference uint64) uint64 {
	const span = 1 << 56
	wide := reference&^(span-1) | low
	switch {
	case reference == 0:
	case wide > reference && wide-reference > span/2 && wide >= span:
		wide -= span
	case wide < reference && reference-wide > span/2:
		wide += span
	}
	return wide
}
