package script

import (
	"cmp"
	"strconv"

	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// textSpan is a cached frame's place in printer.frameText, and the fields that it was printed with.
type textSpan struct {
	start, length uint32
	fields        Fields
}

// maxFrameText bounds each printer's cache.
const maxFrameText = 24 << 20

func (p *printer) appendStack(out []byte, e *replay.Event, fields Fields) []byte {
	chain := e.Chain
	if p.options.MaxStack > 0 {
		chain = chain[:min(len(chain), p.options.MaxStack)]
	}
	for i := range chain {
		frame := &chain[i]
		if missing := int(frame.ID) + 1 - len(p.frames); missing > 0 {
			p.frames = append(p.frames, make([]textSpan, missing)...)
		}
		span := &p.frames[frame.ID]
		if span.fields != fields {
			if len(p.frameText) > maxFrameText {
				clear(p.frames)
				p.frameText = p.frameText[:0]
			}
			start := len(p.frameText)
			p.frameText = p.appendStackFrame(p.frameText, frame, fields)
			*span = textSpan{uint32(start), uint32(len(p.frameText) - start), fields}
		}
		out = append(out, p.frameText[span.start:][:span.length]...)
	}
	return out
}

// appendStackFrame prints a frame's lines. In a stack, perf shows user code by file offset.
func (p *printer) appendStackFrame(out []byte, frame *replay.Frame, fields Fields) []byte {
	addr, source := frame.Location.Addr, frame.Source
	// perf prints the return addresses that the kernel found as they are, and those that it unwinds less one.
	if frame.Caller && (frame.Function.Object.Kind != profile.KindUser || !p.recording.CopiesStacks()) {
		addr++
	}
	if p.options.Inline {
		for _, call := range frame.Inlined {
			out = appendUnsigned(append(out, '\t'), addr, 16, 16)
			if fields&Symbol != 0 {
				out = append(append(out, ' '), term.Clean(call.Name)...)
				out = appendOffset(out, addr-frame.Function.Start, fields)
			}
			out, source = append(appendSource(append(out, " (inlined)"...), source, fields), '\n'), call.Caller
		}
	}
	out = appendFrame(append(out, '\t'), addr, addr, frame.Location, fields)
	return append(appendSource(out, source, fields), '\n')
}

func appendFrame(out []byte, shown, addr uint64, l *profile.Location, fields Fields) []byte {
	if out = appendUnsigned(out, shown, 16, 16); fields&Symbol != 0 {
		out = appendSymbol(append(out, ' '), addr, l, fields)
	}
	if fields&DSO != 0 {
		out = append(append(append(out, " ("...), term.Clean(l.Function.Object.Path)...), ')')
	}
	return out
}

// appendSymbol prints the function at addr, which is in the function's own terms.
func appendSymbol(out []byte, addr uint64, l *profile.Location, fields Fields) []byte {
	if l.Function.Symbol == "" {
		return append(out, "[unknown]"...)
	}
	return appendOffset(append(out, term.Clean(l.Function.Symbol)...), addr-l.Function.Start, fields)
}

func appendOffset(out []byte, offset uint64, fields Fields) []byte {
	if fields&SymbolOffset == 0 {
		return out
	}
	return strconv.AppendUint(append(out, "+0x"...), offset, 16)
}

func appendSource(out []byte, source profile.SourceLine, fields Fields) []byte {
	if fields&SourceLine == 0 {
		return out
	}
	return append(append(out, "\n  "...), term.Clean(cmp.Or(source.String(), "??:0"))...)
}
