package script

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// WriteTrace is Write for a recording with a hardware trace, whose events the query's Itrace chooses.
func WriteTrace(w io.Writer, r *replay.Recording, options Options) ([]profile.Notice, error) {
	if options.Times == SincePrevious {
		return nil, errors.New("--deltatime needs a time for each event, which a hardware trace lacks; use --reltime")
	}
	synthesized, err := r.TraceEvents(&options.Query)
	if err != nil {
		return nil, err
	}
	if !options.Query.Itrace.Instructions {
		// A name that is never printed should not widen the column.
		synthesized[0].Name = ""
	}
	layouts, err := options.prepare(r, slices.Concat(r.File.Events, synthesized))
	if err != nil {
		return nil, err
	}
	p := &tracePrinter{
		printer: newPrinter(r, &options, layouts), events: synthesized, callers: options.Query.Itrace.Callers,
	}
	p.instructions = &layouts[len(layouts)-2]
	p.branches = &layouts[len(layouts)-1]
	forAll := options.Fields.byClass[""]
	forHardware := options.Fields.byClass["hw"]
	if !forAll.replace && !forHardware.replace && (forAll.without|forHardware.without)&Addr == 0 {
		p.branches.fields |= Addr
	}
	warnings, err := r.StreamTrace(w, options.Query, options.Records, p)
	if err == nil {
		err = p.err
	}
	return warnings, err
}

// tracePrinter renders the events of a hardware trace.
type tracePrinter struct {
	*printer
	out                    []byte
	err                    error
	events                 []perfdata.Event
	instructions, branches *layout
	callers                int
	event                  replay.Event

	// start is the text that opens a line, and started says for what it was made.
	start   []byte
	started lineStart
	// blocks has the rest of each instruction's line, by flow.Block.ID.
	blocks []blockText
	// column is the width that calls are padded to. It grows with the deepest.
	column int
}

type lineStart struct {
	origin  perfdata.Origin
	comm    string
	period  uint64
	layout  *layout
	program *profile.Load
	mode    perfdata.Misc
}

// blockText is the lines of a block's instructions, end to end. One that a filter leaves out is empty.
type blockText struct {
	text []byte
	ends []int32 // after a 0
}

// Output implements replay.TracePrinter.
func (p *tracePrinter) Output() *[]byte { return &p.out }

// begin makes the start of a step's lines, and reports whether the filter lets them through.
func (p *tracePrinter) begin(v *replay.TraceStep, l *layout, leaf *replay.Frame, period uint64) bool {
	filter := &p.options.Filter
	origin := perfdata.Origin{Pid: v.Pid, Tid: v.Tid, CPU: v.CPU, Time: v.Time}
	now := lineStart{origin: origin, period: period, layout: l, mode: perfdata.ModeUser}
	if l.fields&Comm != 0 || len(filter.Comms) > 0 || p.options.JSON {
		now.comm = v.Comm()
	}
	if l.fields&Program != 0 || len(filter.Programs) > 0 || p.options.JSON {
		now.program = v.Charge(*leaf).Load
		if !p.loads.Keeps(now.program) {
			return false
		}
	}
	if int64(leaf.Addr) < 0 {
		now.mode = perfdata.ModeKernel
	}
	if now == p.started {
		return true
	}
	if !filter.KeepsThread(&profile.Thread{Pid: v.Pid, Tid: v.Tid, Comm: now.comm}) {
		return false
	}
	p.event.Origin = now.origin
	p.event.Comm = now.comm
	p.event.Record = perfdata.Record{Type: perfdata.RecordSample, Misc: now.mode}
	p.started = now
	p.start = p.appendStart(p.start[:0], &p.event, l)
	if l.fields&Period != 0 {
		p.start = append(appendDecimal(p.start, period, 10), ' ')
	}
	if l.fields&Event != 0 {
		p.start = append(p.start, l.name...)
		p.start = append(p.start, ": "...)
	}
	if l.fields&Program != 0 {
		name := programName(profile.Charge{Load: now.program})
		p.start = append(p.start, term.Clean(name)...)
		p.start = append(p.start, ' ')
	}
	return true
}

