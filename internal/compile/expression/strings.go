package expression

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/asm"

	"hotbee/internal/compile/assembler"
)

// A string is read in pieces that each end in a NUL. Four of them cover about what the kernel's filters read.
const (
	pieceLength = bufferSize - 1
	maxPieces   = 4
)

func (g *generator) compareText(n *node, v *variable, yes, no assembler.Label) {
	switch {
	case v == nil || v.text == nil:
		g.fail(n.left.offset, "only a string field or a pointer can be compared with a string")
		return
	case n.text != "==" && n.text != "!=" && n.text != "~":
		g.fail(n.offset, "strings are compared with ==, != or ~")
		return
	case n.right.kind != stringNode && (n.right.kind != nameNode || g.scope.variables[n.right.text] != nil):
		g.fail(n.right.offset, "expected a quoted string")
		return
	}
	source, pattern := *v.text, n.right.text
	if n.left.suffix == "ustring" && source.memory == eitherMemory {
		source.memory = userMemory
	}
	// As in perf, a string that cannot be read neither equals nor differs from anything.
	match, mismatch := yes, no
	unreadable := no
	if n.text == "!=" || n.text == "~" && strings.HasPrefix(pattern, "!") {
		match, mismatch = no, yes
	}
	if n.text == "~" {
		pattern = strings.TrimPrefix(pattern, "!")
	}
	exact := pattern + "\x00"
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	needsGlob := strings.ContainsAny(prefix, `*?[\`) || pattern == "*"
	if n.text == "~" && needsGlob {
		g.matchGlob(&source, n.right, pattern, match, mismatch, unreadable)
		return
	} else if n.text == "~" && isPrefix {
		exact = prefix
	}
	switch length := len(strings.TrimSuffix(exact, "\x00")); {
	case source.maxLength > 0 && length > source.maxLength:
		problem := fmt.Sprintf("%s holds at most %d characters, so this can never match", n.left.text, source.maxLength)
		g.fail(n.right.offset, problem)
	case len(exact) > pieceLength:
		g.fail(n.right.offset, fmt.Sprintf("a string has at most %d characters", pieceLength-1))
	}
	g.read(&source, 0, len(exact)+1, unreadable)
	for i := range len(exact) {
		g.Emit(asm.LoadMem(asm.R0, asm.RFP, int16(buffer+i), asm.Byte))
		g.If(asm.R0, asm.JNE, int32(exact[i]), mismatch)
	}
	g.Goto(match)
}

// read copies a string from an index on into size bytes of the buffer, the last of them a NUL at the latest.
func (g *generator) read(source *text, from, size int, unreadable assembler.Label) {
	if source.maxLength > 0 {
		size = min(size, source.maxLength-from+1)
	}
	call := func(helper asm.BuiltinFunc) {
		if source.address != nil {
			source.address(g)
			g.Emit(asm.Add.Imm(asm.R3, int32(from)))
		}
		g.Address(asm.R1, asm.RFP, buffer)
		g.Emit(asm.Mov.Imm(asm.R2, int32(size)), helper.Call())
	}
	done := g.NewLabel()
	switch {
	case source.address == nil:
		call(asm.FnGetCurrentComm)
	case source.memory == userMemory:
		call(asm.FnProbeReadUserStr)
	default:
		call(asm.FnProbeReadKernelStr)
		if source.memory == eitherMemory {
			g.If(asm.R0, asm.JSGE, 0, done)
			call(asm.FnProbeReadUserStr)
		}
	}
	g.If(asm.R0, asm.JSLT, 0, unreadable)
	g.Mark(done)
}

// glob is an automaton with a bit for each state. In state n, the first n characters of the pattern,
// stars aside, have matched. It needs no backtracking, so its loop suits the verifier.
type glob struct {
	advance [256]uint64 // the states that a character can lead into
	stay    uint64      // the states that a star follows
	accept  uint64
}

func compileGlob(pattern string) (*glob, error) {
	automaton := &glob{accept: 1}
	for pattern != "" {
		if pattern[0] == '*' {
			automaton.stay, pattern = automaton.stay|automaton.accept, pattern[1:]
			continue
		}
		automaton.accept <<= 1
		if automaton.accept == 0 {
			return nil, errors.New("a glob has at most 63 characters besides its stars")
		}
		var matches func(byte) bool
		matches, pattern = cutCharacter(pattern)
		for character := range automaton.advance {
			if matches(byte(character)) {
				automaton.advance[character] |= automaton.accept
			}
		}
	}
	return automaton, nil
}

// cutCharacter takes what matches one character: ?, a class, an escape or itself.
func cutCharacter(pattern string) (matches func(byte) bool, rest string) {
	literal := pattern[0]
	switch {
	case literal == '?':
		return func(byte) bool { return true }, pattern[1:]
	case literal == '\\' && len(pattern) > 1:
		literal, pattern = pattern[1], pattern[1:]
	case literal == '[':
		class, inverted := strings.CutPrefix(pattern[1:], "!")
		// A ] at the start is a member, and without an end the [ stands for itself.
		if end := strings.IndexByte(class[min(1, len(class)):], ']') + 1; end > 0 {
			return func(character byte) bool { return inClass(class[:end], character) != inverted }, class[end+1:]
		}
	}
	return func(character byte) bool { return character == literal }, pattern[1:]
}

func inClass(class string, character byte) bool {
	for class != "" {
		first, last := class[0], class[0]
		class = class[1:]
		if len(class) > 1 && class[0] == '-' {
			last, class = class[1], class[2:]
		}
		if first <= character && character <= last {
			return true
		}
	}
	return false
}

func (g *generator) matchGlob(source *text, at *node, pattern string, match, mismatch, unreadable assembler.Label) {
	automaton, err := compileGlob(pattern)
	if err != nil {
		g.fail(at.offset, err.Error())
		return
	}
	const (
		states = asm.R7
		table  = asm.R8
		stay   = asm.R9
		cursor = asm.R4
		left   = asm.R5
	)
	g.Emit(asm.Mov.Imm(states, 1), asm.LoadMapValue(table, 0, uint32(len(g.tables))).WithReference(g.name))
	g.Constant(stay, int64(automaton.stay))
	for _, mask := range automaton.advance {
		g.tables = binary.LittleEndian.AppendUint64(g.tables, mask)
	}
	length, end := maxPieces*pieceLength, g.NewLabel()
	if source.maxLength > 0 {
		length = min(length, source.maxLength)
	}
	for from := 0; from < length; from += pieceLength {
		piece, loop := min(pieceLength, length-from), g.NewLabel()
		g.read(source, from, piece+1, unreadable)
		g.Address(cursor, asm.RFP, buffer)
		g.Emit(asm.Mov.Imm(left, int32(piece)))
		g.Mark(loop)
		g.Emit(asm.LoadMem(asm.R0, cursor, 0, asm.Byte))
		g.If(asm.R0, asm.JEq, 0, end)
		g.Emit(
			// states = states<<1 & advance[character] | states & stay
			asm.LSh.Imm(asm.R0, 3), asm.Add.Reg(asm.R0, table), asm.LoadMem(asm.R0, asm.R0, 0, asm.DWord),
			asm.Mov.Reg(asm.R1, states), asm.LSh.Imm(asm.R1, 1), asm.And.Reg(asm.R1, asm.R0),
			asm.And.Reg(states, stay), asm.Or.Reg(states, asm.R1),
			asm.Add.Imm(cursor, 1), asm.Sub.Imm(left, 1))
		g.If(left, asm.JNE, 0, loop)
	}
	g.Mark(end)
	g.Constant(asm.R1, int64(automaton.accept))
	g.Emit(asm.And.Reg(asm.R1, states))
	g.If(asm.R1, asm.JNE, 0, match)
	g.Goto(mismatch)
}
