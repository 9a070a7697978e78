package isa

import "golang.org/x/arch/x86/x86asm"

// Operation is an x86-64 instruction with its operands, in x86asm's terms.
type Operation struct {
	// Op is 0 for an instruction that x86asm lacks. None of those uses the stack unless an operand says so.
	Op x86asm.Op
	// Operands has the destination first. Registers that the opcode implies, as push does rsp, are not listed.
	Operands []x86asm.Arg
	// MemoryBytes is the size of what a memory operand reads or writes, or 0.
	MemoryBytes int
	// HasPrefix says that it has a prefix other than a REX that it needs.
	HasPrefix bool
}

// DecodeOperation decodes the x86-64 instruction at the start of code in full.
// It fails for just those that Text spells as data.
func DecodeOperation(code []byte) (Operation, bool) {
	outline, err := AMD64.Decode(code, 0)
	if err != nil {
		return Operation{}, false
	}
	s := newX86Spelling(code[:outline.Len], 0, true)
	if _, ok := missingX86[string(s.code)]; ok {
		return Operation{}, true
	}
	if missing, ok := s.missing(); ok {
		donor, ok := DecodeOperation(s.withOpcode(missing.donor))
		if ok && missing.single {
			donor.Operands = donor.Operands[1:]
		}
		return Operation{Operands: donor.Operands, MemoryBytes: donor.MemoryBytes, HasPrefix: s.hasLegacyPrefix()}, ok
	}
	inst, ok := s.decode()
	if !ok {
		return Operation{}, false
	}
	operation := Operation{Op: inst.Op, MemoryBytes: inst.MemBytes, HasPrefix: s.hasLegacyPrefix()}
	for _, prefix := range inst.Prefix {
		if prefix.IsREX() && prefix&x86asm.PrefixImplicit == 0 {
			operation.HasPrefix = true
		}
	}
	for _, operand := range inst.Args {
		if memory, ok := operand.(x86asm.Mem); ok && s.hasModRM() {
			// x86asm does not extend the sign of a 32-bit displacement.
			memory.Disp = int64(int32(memory.Disp))
			operand = memory
		}
		if operand != nil {
			operation.Operands = append(operation.Operands, operand)
		}
	}
	return operation, true
}

// hasLegacyPrefix reports whether more than a REX comes before the opcode and its escape.
func (s *x86Spelling) hasLegacyPrefix() bool {
	var padded x86Window
	form := x86Form{long: s.long}
	prefixes := form.scanPrefixes(window(s.code, &padded))
	return prefixes > 1 || prefixes == 1 && form.rex == 0
}
