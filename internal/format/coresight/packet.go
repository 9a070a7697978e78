package coresight

import (
	"bytes"
	"errors"
)

// Kind is the type of a packet.
type Kind uint8

// The packets of instruction trace. The comments say what Packet's Value holds.
const (
	Async     Kind = iota
	TraceInfo      // the INFO section
	TraceOn
	Discard
	Overflow
	Ignore
	Timestamp // all of it
	TimestampMarker
	CycleCount
	Atoms
	Address        // the address
	AddressContext // the same
	SourceAddress  // the same
	ContextChange
	Exception // the type
	ExceptionReturn
	Commit
	Cancel
	Mispredict
	Q     // the address, if the header has one
	Event // a bit for each event
	TransactionStart
	TransactionCommit
	Instrumentation // the operand of trcit
)

// Packet is one packet, with what it leaves out filled in from earlier ones.
type Packet struct {
	Kind   Kind
	Header byte
	Value  uint64
	// Thumb marks an address of the instruction set IS1.
	Thumb bool
	// Atoms has AtomCount bits, oldest lowest, with 1 for a branch that was taken.
	Atoms     uint32
	AtomCount uint8
	// Count is the elements that are committed or cancelled, the instructions of a Q, or the speculation depth in a
	// TraceInfo.
	Count uint32
	// Cycles is the count of a CycleCount or a Timestamp, or the threshold in a TraceInfo.
	Cycles  uint32
	Context Context
	// AtTarget says that an exception's address is also the target of the branch before it.
	AtTarget bool
}

// Context is the state of the CPU.
type Context struct {
	// Changed is false in a packet that says only that all is as before.
	Changed         bool
	Level           uint8
	Is64, NonSecure bool
	HasVMID, HasID  bool
	VMID, ID        uint32
}

// The types of exception that matter to the flow.
const (
	ExceptionReset       = 0
	ExceptionCall        = 2
	ExceptionIRQ         = 14
	exceptionTransaction = 0x18
)

// The failures of Parse.
var (
	ErrTruncated = errors.New("the trace ends in the middle of a packet")
	ErrBadPacket = errors.New("the bytes are no packet of an instruction trace")
)

// SyncPattern is the Async packet, which nothing else in a trace looks like.
var SyncPattern = append(make([]byte, 11), 0x80)

// Parser reads packets, which give addresses and times as changes to earlier ones.
type Parser struct {
	Config *Config
	history
}

// history is what a TraceInfo packet resets.
type history struct {
	addresses [3]pastAddress // newest first
	timestamp uint64
	threshold uint32
}

type pastAddress struct {
	value uint64
	thumb bool
}

// cursor is a packet's bytes. A read past the end gives 0.
type cursor struct {
	data []byte
	at   int
	bad  bool
}

func (c *cursor) byte() byte {
	c.at++
	if c.at > len(c.data) {
		return 0
	}
	return c.data[c.at-1]
}

func (c *cursor) fixed(size int) (value uint64) {
	for i := range size {
		value |= uint64(c.byte()) << (8 * i)
	}
	return value
}

// continued reads a number in groups of 7 bits.
func (c *cursor) continued() (value uint32) {
	for shift := 0; shift < 32; shift += 7 {
		b := c.byte()
		value |= uint32(b&0x7f) << shift
		if b&0x80 == 0 {
			return value
		}
	}
	c.bad = true
	return 0
}

// Parse decodes the packet at the start of data into p, and returns its size. A failure leaves the parser as it was.
func (r *Parser) Parse(data []byte, p *Packet) (int, error) {
	c := cursor{data: data}
	*p = Packet{Header: c.byte()}
	if p.Header >= 0xc0 {
		form := &atomForms[p.Header-0xc0]
		p.Kind = Atoms
		p.Atoms = form.atoms
		p.AtomCount = form.count
		return 1, nil
	}
	before := r.history
	r.parse(&c, p)
	switch {
	case c.at > len(data):
		r.history = before
		return 0, ErrTruncated
	case c.bad:
		r.history = before
		return 0, ErrBadPacket
	}
	return c.at, nil
}

var bareKinds = [256]Kind{
	0x04: TraceOn, 0x07: ExceptionReturn, 0x0a: TransactionStart, 0x0b: TransactionCommit,
	0x70: Ignore, 0x88: TimestampMarker,
}