// Instructions implements replay.TraceSink.
func (p *tracePrinter) Instructions(v *replay.TraceStep, first, end int, period uint64) {
	l := p.instructions
	if !p.begin(v, l, &v.Code.Frames[first], period) {
		return
	}
	if l.stacks || l.fields&(BranchFlags|SourceCode) != 0 || p.options.JSON {
		for i := first; i < end; i++ {
			p.instruction(v, i)
		}
		return
	}
	lines := p.textOf(v)
	if len(p.start) == 0 {
		p.out = append(p.out, lines.text[lines.ends[first]:lines.ends[end]]...)
		return
	}
	for i := first; i < end; i++ {
		if line := lines.text[lines.ends[i]:lines.ends[i+1]]; len(line) > 0 {
			p.out = append(p.out, p.start...)
			p.out = append(p.out, line...)
		}
	}
}

func (p *tracePrinter) textOf(v *replay.TraceStep) *blockText {
	if missing := v.Code.ID + 1 - len(p.blocks); missing > 0 {
		p.blocks = append(p.blocks, make([]blockText, missing)...)
	}
	lines := &p.blocks[v.Code.ID]
	if lines.ends != nil {
		return lines
	}
	lines.ends = make([]int32, 1, v.Code.Len()+1)
	for i := range v.Code.Frames {
		if frame := &v.Code.Frames[i]; p.options.Filter.KeepsFunction(frame.Function) {
			lines.text = p.appendPlace(lines.text, frame, p.instructions.fields)
			lines.text = append(p.appendCode(lines.text, v, i, p.instructions.fields), '\n')
			lines.text = p.appendSourceLine(lines.text, frame, p.instructions.fields)
		}
		lines.ends = append(lines.ends, int32(len(lines.text)))
	}
	return lines
}

// instruction prints one whose line depends on how control got there or went on.
func (p *tracePrinter) instruction(v *replay.TraceStep, index int) {
	l := p.instructions
	frame := &v.Code.Frames[index]
	if !p.options.Filter.KeepsFunction(frame.Function) {
		return
	}
	p.event.Chain = append(p.event.Chain[:0], *frame)
	if l.stacks {
		p.event.Chain = v.AppendCallers(p.event.Chain, p.callers-1)
	}
	if p.options.JSON {
		p.instructionJSON(v, index)
		return
	}
	var branch flow.Branch
	if index == int(v.Count)-1 && v.Branch&flow.Async == 0 {
		branch = v.Branch
	}
	p.out = appendFlags(append(p.out, p.start...), branch, l.fields)
	if l.stacks {
		p.out = p.appendStack(append(p.out, '\n'), &p.event, l.fields)
		p.out = append(p.appendCode(p.out, v, index, l.fields), '\n')
		p.out = p.appendSourceCode(p.out, v.Tid, frame, l.fields)
		return
	}
	p.out = append(p.appendCode(p.appendPlace(p.out, frame, l.fields), v, index, l.fields), '\n')
	p.out = p.appendSourceLine(p.out, frame, l.fields)
	p.out = p.appendSourceCode(p.out, v.Tid, frame, l.fields)
}

func appendFlags(out []byte, branch flow.Branch, fields Fields) []byte {
	if fields&BranchFlags == 0 {
		return out
	}
	name := branch.String()
	out = append(out, "  "...)
	out = append(out, name...)
	return appendPadding(out, max(1, 22-len(name)), ' ')
}

func (p *tracePrinter) appendPlace(out []byte, frame *replay.Frame, fields Fields) []byte {
	if fields&IP == 0 {
		return out
	}
	return p.appendFrame(append(out, ' '), frame.Addr, frame.Exact, frame, fields)
}

func (p *tracePrinter) appendSourceLine(out []byte, frame *replay.Frame, fields Fields) []byte {
	if fields&SourceLine == 0 {
		return out
	}
	return append(p.appendSource(out[:len(out)-1], &frame.Source, fields), '\n')
}

func (p *tracePrinter) appendCode(out []byte, v *replay.TraceStep, index int, fields Fields) []byte {
	code := v.Code.Bytes(index)
	if fields&InstructionLength != 0 {
		out = fmt.Appendf(out, " ilen: %d", len(code))
	}
	if fields&Instruction != 0 {
		out = fmt.Appendf(out, " insn: % x", code)
	}
	if fields&Disassembly != 0 {
		out = append(out, "\t\t"...)
		out = append(out, disassemble(v, index)...)
	}
	return out
}

// disassemble spells an instruction, with the name of a direct branch's target.
func disassemble(v *replay.TraceStep, index int) string {
	block := v.Code
	text := block.Arch.Text(block.Bytes(index), block.Addr(index))
	if index < block.Len()-1 || !block.Last.Class.IsDirect() {
		return text
	}
	target := v.Resolve(block.Last.Target)
	if target.Function.Symbol == "" {
		return text
	}
	return text + " <" + term.Clean(isa.WithOffset(target.Function.Name, target.Exact-target.Function.Start)) + ">"
}

