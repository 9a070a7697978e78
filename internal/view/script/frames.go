package script

import (
	"cmp"
	"unique"

	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// functionText is what is printed for a function, in one place in memory.
type functionText struct {
	text      string // the symbol, then the shared object in brackets
	start     uint64
	symbolEnd int32
	named     bool
	user      bool
}

func (p *printer) text(frame *replay.Frame) *functionText {
	if int(frame.ID) >= len(p.texts) || p.texts[frame.ID].text == "" {
		p.learn(frame.ID, frame.Function)
	}
	return &p.texts[frame.ID]
}

func (p *printer) learn(id profile.LocationID, f *profile.Function) {
	if missing := int(id) + 1 - len(p.texts); missing > 0 {
		p.texts = append(p.texts, make([]functionText, missing)...)
	}
	symbol := term.Clean(cmp.Or(f.Symbol, "[unknown]"))
	// Many locations may share a function.
	text := unique.Make(symbol + " (" + term.Clean(f.Object.Path) + ")").Value()
	p.texts[id] = functionText{text, f.Start, int32(len(symbol)), f.Symbol != "", f.Object.Kind == profile.KindUser}
}

// appendStack prints a line for each frame. In a stack, perf shows user code by file offset.
func (p *printer) appendStack(out []byte, e *replay.Event, fields Fields) []byte {
	chain := e.Chain
	if p.options.MaxStack > 0 {
		chain = chain[:min(len(chain), p.options.MaxStack)]
	}
	last := &p.last[uint32(e.Origin.Tid)%uint32(len(p.last))]
	last.keepShared(chain, fields)
	fresh := chain[:len(chain)-len(last.frames)]
	start := len(out)
	p.starts = p.starts[:0]
	for i := range fresh {
		p.starts = append(p.starts, len(out)-start)
		out = p.appendStackFrame(out, &fresh[i], fields)
	}
	shared := last.text()
	last.add(out[start:], fresh, p.starts)
	return append(out, shared...)
}

func (p *printer) appendStackFrame(out []byte, frame *replay.Frame, fields Fields) []byte {
	addr := frame.Exact
	// perf prints the return addresses that the kernel found as they are, and those that it unwinds less one.
	if frame.IsCaller && (!p.unwound || !p.text(frame).user) {
		addr++
	}
	if !p.options.Inline && fields&SourceLine == 0 {
		// This leaves the location alone, which is seldom in the cache.
		return append(p.appendFrame(append(out, '\t'), addr, addr, frame, fields), '\n')
	}
	source := &frame.Source
	for j := 0; p.options.Inline && j < len(frame.Inlined); j++ {
		out = appendAddress(append(out, '\t'), addr)
		if fields&Symbol != 0 {
			out = append(out, ' ')
			out = append(out, term.Clean(frame.Inlined[j].Name)...)
			out = appendOffset(out, addr-frame.Function.Start, fields)
		}
		out = append(out, " (inlined)"...)
		out = p.appendSource(out, source, fields)
		out = append(out, '\n')
		source = &frame.Inlined[j].Caller
	}
	out = p.appendFrame(append(out, '\t'), addr, addr, frame, fields)
	return append(p.appendSource(out, source, fields), '\n')
}

// appendFrame prints an address, then the function at addr, which is in the function's own terms.
func (p *printer) appendFrame(out []byte, shown, addr uint64, frame *replay.Frame, fields Fields) []byte {
	out = appendAddress(out, shown)
	if fields&Symbol != 0 {
		out = p.appendSymbol(append(out, ' '), addr, frame, fields)
	}
	if fields&DSO != 0 {
		t := p.text(frame)
		out = append(out, t.text[t.symbolEnd:]...)
	}
	return out
}

func (p *printer) appendSymbol(out []byte, addr uint64, frame *replay.Frame, fields Fields) []byte {
	t := p.text(frame)
	out = append(out, t.text[:t.symbolEnd]...)
	if t.named {
		out = appendOffset(out, addr-t.start, fields)
	}
	return out
}

func appendOffset(out []byte, offset uint64, fields Fields) []byte {
	if fields&SymbolOffset == 0 {
		return out
	}
	return appendHex(append(out, "+0x"...), offset)
}

func (p *printer) appendSource(out []byte, source *profile.SourceLine, fields Fields) []byte {
	if fields&SourceLine == 0 {
		return out
	}
	out = append(out, "\n  "...)
	return append(out, term.Clean(cmp.Or(p.place(source), "??:0"))...)
}