func (r *Parser) parse(c *cursor, p *Packet) {
	switch h := p.Header; {
	case bareKinds[h] != Async:
		p.Kind = bareKinds[h]
	case h == 0x00:
		parseExtension(c, p)
	case h == 0x01:
		r.parseTraceInfo(c, p)
	case h == 0x02 || h == 0x03:
		r.parseTimestamp(c, p)
	case h == 0x06:
		r.parseException(c, p)
	case h == 0x09 && r.Config.ETE:
		p.Kind = Instrumentation
		p.Context.Level = c.byte() & 3
		p.Value = c.fixed(8)
	case h >= 0x0c && h <= 0x1f:
		r.parseCycleCount(c, p)
	case h >= 0x2d && h <= 0x3f:
		parseResolution(c, p)
	case h > 0x70 && h <= 0x7f:
		p.Kind, p.Value = Event, uint64(h&15)
	case h == 0x80:
		p.Kind = ContextChange
	case h == 0x81:
		p.Kind, p.Context = ContextChange, r.parseContext(c)
	case h == 0xac:
		p.Kind, p.Count = Q, c.continued()
	case h == 0xaf:
		p.Kind = Q
	default:
		r.parseAddress(c, p)
	}
}

func parseExtension(c *cursor, p *Packet) {
	switch c.byte() {
	case 0x00:
		p.Kind, c.at = Async, len(SyncPattern)
		if n := min(len(c.data), c.at); !bytes.Equal(c.data[:n], SyncPattern[:n]) {
			c.at, c.bad = 0, true
		}
	case 0x03:
		p.Kind = Discard
	case 0x05:
		p.Kind = Overflow
	default:
		c.bad = true
	}
}

func (r *Parser) parseTraceInfo(c *cursor, p *Packet) {
	var sections [5]uint32 // INFO, KEY, SPEC, CYCT and ETE's window
	present := c.continued()
	for i := range sections {
		if present>>i&1 != 0 {
			sections[i] = c.continued()
		}
	}
	p.Kind = TraceInfo
	p.Value = uint64(sections[0])
	p.Count = sections[2]
	p.Cycles = sections[3]
	r.history = history{threshold: p.Cycles}
}

func (r *Parser) parseTimestamp(c *cursor, p *Packet) {
	for shift, more := 0, true; more; shift += 7 {
		b, mask := uint64(c.byte()), uint64(0x7f)
		more = b&0x80 != 0
		if shift == 56 {
			mask, more = 0xff, false
		}
		r.timestamp = r.timestamp&^(mask<<shift) | b&mask<<shift
	}
	p.Kind = Timestamp
	p.Value = r.timestamp
	if p.Header&1 != 0 {
		p.Cycles = c.continued()
	}
}

func (r *Parser) parseException(c *cursor, p *Packet) {
	info := c.byte()
	p.Kind = Exception
	p.Value = uint64(info >> 1 & 31)
	p.AtTarget = info&0x41 == 0x40
	if info&0x80 != 0 {
		p.Value |= uint64(c.byte()&31) << 5
	}
}

func (r *Parser) parseCycleCount(c *cursor, p *Packet) {
	var commits uint32
	switch h := uint32(p.Header); {
	case h >= 0x10:
		commits, p.Cycles = h>>2&3+1, r.threshold+h&3
	case h >= 0x0e:
		if r.Config.cyclesCommit() {
			commits = c.continued()
		}
		if h&1 == 0 {
			p.Cycles = r.threshold + c.continued()
		}
	default:
		b := uint32(c.byte())
		commits = b>>4 + 1
		p.Cycles = r.threshold + b&15
		if h&1 != 0 {
			commits = uint32(max(0, r.Config.maxSpeculation()+int(b>>4)-15))
		}
	}
	p.Kind = CycleCount
	if r.Config.cyclesCommit() {
		p.Count = commits
	}
}

// parseResolution reads the packets that commit, cancel or correct speculative elements.
func parseResolution(c *cursor, p *Packet) {
	switch h := p.Header; {
	case h == 0x2d:
		p.Kind, p.Count = Commit, c.continued()
	case h < 0x30:
		p.Kind, p.Count = Cancel, c.continued()
	case h < 0x38:
		p.Kind = Mispredict
		p.Atoms = [4]uint32{0, 1, 3, 0}[h&3]
		p.AtomCount = [4]uint8{0, 1, 2, 1}[h&3]
		if h >= 0x34 {
			p.Kind, p.Count = Cancel, 1
		}
	default:
		p.Kind = Cancel
		p.Count = uint32(h>>1&3) + 2
		p.Atoms = uint32(h & 1)
		p.AtomCount = h & 1
	}
}

// mispredicts says that the newest atom that the packet leaves was wrong.
func (p *Packet) mispredicts() bool {
	return p.Kind == Mispredict || p.Kind == Cancel && p.Header != 0x2e
}

func (r *Parser) parseContext(c *cursor) Context {
	info := uint64(c.byte())
	context := Context{
		Changed:   true,
		Level:     uint8(info & 3),
		Is64:      bit(info, 4),
		NonSecure: bit(info, 5),
		HasVMID:   bit(info, 6),
		HasID:     bit(info, 7),
	}
	if context.HasVMID {
		context.VMID = uint32(c.fixed(r.Config.vmidSize()))
	}
	if context.HasID {
		context.ID = uint32(c.fixed(r.Config.contextIDSize()))
	}
	return context
}
