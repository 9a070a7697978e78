package script

import (
	"fmt"
	"math/bits"
	"strconv"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// appendStart prints what opens every line: who, where and when.
func (p *printer) appendStart(out []byte, e *replay.Event, l *layout) []byte {
	fields := l.fields
	origin := &e.Origin
	if fields&Comm != 0 {
		width := 16
		if l.stacks {
			width = 0
		}
		out = append(appendRight(out, term.Clean(e.Comm), width), ' ')
	}
	switch fields & (Pid | Tid) {
	case Pid | Tid:
		out = append(appendNumber(out, int64(origin.Pid), 5, ' '), '/')
		start := len(out)
		out = strconv.AppendInt(out, int64(origin.Tid), 10)
		out = appendRight(out, " ", 6-(len(out)-start))
	case Pid:
		out = append(appendNumber(out, int64(origin.Pid), 5, ' '), ' ')
	case Tid:
		out = append(appendNumber(out, int64(origin.Tid), 5, ' '), ' ')
	}
	if fields&CPU != 0 {
		out = append(appendNumber(append(out, '['), int64(origin.CPU), 3, '0'), "] "...)
	}
	if fields&Misc != 0 {
		out = fmt.Appendf(out, "%-6s", [8]string{1: "K", "U", "H", "G", "g"}[e.Record.Misc.Mode()])
	}
	if fields&Time != 0 {
		time := p.origin.since(origin.Time, p.options.Times)
		out = append(appendNumber(out, int64(time/1e9), 5, ' '), '.')
		if p.options.Nanoseconds {
			out = appendNumber(out, int64(time%1e9), 9, '0')
		} else {
			out = appendNumber(out, int64(time%1e9/1e3), 6, '0')
		}
		out = append(out, ": "...)
	}
	return out
}

func (p *printer) appendSample(out []byte, e *replay.Event) []byte {
	s := e.Sample
	l := &p.layouts[e.Origin.Event]
	fields := l.fields
	out = p.appendStart(out, e, l)
	if fields&Period != 0 {
		out = append(appendDecimal(out, s.Period, 10), ' ')
	}
	if fields&Event != 0 {
		out = append(out, l.name...)
		out = append(out, ": "...)
	}
	if fields&Program != 0 {
		out = append(out, term.Clean(programName(e.Charge()))...)
		out = append(out, ' ')
	}
	if fields&Trace != 0 {
		out = append(out, term.Clean(p.traceText(e, l))...)
	}
	if fields&Addr != 0 {
		out = appendAddress(out, s.Addr)
	}
	if fields&DataSrc != 0 {
		out = appendAddress(out, s.DataSrc)
	}
	if fields&Weight != 0 {
		out = appendDecimal(out, p.weight(s), 16)
	}
	if l.stacks {
		out = p.appendStack(append(out, '\n'), e, fields)
	} else if fields&IP != 0 {
		out = p.appendFrame(append(out, ' '), e.Leaf.Addr, e.Leaf.Exact, &e.Leaf, fields)
		out = p.appendSource(out, &e.Leaf.Source, fields)
	}
	if fields&(IntrRegs|UserRegs|Branches|BranchSymbols|PhysAddr) != 0 {
		out = p.appendRare(out, e, fields)
	}
	return p.appendSourceCode(append(out, '\n'), e.Origin.Tid, &e.Leaf, fields)
}

func programName(charge profile.Charge) string {
	if charge.Load == nil {
		return "-"
	}
	return charge.Load.Name
}

// weight leaves out the further measures that newer kernels pack above the first.
func (p *printer) weight(s *perfdata.Sample) uint64 {
	if p.recording.File.Events[s.Event].Attr.SampleType&perfdata.SampleWeightStruct != 0 {
		return uint64(uint32(s.Weight))
	}
	return s.Weight
}

// traceText is a tracepoint's fields, not yet cleaned, or a wait's state.
func (p *printer) traceText(e *replay.Event, l *layout) string {
	if event := &p.recording.File.Events[e.Origin.Event]; event.IsOffCPU() {
		return profile.StateOf(event, e.Sample).String()
	}
	if l.format == nil || e.Sample.Raw == nil {
		return ""
	}
	p.scratch = l.format.AppendText(p.scratch[:0], e.Sample.Raw, p.recording.KernelSymbol)
	return string(p.scratch)
}

func (p *printer) appendRare(out []byte, e *replay.Event, fields Fields) []byte {
	s := e.Sample
	attr := &p.recording.File.Events[e.Origin.Event].Attr
	if fields&IntrRegs != 0 {
		out = p.appendRegs(out, s.IntrRegs, attr.RegsIntr)
	}
	if fields&UserRegs != 0 {
		out = p.appendRegs(out, s.UserRegs, attr.RegsUser)
	}
	for _, branch := range s.Branches {
		if fields&Branches != 0 {
			out = appendBranchFlags(fmt.Appendf(out, " %#x/%#x", branch.From, branch.To), branch.Flags)
		} else if fields&BranchSymbols != 0 {
			from, to := e.Resolve(branch.From), e.Resolve(branch.To)
			out = append(p.appendSymbol(out, from.Exact, &from, SymbolOffset), '/')
			out = appendBranchFlags(p.appendSymbol(out, to.Exact, &to, SymbolOffset), branch.Flags)
		}
	}
	if fields&PhysAddr != 0 {
		out = appendAddress(out, s.PhysAddr)
	}
	return out
}

var branchKinds = [16]string{
	1: "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET",
	"COND_CALL", "COND_RET", "ERET", "IRQ", "SERROR", "NO_TX",
}

func appendBranchFlags(out []byte, flags uint64) []byte {
	prediction := "-MPP"[flags&3]
	inTransaction := "-X"[flags>>2&1]
	aborted := "-A"[flags>>3&1]
	cycles := flags >> 4 & 0xffff
	kind := branchKinds[flags>>20&15]
	return fmt.Appendf(out, "/%c/%c/%c/%d/%s ", prediction, inTransaction, aborted, cycles, kind)
}

var x86Registers = []string{
	"AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS",
	"R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15",
}

func (p *printer) appendRegs(out []byte, regs perfdata.Regs, mask uint64) []byte {
	if regs.ABI != 0 {
		out = fmt.Appendf(out, " ABI:%d ", regs.ABI)
	}
	for _, value := range regs.Values {
		number := bits.TrailingZeros64(mask)
		mask &= mask - 1
		name := "r" + strconv.Itoa(number)
		switch arch := p.recording.File.Header.Arch; {
		case (arch == "x86_64" || arch == "i686") && number < len(x86Registers):
			name = x86Registers[number]
		case arch == "aarch64" && number < 30:
			name = "x" + strconv.Itoa(number)
		case arch == "aarch64" && number < 33:
			name = []string{"lr", "sp", "pc"}[number-30]
		}
		out = fmt.Appendf(out, "%5s:%#x ", name, value)
	}
	return out
}