// Branch implements replay.TraceSink.
func (p *tracePrinter) Branch(v *replay.TraceStep) {
	from := v.Resolve(v.From)
	to := v.Resolve(v.To)
	fields := p.branches.fields
	// The start of tracing has no origin, and belongs to where it starts.
	owner := &from
	if v.Branch&flow.Begin != 0 {
		owner = &to
	}
	if !p.begin(v, p.branches, owner, 1) || !p.options.Filter.KeepsFunction(owner.Function) {
		return
	}
	if p.options.JSON {
		p.branchJSON(v, from, to)
		return
	}
	p.out = appendFlags(append(p.out, p.start...), v.Branch, fields)
	if fields&CallIndent != 0 {
		p.appendCall(v, &from, &to)
	}
	p.out = p.appendPlace(p.out, &from, fields)
	if fields&Addr != 0 {
		p.out = p.appendFrame(append(p.out, " => "...), to.Addr, to.Exact, &to, fields)
	}
	if v.Code != nil && v.Branch&flow.Async == 0 {
		p.out = p.appendCode(p.out, v, int(v.Count)-1, fields)
	}
	p.out = p.appendSourceLine(append(p.out, '\n'), &from, fields)
	p.out = p.appendSourceCode(p.out, v.Tid, &from, fields)
}

// appendCall prints the function that a branch enters or leaves, indented by the depth of calls.
func (p *tracePrinter) appendCall(v *replay.TraceStep, from, to *replay.Frame) {
	fields := p.branches.fields
	named := from
	if fields&(DSO|IP) == DSO {
		p.out = fmt.Appendf(p.out, "(%-50.50s)\t", term.Clean(from.Function.Object.Path))
	}
	if v.Branch&(flow.Call|flow.Begin) != 0 {
		named = to
	}
	start := len(p.out)
	p.out = appendPadding(p.out, 4*v.Depth(), ' ')
	if named.Function.Symbol != "" {
		p.out = append(p.out, term.Clean(named.Function.Symbol)...)
	} else if named.Addr != 0 {
		p.out = appendAddress(p.out, named.Addr)
	}
	if fields&(IP|Addr) != 0 {
		p.column = max(p.column, (len(p.out)-start+4+31)&^31)
		p.out = appendPadding(p.out, p.column-(len(p.out)-start), ' ')
	}
}

// Note implements replay.TraceSink.
func (p *tracePrinter) Note(v *replay.TraceStep) {
	name, text := describeNote(v)
	at := v.Resolve(v.From)
	l := *p.branches
	l.name = string(appendRight(nil, name, len(l.name)))
	l.fields = l.fields &^ (Period | Program)
	if v.Note.Kind == flow.NoteFault {
		// A gap may hide what a filter would let through, so it always shows.
		p.fault(v, text)
		return
	}
	if !p.begin(v, &l, &at, 1) || !p.options.Filter.KeepsFunction(at.Function) {
		return
	}
	if p.options.JSON {
		p.noteJSON(v, name, text)
		return
	}
	p.out = fmt.Appendf(appendFlags(append(p.out, p.start...), 0, l.fields), " %-33s", text)
	p.out = append(p.appendPlace(p.out, &at, l.fields), '\n')
}

func (p *tracePrinter) fault(v *replay.TraceStep, cause string) {
	if p.options.JSON {
		p.noteJSON(v, "error", cause)
		return
	}
	p.out = fmt.Appendf(p.out, " instruction trace error type 1 time %d.%09d cpu %d pid %d tid %d ip %s code %d: %s\n",
		v.Time/1e9, v.Time%1e9, v.CPU, v.Pid, v.Tid, hex(v.From), v.Note.Fault, term.Clean(cause))
}

func describeNote(v *replay.TraceStep) (name, text string) {
	switch note := v.Note; note.Kind {
	case flow.NoteSync:
		return "psb", "psb offs: " + hex(note.Value)
	case flow.NotePTWrite:
		return "ptwrite", "payload: " + hex(note.Value)
	case flow.NoteRatio:
		ratio, megahertz := v.NominalClock()
		text = fmt.Sprintf("cbr: %2d", note.Value)
		if ratio != 0 && megahertz != 0 {
			text += fmt.Sprintf(" freq: %4d MHz (%3d%%)", note.Value*((megahertz+ratio/2)/ratio), (100*note.Value+ratio/2)/ratio)
		}
		return "cbr", text
	default:
		return "error", note.Cause
	}
}
