package filter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/capture/event"
	"hotbee/internal/compile/assembler"
	"hotbee/internal/format/tracefmt"
	"hotbee/internal/format/usdt"
)

// Probe is a place in code.
type Probe struct {
	User, Return bool
	Function     string   // of the kernel
	Path         string   // of a user probe
	Offsets      []uint64 // in that file, or one from the kernel function's start
	Registers    *assembler.Registers

	// Static is set for a USDT probe. Its sites take the place of Offsets, and have cookies from FirstCookie on.
	Static      *usdt.Probe
	FirstCookie int

	// Fields are what samples have. With none, they have all arguments.
	Fields []event.Field
}

// arguments are all that filters and fields can name.
func (p *Probe) arguments() (arguments []assembler.Argument) {
	name := func(index int) string { return "arg" + strconv.Itoa(index) }
	switch {
	case p.Static != nil:
		for i, argument := range p.Static.Arguments() {
			arguments = append(arguments, assembler.Argument{Argument: argument, Name: name(i), FirstCookie: p.FirstCookie})
		}
	case p.Return:
		arguments = append(arguments, assembler.InRegister("retval", p.Registers.Return))
	default:
		for i, offset := range p.Registers.Arguments {
			arguments = append(arguments, assembler.InRegister(name(i), offset))
		}
	}
	for i := range arguments {
		arguments[i].PointsToUser = p.User
	}
	return arguments
}

// field is an argument under the name and in the type that samples have.
type field struct {
	assembler.Argument
	style event.Style
}

// checkFields refuses a field whose argument cannot be had.
func (p *Probe) checkFields() error {
	arguments := p.arguments()
	var names []string
	for _, argument := range arguments {
		names = append(names, argument.Name)
	}
	for _, wanted := range p.Fields {
		at := slices.Index(names, wanted.Argument)
		switch {
		case len(names) == 0:
			return fmt.Errorf("it has no arguments, and so no %s", wanted.Argument)
		case at < 0:
			return fmt.Errorf("it has no %s, only %s", wanted.Argument, strings.Join(names, ", "))
		case !arguments[at].IsReadable():
			return fmt.Errorf("its %s is where a probe cannot read it; 'hotbee list -v' shows the places", wanted.Argument)
		}
	}
	return nil
}

// fields are those of a sample. Only one that was not asked for can be unreadable.
func (p *Probe) fields() (fields []field) {
	arguments := p.arguments()
	for _, wanted := range p.Fields {
		at := slices.IndexFunc(arguments, func(a assembler.Argument) bool { return a.Name == wanted.Argument })
		fields = append(fields, newField(arguments[at], wanted))
	}
	if len(fields) > 0 {
		return fields
	}
	if p.Static == nil {
		// The same number on every machine.
		arguments = arguments[:min(len(arguments), 6)]
	}
	for _, argument := range arguments {
		fields = append(fields, newField(argument, event.Field{Name: argument.Name}))
	}
	return fields
}

func newField(argument assembler.Argument, wanted event.Field) field {
	f := field{argument, wanted.Style}
	f.Name = wanted.Name
	switch {
	case wanted.Style.IsString():
		f.PointsToUser = f.PointsToUser || wanted.Style == event.UserString
	case wanted.Style != event.Native:
		f.Size, f.IsSigned = wanted.Size, wanted.Style == event.Signed
		f.IsUntyped = false
	case f.IsFloat || f.Size == 8 && !f.IsSigned:
		f.style = event.Hex
	case f.IsSigned:
		f.style = event.Signed
	default:
		f.style = event.Unsigned
	}
	return f
}

// variables are what an expression can name. A field hides the argument of its name.
func (p *Probe) variables() (variables []assembler.Argument) {
	for _, f := range p.fields() {
		variables = append(variables, f.Argument)
	}
	return append(variables, p.arguments()...)
}

// fieldSize is the room of each field, whatever its type.
const fieldSize = 8

// declarations give each style's field, conversion and operand in a tracepoint's format, with %s for its name.
var declarations = map[event.Style]struct {
	field, conversion, operand string
	size, signed               int
}{
	event.Signed:     {"s64 %s", "%lld", "REC->%s", 8, 1},
	event.Unsigned:   {"u64 %s", "%llu", "REC->%s", 8, 0},
	event.Hex:        {"u64 %s", "0x%llx", "REC->%s", 8, 0},
	event.String:     {"__data_loc char[] %s", `\"%s\"`, "__get_str(%s)", 4, 1},
	event.UserString: {"__data_loc char[] %s", `\"%s\"`, "__get_str(%s)", 4, 1},
}

// ProbeFormat describes a probe's samples as a tracepoint's, so that every reader of perf.data can print them.
// The kernel numbers tracepoints upwards, so these count down by their index in a recording.
func ProbeFormat(kind, function string, probe *Probe, index int) (*tracefmt.Format, error) {
	if err := probe.checkFields(); err != nil {
		return nil, err
	}
	const highestID = 0xffff
	var text strings.Builder
	fmt.Fprintf(&text, "name: %s\nID: %d\nformat:\n", identifier(function), highestID-index)
	declare := func(declaration string, offset, size, signed int) {
		fmt.Fprintf(&text, "\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n", declaration, offset, size, signed)
	}
	declare("unsigned short common_type", 0, 2, 0)
	declare("unsigned char common_flags", 2, 1, 0)
	declare("unsigned char common_preempt_count", 3, 1, 0)
	declare("int common_pid", 4, 4, 1)
	text.WriteString("\n")
	var conversions []string
	operands := ""
	offset := commonFields
	for _, f := range probe.fields() {
		if !f.IsReadable() {
			conversions = append(conversions, f.Name+"=?")
			continue
		}
		d := declarations[f.style]
		declare(fmt.Sprintf(d.field, f.Name), offset, d.size, d.signed)
		offset += fieldSize
		conversions = append(conversions, f.Name+"="+d.conversion)
		operands += ", " + fmt.Sprintf(d.operand, f.Name)
	}
	fmt.Fprintf(&text, "\nprint fmt: \"%s\"%s\n", strings.Join(conversions, " "), operands)
	return tracefmt.ParseFormat(kind, text.String())
}
